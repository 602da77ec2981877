from typing import Annotated

import typer

from rig._errors import RigError
from rig.cli._options import Duration, Json, Log, Port, Rig, Settings, Yes, load_rig
from rig.cli._terminal import conclude, confirm, say, warn


def command(
    rig: Rig,
    port: Port = None,
    duration: Duration = None,
    log: Log = None,
    yes: Yes = False,
    no_rehearsal: Annotated[
        bool,
        typer.Option("--no-rehearsal", help="Arm even if a simulation faults or oscillates."),
    ] = False,
    as_json: Json = False,
    settings: Settings = None,
) -> None:
    """Run the controller on the bench, in real time, until the duration is up or Ctrl-C.

    The link is checked and the rig is homed first. Every run is recorded: in the folder `runs`,
    unless --log names a file.
    """
    bench = load_rig(rig, settings)

    from rig._commission.ready import make_ready
    from rig._loop.connection import Connection
    from rig._loop.loop import Loop
    from rig._loop.session import check_request, perform
    from sim._rehearsal import rehearse_on

    controller = check_request(bench, None, duration, log)
    with Connection(bench, port) as connection:
        loop = Loop(connection, [controller])
        make_ready(connection, say, _ask, consent=yes, warn=warn)
        if not no_rehearsal:
            refusal, warnings = rehearse_on(connection, controller, duration)
            for warning in warnings:
                warn(warning)
            if refusal:
                say(f"Not armed. {refusal}\nTo arm anyway, pass --no-rehearsal.")
                raise typer.Exit(1)
        device = connection.device
        badge = "SIMULATION" if device.simulated else "HARDWARE: stand clear"
        if not yes and not confirm(f"{device.description} ({badge}). Arm the motors?"):
            raise RigError("Not armed." if connection.real else "Not armed. Nothing has moved.")
        outcome = perform(loop, duration, log, view=True)
    conclude(outcome, bench, as_json)


def _ask(question: str) -> bool:
    return confirm(question, "The rig is not homed, so it will not arm. Run this in a terminal.")
