from typing import Annotated

import typer

from rig.cli._options import Duration, Json
from rig.cli._terminal import conclude, say


def command(
    duration: Duration = None,
    no_gui: Annotated[bool, typer.Option("--no-gui", help="Show it in the terminal.")] = False,
    as_json: Json = False,
) -> None:
    """See it work: a simulated two-link rig behind a real serial port, controlled at 1 kHz."""
    from sim._demo import demo_bench, run_demo

    say("Starting a twin of a two-link rig. Ctrl-C stops it.")
    conclude(run_demo(duration), demo_bench(), as_json)
