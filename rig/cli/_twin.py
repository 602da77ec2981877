from typing import Annotated

import typer

from rig.cli._options import Log, Rig, Settings, load_rig
from rig.cli._terminal import say


def command(
    rig: Rig,
    log: Log = None,
    duration: Annotated[
        float | None,
        typer.Option(
            "--duration", metavar="SECONDS", help="How long to serve. By default, until Ctrl-C."
        ),
    ] = None,
    firmware: Annotated[
        bool, typer.Option("--firmware", help="Run the real firmware, in an emulated board.")
    ] = False,
    usb: Annotated[
        str | None,
        typer.Option(
            "--usb",
            metavar="BRIDGE",
            help="Add a USB bridge's delay: 16u2, ftdi, ftdi-1ms or native.",
        ),
    ] = None,
    faults: Annotated[
        list[str] | None,
        typer.Option("--fault", metavar="KIND[=VALUE][@TIME]", help="Inject a fault. Repeatable."),
    ] = None,
    loopback: Annotated[
        bool, typer.Option("--socket", help="Serve a loopback socket:// port, as on Windows.")
    ] = False,
    settings: Settings = None,
) -> None:
    """Serve the simulated plant on a serial port, as if it were the bench.

    It prints the port's name once ready. --log records what the plant really got and did.

    Faults: `drop`, `corrupt`, `repeat` and `sag` take a fraction; `delay`, `batch` and `boot` a
    time; `reverse-motor`, `reverse-encoder`, `stall-encoder` and `jump-encoder` a joint;
    `reboot` and `unplug` nothing. TIME counts from the first arming: `--fault drop=0.01@2`.
    """
    bench = load_rig(rig, settings)

    from rig._loop.setup import check_duration
    from sim._firmware.twin import FirmwareTwin
    from sim._twin.faults import FaultyTwin
    from sim._twin.serve import serve, twin_for
    from sim._twin.usb import UsbBridge

    def ready(port: str) -> None:
        print(port, flush=True)
        say(f"Ready. In another terminal: rig run {rig} --port {port}")

    duration = check_duration(duration)
    if firmware:
        say("Building the firmware for the emulator. It takes a few seconds, the first time.")
    twin = FirmwareTwin(bench) if firmware else twin_for(bench)
    if usb:
        twin = UsbBridge(twin, usb)
    if faults:
        twin = FaultyTwin(twin, faults)
    serve(twin, ready, log=log, duration=duration, loopback=loopback)
