"""Saving a draft of the window's rig, and opening what was saved."""

from collections.abc import Callable
from pathlib import Path

from gui._editor.draft import Draft
from gui._window.dialogs import ask_new
from gui._window.workspace import Workspace
from rig._file.paths import untouched
from rig._file.urdf_rig import is_urdf


def save(
    workspace: Workspace, draft: Draft, then: Callable[[], object], copy: bool = False
) -> None:
    """A preset or a URDF is never written to, so like a `copy` it asks for a name."""
    project = workspace.station.project
    assert project

    def write(path: Path, overwrite: bool) -> None:
        kept = untouched(project.changes, [key for edit in draft.edits for key in edit])
        draft.save(path, overwrite)
        then()
        workspace.open_rig(path, {k: v for k, v in project.changes.items() if k in kept})

    if copy or project.is_preset or is_urdf(draft.path):
        name = "rig.toml" if project.is_preset else str(draft.path.resolve().with_suffix(".toml"))
        ask_new(workspace.banner, "Save the rig as", "Rig files (*.toml)", name, write)
    else:
        workspace.banner.attempt(lambda: write(draft.path, True))
