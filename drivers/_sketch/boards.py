"""The boards that the firmware runs on, and the pins that each one offers."""

from typing import NamedTuple

Pins = tuple[str | None, ...]  # one for each joint


def _pins(prefix: str, *numbers: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number}" for number in numbers)


class Board(NamedTuple):
    """Unless it says otherwise, the bridges' pins are those of the dual VNH5019 shield."""

    fqbn: str  # as the Arduino tools name it
    chip: str
    upload: tuple[str, int]  # the bootloader's protocol, as avrdude names it, and its baud
    encoder_a: tuple[str, ...]
    encoder_b: tuple[str, ...]
    encoder_index: tuple[str, ...]
    spare: tuple[str, ...]  # for sensors, where nothing else has them
    analog: tuple[str, ...] = ("A0", "A1", "A2")  # two currents and the supply come first
    e_stop: str = "A3"
    pwm: tuple[str, ...] = ("D9", "D10")
    bridge_a: tuple[str, ...] = ("D2", "D7")  # INA, or DIR
    bridge_b: tuple[str, ...] = ("D4", "D8")  # INB, or EN
    diagnostic: tuple[str, ...] = ("D6", "D12")
    lamp: str = "D13"
    volts: float = 5.0  # its logic's, and the full scale of its analog inputs
    edge_rate: int = 25_000  # a second, on each encoder at once

    @property
    def is_pico(self) -> bool:
        return self.chip == "rp2040"


_UNO = Board(
    "arduino:avr:uno",
    "atmega328p",
    ("arduino", 115200),
    ("D3", "A4"),
    ("D5", "A5"),
    ("D11", "A2"),
    spare=("D6", "D12", "D11", "A2", "A1", "A0"),
)
_MEGA = Board(
    "arduino:avr:mega:cpu=atmega2560",
    "atmega2560",
    ("wiring", 115200),
    ("D18", "D20"),
    ("D19", "D21"),
    ("A4", "A5"),
    spare=_pins("D", *range(22, 27)),
    analog=("A0", "A1", "A2", "A6"),
)
_LEONARDO = Board(
    "arduino:avr:leonardo",
    "atmega32u4",
    ("avr109", 57600),
    ("D0", "D3"),
    ("D1", "D11"),
    ("A4", "A5"),
    spare=("D5", "D6", "D12", "A5", "A4", "A2", "A1", "A0"),
)
# Each joint has five pins in a row. PIO needs an encoder's B to follow its A.
_PICO = Board(
    "rp2040:rp2040:rpipico",
    "rp2040",
    ("", 0),
    encoder_a=_pins("GP", 0, 5, 10, 15),
    encoder_b=_pins("GP", 1, 6, 11, 16),
    pwm=_pins("GP", 2, 7, 12, 17),
    bridge_a=_pins("GP", 3, 8, 13, 18),
    bridge_b=_pins("GP", 4, 9, 14, 19),
    encoder_index=("GP10", "GP11"),
    diagnostic=("GP12", "GP13"),
    spare=_pins("GP", *range(10, 22), 26, 27, 28),
    analog=_pins("GP", 26, 27, 28),
    e_stop="GP22",
    lamp="GP25",
    volts=3.3,
    edge_rate=200_000,
)
BOARDS = {
    "pico": _PICO,
    "uno": _UNO,
    "nano": _UNO._replace(fqbn="arduino:avr:nano:cpu=atmega328"),
    "nano-old": _UNO._replace(fqbn="arduino:avr:nano:cpu=atmega328old", upload=("arduino", 57600)),
    "mega": _MEGA,
    "leonardo": _LEONARDO,
    "micro": _LEONARDO._replace(fqbn="arduino:avr:micro"),
    "generic": _MEGA,  # the one on which that layer is tested
}

# Each sensor's lines, and where they go on a Pico if no joint is there.
PART_LINES = {
    "as5600": {"AS5600 SDA": "GP20", "AS5600 SCL": "GP21"},
    "as5047": {"AS5047 CSn": "GP19", "AS5047 CLK": "GP20", "AS5047 MISO": "GP21"},
    "quadrature": {"second encoder A": "GP16", "second encoder B": "GP17"},
    "hx711": {"HX711 SCK": "GP14", "HX711 DT": "GP15"},
    "thermistor": {"the thermistor's divider": "GP28"},
}
