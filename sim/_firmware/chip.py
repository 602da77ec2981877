"""An emulated Arduino, as seen from its pins."""

import ctypes
import weakref
from ctypes import c_char_p, c_double, c_int, c_int64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from drivers._sketch.toolchain import cached, run
from rig._errors import RigError

FREQUENCY = 16_000_000  # Hz
PACKAGES = "gcc libsimavr-dev"
POWER_ON, RESET_PIN, BROWN_OUT = 1, 2, 4  # the flags that a reset leaves in MCUSR
_HERE = Path(__file__).parent


class _Timer(NamedTuple):
    """The addresses of a PWM timer's registers."""

    control: int  # A; B is next
    compare: tuple[int, int]  # for D9 and D10
    connect: tuple[int, int]  # their bits in `control`
    top: int | None  # None for an 8-bit timer


class _Package(NamedTuple):
    """How a board brings out its chip, from its schematic."""

    digital: str  # the port and bit of D0, D1, ...
    analog: str
    channels: tuple[int, ...]  # of the analog pins
    timer: _Timer


_TIMER1 = _Timer(0x80, (0x88, 0x8A), (0x80, 0x20), 0x86)
_TIMER2 = _Timer(0xB0, (0xB4, 0xB3), (0x20, 0x80), None)
_PACKAGES = {
    "atmega328p": _Package(
        "D0 D1 D2 D3 D4 D5 D6 D7 B0 B1 B2 B3 B4 B5", "C0 C1 C2 C3 C4 C5", (0, 1, 2), _TIMER1
    ),
    "atmega2560": _Package(
        "E0 E1 E4 E5 G5 E3 H3 H4 H5 H6 B4 B5 B6 B7 J1 J0 H1 H0 D3 D2 D1 D0 A0 A1 A2 A3 A4",
        "F0 F1 F2 F3 F4 F5 F6",
        (0, 1, 2, 3, 4, 5, 6),
        _TIMER2,
    ),
    "atmega32u4": _Package(
        "D2 D3 D1 D0 D4 C6 D7 E6 B4 B5 B6 B7 D6 C7", "F7 F6 F5 F4 F1 F0", (7, 6, 5), _TIMER1
    ),
}
# Each port's direction register. Its output register is the next.
_DIRECTIONS = {"B": 0x24, "C": 0x27, "D": 0x2A, "E": 0x2D, "F": 0x30, "G": 0x33, "H": 0x101}
_CALLS: dict[str, tuple[Any, ...]] = {  # the result, then the arguments after the chip
    "set": (None, c_int, c_int),
    "wire_encoder": (None, c_int, c_int, c_int, c_int),
    "place_index": (None, c_int, c_int64),
    "skip_edge": (None, c_int),
    "wire_hx711": (None, c_int, c_int),
    "wire_as5047": (None, c_int, c_int, c_int),
    "load_hx711": (None, c_int),
    "load_as5047": (None, c_int),
    "analog": (None, c_int, c_int),
    "send": (None, c_char_p, c_int),
    "release_register": (None, c_int),
    "memory": (ctypes.POINTER(ctypes.c_uint8 * 0x200),),
    "awake": (c_double,),
    "held": (c_double, c_int),
    "load_bootloader": (None, c_char_p, c_int, c_int),
    "in_bootloader": (c_int,),
    "reset": (None, c_int),
    "hang": (None,),
    "close": (None,),
    "run": (c_int, c_int64, c_int64, c_int64, c_char_p),
}


@cache
def _harness() -> ctypes.CDLL:
    sources = [
        _HERE / name for name in ("harness.c", "usb.c", "trigger.c", "shifter.c", "harness.h")
    ]

    def make(work: Path) -> Path:
        command = ["cc", "-O2", "-shared", "-fPIC", *sources[:-1], "-lsimavr", "-o", work / "out"]
        run(command, f"The emulator did not build. On Debian or Ubuntu: apt install {PACKAGES}")
        return work / "out"

    path = cached(".so", [source.read_text(encoding="utf-8") for source in sources], make)
    try:
        library = ctypes.CDLL(str(path))
    except OSError as error:
        raise RigError(f"The emulator did not load: {error}. Install {PACKAGES}.") from None
    library.chip_open.restype, library.chip_open.argtypes = c_void_p, (c_char_p, c_char_p)
    for name, (result, *arguments) in _CALLS.items():
        function = getattr(library, f"chip_{name}")
        function.restype, function.argtypes = result, (c_void_p, *arguments)
    return library


class Chip:
    """Pins have the names printed on the board. Its clock moves only in `run`."""

    frequency = FREQUENCY

    def __init__(self, name: str, image: Path) -> None:
        self._c = _harness()
        self._chip = self._c.chip_open(name.encode(), bytes(image))
        if not self._chip:
            raise RigError(f"The emulator could not load {image}. Delete it, and try again.")
        weakref.finalize(self, self._c.chip_close, self._chip)
        self._package = package = _PACKAGES[name]
        self._pins = {f"D{i}": pin for i, pin in enumerate(package.digital.split())}
        self._pins |= {f"A{i}": pin for i, pin in enumerate(package.analog.split())}
        self._outputs = {
            name: (_DIRECTIONS[port], 1 << int(bit))
            for name, (port, bit) in ((name, tuple(pin)) for name, pin in self._pins.items())
            if port in _DIRECTIONS
        }
        self._memory = memoryview(self._c.chip_memory(self._chip).contents).cast("B")
        self._sent = ctypes.create_string_buffer(1 << 16)
        timer = package.timer
        for address in (timer.control, timer.control + 1, *timer.compare):
            self._c.chip_release_register(self._chip, address)

    def run(self, cycles: int, *counts: int) -> bytes:
        """Run while the two encoders turn evenly to these counts, and return what was sent."""
        size = self._c.chip_run(self._chip, cycles, *counts, self._sent)
        if size < 0:
            raise RuntimeError("The firmware crashed in the emulator.")
        return ctypes.string_at(self._sent, size)

    def send(self, data: bytes) -> None:
        self._c.chip_send(self._chip, data, len(data))

    def set(self, pin: str, level: bool) -> None:
        self._c.chip_set(self._chip, self._number(pin), level)

    def set_volts(self, pin: str, volts: float) -> None:
        millivolts = round(1000 * max(0.0, min(5.0, volts)))
        self._c.chip_analog(self._chip, self._package.channels[int(pin[1:])], millivolts)

    def wire_encoder(self, slot: int, *lines: str | None) -> None:
        """Put an encoder's A, B and index on these pins."""
        self._c.chip_wire_encoder(self._chip, slot, *map(self._number, lines))

    def place_index(self, slot: int, count: int) -> None:
        self._c.chip_place_index(self._chip, slot, count)

    def wire_part(self, part: str, *pins: str) -> None:
        """Put an HX711 or an AS5047 on these pins."""
        getattr(self._c, f"chip_wire_{part}")(self._chip, *map(self._number, pins))

    def load(self, part: str, bits: int) -> None:
        """Give it the bits of its next reading."""
        getattr(self._c, f"chip_load_{part}")(self._chip, bits)

    def high(self, pin: str) -> bool:
        """Whether the pin is driven high. One that floats is taken as pulled down."""
        direction, bit = self._outputs[pin]
        return bool(self._memory[direction] & self._memory[direction + 1] & bit)

    def duty(self, pin: str) -> float:
        """The share of the time for which D9 or D10 is high, from the timer's registers."""
        memory, timer, channel = self._memory, self._package.timer, int(pin[1:]) - 9
        direction, bit = self._outputs[pin]
        control, at = memory[timer.control], timer.compare[channel]
        if not (control & timer.connect[channel] and memory[direction] & bit):
            return float(self.high(pin))
        if timer.top is None:
            fast = control & 3 == 3  # or else phase-correct, as analogWrite has it
            return (memory[at] + 1) / 256 if fast else memory[at] / 255
        width, top = (memory[low] + 256 * memory[low + 1] for low in (at, timer.top))
        return min(1.0, (width + 1) / (top + 1))

    @property
    def awake(self) -> float:
        """s for which the processor has not slept."""
        return float(self._c.chip_awake(self._chip))

    def skip_edge(self, slot: int) -> None:
        self._c.chip_skip_edge(self._chip, slot)

    def held_at(self, pin: str) -> float:
        """The share of the PWM period at which timer 0 last had this analog input held."""
        return float(self._c.chip_held(self._chip, self._package.channels[int(pin[1:])]))

    def load_bootloader(self, code: bytes, address: int) -> None:
        self._c.chip_load_bootloader(self._chip, code, len(code), address)

    @property
    def in_bootloader(self) -> bool:
        return bool(self._c.chip_in_bootloader(self._chip))

    def reset(self, cause: int) -> None:
        self._c.chip_reset(self._chip, cause)

    def hang(self) -> None:
        self._c.chip_hang(self._chip)

    def _number(self, pin: str | None) -> int:
        if pin is None:
            return -1
        place = self._pins[pin]
        return 8 * (ord(place[0]) - ord("A")) + int(place[1])
