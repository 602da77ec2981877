from rig._errors import RigError
from rig.cli._options import Duration, Json, Log, Port, Rig, Settings, Yes, load_rig
from rig.cli._terminal import conclude, confirm


def command(
    rig: Rig,
    port: Port = None,
    duration: Duration = None,
    log: Log = None,
    yes: Yes = False,
    as_json: Json = False,
    settings: Settings = None,
) -> None:
    """Run the controller on the bench, in real time, until the duration is up or Ctrl-C.

    Every run is recorded: in the folder `runs`, unless --log names a file.
    """
    bench = load_rig(rig, settings)

    from rig._loop.connection import Connection
    from rig._loop.loop import Loop
    from rig._loop.session import check_request, perform

    controller = check_request(bench, None, duration, log)
    with Connection(bench, port) as connection:
        loop = Loop(connection, [controller])
        device = connection.device
        badge = "SIMULATION" if device.simulated else "HARDWARE: stand clear"
        if not yes and not confirm(f"{device.description} ({badge}). Arm the motors?"):
            raise RigError("Not armed. Nothing has moved.")
        outcome = perform(loop, duration, log, view=True)
    conclude(outcome, bench, as_json)
