"""The hooks and the fixture. pytest loads this file into every test suite on the machine.

So it imports nothing of ours until the fixture is used, and it is installed under a name of its
own, `_torquebench_pytest`: another project's `sim.py` or `rig.py` must not collide with it.
"""

from collections.abc import Generator, Iterator
from typing import Any

import pytest

_RUNS = pytest.StashKey[Any]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("rig", "torquebench: where run_rig runs, if not in simulation").addoption
    add("--rig-twin", action="store_true", help="Through the driver and its twin, in lock-step.")
    add("--rig-firmware", action="store_true", help="Through the firmware, in an emulated board.")
    add("--rig-port", metavar="PORT", help="On the bench. It arms the motors without asking.")
    add("--rig-no-rehearsal", action="store_true", help="Arm the bench without rehearsing.")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "rig_simulation: skip this test on the bench (--rig-port)")
    option = config.option
    if option.rig_twin + option.rig_firmware + (option.rig_port is not None) > 1:
        raise pytest.UsageError("Give only one of --rig-twin, --rig-firmware and --rig-port.")
    if option.rig_port is not None and not option.rig_port.strip():
        raise pytest.UsageError("--rig-port is empty. Give the port, as `rig ports` lists it.")
    if option.rig_port and getattr(option, "numprocesses", None):
        raise pytest.UsageError("Tests cannot share one bench at once. With --rig-port, pass -n 0.")


def pytest_report_header(config: pytest.Config) -> str | None:
    port = config.option.rig_port
    return port and f"rig: tests arm the motors on {port}. Stand clear."


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.config.option.rig_port and item.get_closest_marker("rig_simulation"):
        pytest.skip("it is for simulation only")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, Any]:
    report = yield
    if report.failed and _RUNS in item.stash:
        report.sections += [("Run log", where) for where in item.stash[_RUNS].keep_logs()]
    return report


@pytest.fixture(scope="session")
def _rig_place(request: pytest.FixtureRequest) -> Iterator[Any]:
    from rig._errors import PACKAGES, RigError, refuse_shadows

    try:
        for package in PACKAGES:
            if package != "gui":
                refuse_shadows(package)
    except RigError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    from sim._pytest.places import place_for

    place = place_for(request.session)
    yield place
    place.close()


@pytest.fixture
def run_rig(request: pytest.FixtureRequest, _rig_place: Any) -> Iterator[Any]:
    """run_rig(rig="rig.toml", controller=None, *, duration=10, changes=None, allow_fault=False)

    Runs a rig file and a controller, and returns the `rig.Run`.
    """
    from sim._pytest.runner import Runner

    request.node.stash[_RUNS] = Runner(_rig_place, request.node)
    yield request.node.stash[_RUNS]
    request.node.stash[_RUNS].runs.clear()
    del request.node.stash[_RUNS]
