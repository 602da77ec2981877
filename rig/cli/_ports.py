from typing import Annotated

import typer

from rig.cli._options import Json
from rig.cli._terminal import print_json, say


def command(
    everything: Annotated[bool, typer.Option("--all", help="List built-in ports too.")] = False,
    as_json: Json = False,
) -> None:
    """List the serial ports that may have a board or a drive behind them. None is opened."""
    from rig._device.ports import list_ports

    ports = list_ports(everything)
    if as_json:
        print_json({"ports": [info._asdict() for info in ports]})
    elif not ports:
        say(
            "No USB serial port was found. Plug the board in with a data cable, or try "
            "`rig ports --all`. With no board, `rig twin RIG` serves a simulated one."
        )
    else:
        width = max(len(info.port) for info in ports)
        for info in ports:
            likely = f" (likely {info.likely})" if info.likely else ""
            print(f"{info.port:<{width}}  {info.description}{likely}")
