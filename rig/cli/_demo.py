from pathlib import Path
from typing import Annotated

import typer

from rig._errors import RigError
from rig.cli._gui import SCREENSHOT_AFTER, Screenshot, prepare_screenshot
from rig.cli._options import Duration, Json, Overwrite
from rig.cli._terminal import StatusLine, conclude, say


def command(
    rig: Annotated[
        str | None,
        typer.Argument(metavar="[RIG]", help="A preset, such as three-link, or a rig file."),
    ] = None,
    duration: Duration = None,
    no_gui: Annotated[bool, typer.Option("--no-gui", help="Show the run in the terminal.")] = False,
    as_json: Json = False,
    screenshot: Screenshot = None,
    overwrite: Overwrite = False,
) -> None:
    """See it work: a simulated two-link rig behind a real serial port, controlled at 1 kHz.

    It opens the window where there is a display, and otherwise shows the run in the terminal.
    """
    from gui._window.display import why_no_window

    if screenshot and no_gui:
        raise RigError("--screenshot is of the window, which --no-gui turns off. Give only one.")
    if screenshot:
        screenshot = prepare_screenshot(screenshot, overwrite)
    reason = None if no_gui else why_no_window()
    if reason and screenshot:
        raise RigError(f"The window cannot be drawn: {reason}.")
    if reason:
        say(f"Showing the terminal view, because {reason}.")
    from sim._demo import demo_bench, run_demo

    bench = demo_bench(rig)
    say(f"Starting a twin of {rig or 'a two-link rig'}. Ctrl-C stops it.")
    if no_gui or reason:
        conclude(run_demo(bench, duration, StatusLine()), bench, as_json)
    else:
        _in_window(rig, duration, as_json, screenshot)


def _in_window(
    rig: str | None, duration: float | None, as_json: bool, screenshot: Path | None
) -> None:
    from gui._window.app import Launch, show
    from gui._window.display import unseen
    from gui._window.project import Project
    from gui._window.stage import TWIN
    from rig._log.reader import read_log
    from rig._loop.session import Outcome
    from rig._loop.setup import check_duration
    from sim._demo import CHANGES, DURATION, demo_rig, scratch_folder

    check_duration(duration)
    if duration is None and (screenshot or as_json or unseen()):  # nobody is there to close it
        duration = SCREENSHOT_AFTER if screenshot else DURATION
    project = Project(demo_rig(rig), CHANGES, scratch_folder())
    launch = Launch(project, TWIN, arm=True, duration=duration, screenshot=screenshot)
    launch.tell = StatusLine()
    show(launch)
    if summary := launch.summary:
        outcome = Outcome(summary, launch.fault, False, lambda: read_log(summary["log"]))
        conclude(outcome, project.bench, as_json)
    elif as_json:
        raise RigError("The window was closed before the run began.")
