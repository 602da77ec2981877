from pathlib import Path
from typing import Annotated

import typer

from rig._errors import RigError
from rig.cli._options import Overwrite, Rig, Settings, load_rig
from rig.cli._terminal import say


def command(
    rig: Rig,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The sketch's folder.")],
    port: Annotated[
        str | None,
        typer.Option("--upload", metavar="PORT", help="Also build it, and write it to this board."),
    ] = None,
    device: Annotated[
        int,
        typer.Option("--device", metavar="NUMBER", help="Which device, if the rig has several."),
    ] = 1,
    overwrite: Overwrite = False,
    settings: Settings = None,
) -> None:
    """Write the firmware for this rig as an Arduino sketch, and print its wiring.

    The rig file's `[driver]` names the `board` and the `bridge`. Turn motor power off to upload.
    """
    bench = load_rig(rig, settings)

    from drivers._sketch import sketch, toolchain
    from drivers._sketch.wiring import cautions, wiring_of
    from rig._file.devices import shares

    if not 1 <= device <= len(devices := shares(bench)):
        raise RigError(f"--device {device}: give a number from 1 to {len(devices)}.")
    bench = devices[device - 1].bench
    wiring = wiring_of(bench)
    if port is not None:
        toolchain.check_upload(wiring, port)
    main = sketch.write(wiring, folder, overwrite=overwrite)
    for pin, use in wiring.connections():
        print(f"{pin:<4} {use}")
    for caution in cautions(bench, wiring):
        say(f"Note: {caution}")
    if port is None:
        say(f"Wrote {main}. Upload it from the Arduino IDE, or run this again with --upload PORT.")
        return
    say(f"Wrote {main}. Building and uploading...")
    toolchain.upload(wiring, toolchain.build(wiring), port)
    say(f"Uploaded. Next: rig check {rig} --port {port}")
