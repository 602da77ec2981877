"""The serial ports that may have a board behind them."""

from typing import NamedTuple

from serial.tools.list_ports import comports

_UNO = "its USB bridge carries about 250 Hz"
# By USB vendor and product. None stands for any product.
_KNOWN: dict[tuple[int, int | None], str] = {
    **{(0x2341, product): f"Arduino Uno: {_UNO}" for product in (0x0001, 0x0043, 0x0243)},
    **{(0x2341, product): f"Arduino Mega: {_UNO}" for product in (0x0010, 0x0042, 0x0242)},
    (0x2341, 0x8036): "Arduino Leonardo",
    (0x2341, 0x8037): "Arduino Micro",
    (0x2341, None): "Arduino",
    (0x2A03, None): "Arduino",
    (0x1A86, None): "WCH USB bridge, as on many Uno and Nano copies",
    (0x0403, None): "FTDI USB bridge: it needs a latency timer of 1 ms",
    (0x10C4, 0xEA60): "CP210x USB bridge, as on many ESP32 boards",
    (0x16C0, 0x0483): "Teensy",
    (0x2E8A, None): "Raspberry Pi Pico",
    (0x303A, None): "ESP32",
    (0x1209, 0x0D32): "ODrive",
    (0x03EB, 0x2404): "RoboClaw",
}


class PortInfo(NamedTuple):
    port: str
    description: str  # in the system's words
    likely: str | None  # what its USB identity suggests


def list_ports(everything: bool = False) -> list[PortInfo]:
    """USB serial ports, likely boards first. None is opened: that would reset a board."""
    found = [
        PortInfo(
            port.device,
            port.description,
            _KNOWN.get((port.vid or 0, port.pid)) or _KNOWN.get((port.vid or 0, None)),
        )
        for port in sorted(comports())
        if everything or port.vid is not None
    ]
    return sorted(found, key=lambda info: info.likely is None)
