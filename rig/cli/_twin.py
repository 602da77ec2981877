from typing import Annotated

import typer

from rig.cli._options import Duration, Log, Rig, Settings, load_rig
from rig.cli._terminal import say


def command(
    rig: Rig,
    log: Log = None,
    duration: Duration = None,
    loopback: Annotated[
        bool, typer.Option("--socket", help="Serve a loopback socket:// port, as on Windows.")
    ] = False,
    settings: Settings = None,
) -> None:
    """Serve the simulated plant on a serial port, as if it were the bench.

    It prints the port's name once ready. --log records what the plant really got and did.
    """
    bench = load_rig(rig, settings)

    from rig._loop.ticker import check_duration
    from sim._twin.serve import serve, twin_for

    def ready(port: str) -> None:
        print(port, flush=True)
        say(f"Ready. In another terminal: rig run {rig} --port {port}")

    serve(twin_for(bench), ready, log=log, duration=check_duration(duration), loopback=loopback)
