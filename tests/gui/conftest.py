import pytest


@pytest.fixture
def window(qtbot):
    from tests.support.window import open_window  # here, since Qt may be missing

    window = open_window()
    yield window
    window.close()
