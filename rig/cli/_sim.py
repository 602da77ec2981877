from rig.cli._options import Duration, Json, Log, Rig, Settings, load_rig
from rig.cli._terminal import conclude, progress_bar


def command(
    rig: Rig,
    duration: Duration = 10.0,
    log: Log = None,
    as_json: Json = False,
    settings: Settings = None,
) -> None:
    """Run the controller against the simulated plant, in virtual time."""
    bench = load_rig(rig, settings)

    from sim._simulate import simulated

    assert duration is not None
    with progress_bar("Simulating", duration) as progress:
        outcome = simulated(bench, None, duration, log, keep=False, progress=progress)
    conclude(outcome, bench, as_json)
