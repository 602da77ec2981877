"""Which pin does what, for the board, bridge and sensors that a rig file names."""

from collections.abc import Sequence
from dataclasses import dataclass

from drivers._board_sensors import PARTS, parts_of
from drivers._joints import refuse_more_joints
from drivers._native import Native
from drivers._sketch.boards import BOARDS, PART_LINES, Board, Pins
from drivers._wire.handshake import check_integers
from drivers._wire.messages import SLOTS
from rig._device.driver import Driver
from rig._errors import suggest
from rig._file.bench import Bench
from rig._file.plugins import create
from rig._loop.sensors import readings

VNH5019_SENSOR = 0.14  # V/A
_UART_RATE = 2e6  # baud; a 16 MHz AVR divides this by a whole number
_BAUD_TOLERANCE = 0.025
_FASTEST_BAUD = 1e6
_UPLOAD_BAUD = 1200  # closing a USB board's port at this rate starts its bootloader


@dataclass(frozen=True)
class Wiring:
    """A rig of one joint still has two slots, as the protocol's plain messages do."""

    name: str  # of the board
    bridge: str
    baud: int
    joints: int
    motors: tuple[bool, ...]  # for each slot
    index: Pins
    diagnostic: Pins
    current: Pins
    supply: str | None
    parts: dict[str, tuple[str, ...]]  # each sensor's pins, in the order of PART_LINES
    current_sensor: float | None  # V/A of a signed sensor
    supply_divider: float | None

    @property
    def board(self) -> Board:
        return BOARDS[self.name]

    @property
    def slots(self) -> int:
        return len(self.motors)

    @property
    def vnh5019(self) -> bool:
        return self.bridge == "vnh5019"

    @property
    def encoders(self) -> list[tuple[str, str, str | None]]:
        """The A, B and index of each slot, and then of a second encoder that has no slot."""
        lines = list(zip(self.board.encoder_a, self.board.encoder_b, self.index, strict=False))
        if self.board.is_pico and (second := self.parts.get("quadrature")):
            lines.append((second[0], second[1], None))
        return lines

    def connections(self) -> list[tuple[str, str]]:
        """Each pin in use, and what to wire it to."""
        board = self.board
        a, b = ("INA", "INB") if self.vnh5019 else ("DIR", "EN, if it has one")
        rows: list[tuple[str | None, str]] = []
        for i in range(self.joints):
            motor, encoder = f"bridge {i + 1}", f"encoder {i + 1}"
            if self.motors[i]:
                rows += [(board.pwm[i], f"{motor} PWM, with 10 kohm to ground")]
                rows += [(board.bridge_a[i], f"{motor} {a}"), (board.bridge_b[i], f"{motor} {b}")]
                rows += [(self.diagnostic[i], f"{motor} EN/DIAG")]
                sensor = f"current sensor {i + 1}" if self.current_sensor else f"{motor} CS"
                rows += [(self.current[i], sensor)]
            rows += [(board.encoder_a[i], f"{encoder} A")]
            rows += [(board.encoder_b[i], f"{encoder} B"), (self.index[i], f"{encoder} index")]
        rows += [(self.supply, "the motor supply, through its divider")]
        for part, pins in self.parts.items():
            rows += zip(pins, PART_LINES[part], strict=True)
        rows += [(board.e_stop, "E-STOP: a normally closed switch to ground")]
        return [(pin, use) for pin, use in rows if pin]


class _FreePins:
    """Hands out the pins that a rig may or may not need. Each use gets its usual pin if it can."""

    def __init__(self, bench: Bench, name: str, slots: int) -> None:
        self._bench, self._name, self.board = bench, name, (board := BOARDS[name])
        fixed = (board.encoder_a, board.encoder_b, board.pwm, board.bridge_a, board.bridge_b)
        self._used = {pin for pins in fixed for pin in pins[:slots]}

    def take(self, key: str, usual: Sequence[str], others: Sequence[Sequence[str]]) -> list[str]:
        """The usual pins, or else the first of the other sets that is free."""
        for pins in (usual, *others):
            if pins and self._used.isdisjoint(pins):
                self._used.update(pins)
                return list(pins)
        lacks = (
            "has no pins left for it"
            if others or not usual
            else f"needs {usual[0]} for it, which is taken"
        )
        larger = "" if self._name in ("mega", "pico") else ", or use a Mega or a Pico"
        raise self._bench._error(key, f"the {self._name} {lacks}. Remove something{larger}.")

    def one(self, key: str, usual: Sequence[str], others: Sequence[str]) -> str:
        """Only a Pico can move an index, a current or the supply to another pin."""
        return self.take(key, usual, [[pin] for pin in others if self.board.is_pico])[0]

    def for_part(self, key: str, part: str, joints: int) -> tuple[str, ...]:
        board, usual = self.board, list(PART_LINES[part].values())
        if part == "thermistor":
            return tuple(self.take(key, (), [[pin] for pin in reversed(board.analog)]))
        if part in ("hx711", "as5047"):
            others = [[pin] for pin in board.spare]
            return tuple(self.take(key, [pin] * board.is_pico, others)[0] for pin in usual)
        if board.is_pico:  # I2C has its own pins, and PIO takes any two in a row
            pairs = [(f"GP{k}", f"GP{k + 1}") for k in (20, 26, 27) if part == "quadrature"]
            return tuple(self.take(key, usual, pairs))
        if part == "quadrature" and joints == 1:
            return board.encoder_a[1], board.encoder_b[1]
        lacks = "counts only two encoders" if part == "quadrature" else "cannot read an AS5600"
        raise self._bench._error(key, f'the {self._name} {lacks}. Use driver.board = "pico".')


def wiring_of(bench: Bench, *, emulated: bool = False) -> Wiring:
    """Check that the firmware can serve the rig. An emulated one may leave its parts unnamed."""
    driver = create(bench, "driver", Driver)
    if not isinstance(driver, Native):
        raise bench._error("driver.kind", 'our firmware is for kind = "native". Change it.')
    name = driver.board or ("pico" if len(bench.joint) > SLOTS or bench.driver.on_board else "uno")
    if bench.driver.on_board and name != "pico":
        problem = f'the {name} is too slow for it. Remove it, or use driver.board = "pico".'
        raise bench._error("driver.on_board", problem)
    board, bridge = BOARDS[name], driver.bridge or "pwm-dir"
    refuse_more_joints(bench, len(board.pwm), f"our firmware on the {name}")
    for key, choices in (("board", BOARDS), ("bridge", ("pwm-dir", "vnh5019"))):
        if getattr(driver, key) is None and not emulated:
            raise bench._error(f"driver.{key}", f"is missing. {suggest('', choices)}")
    _check_motors(bench, driver, board)
    check_integers(bench)
    wiring = _wired(bench, driver, name, bridge)
    _check_baud(bench, wiring)
    return wiring


def _wired(bench: Bench, driver: Native, name: str, bridge: str) -> Wiring:
    n, board, sensors = len(bench.joint), BOARDS[name], parts_of(bench)
    joints = [*bench.joint, None][: max(n, SLOTS)]
    motors = tuple(bool(joint and joint.motor) for joint in joints)
    free, parts = _FreePins(bench, name, len(joints)), {}

    def add_parts(*names: str) -> None:
        for part in filter(sensors.__contains__, names):
            key = f"sensor.{bench.sensor.index(sensors[part]) + 1}.channel"
            parts[part] = free.for_part(key, part, n)

    def each(
        key: str, wanted: Sequence[object], usual: Sequence[str], others: Sequence[str]
    ) -> Pins:
        return tuple(
            free.one(key.format(i + 1), usual[i : i + 1], others) if want else None
            for i, want in enumerate(wanted)
        )

    # A VNH5019's own sensors serve only the trip, so they give way to what the rig file asks for.
    left = len(board.analog) - bool(driver.supply_divider) - ("thermistor" in sensors)
    sensed = driver.current_sensor or (bridge == "vnh5019" and sum(motors) <= left)
    current = each(
        "driver.current_sensor", [sensed and m for m in motors], board.analog, board.analog
    )
    supply = each("driver.supply_divider", [driver.supply_divider], board.analog[2:], board.analog)[
        0
    ]
    # Those with the fewest pins to choose from go first. An AVR's index has but one.
    add_parts("as5600", *["thermistor"] * board.is_pico, "quadrature")
    indexed = [joint and joint.encoder.home == "index" for joint in joints]
    index = each("joint.{}.encoder.home", indexed, board.encoder_index, board.spare)
    watched = [motor and bridge == "vnh5019" for motor in motors]
    diagnostic = each("driver.bridge", watched, board.diagnostic, board.spare)
    add_parts(*(part for part in ("thermistor", "as5047", "hx711") if part not in parts))
    return Wiring(
        name=name,
        bridge=bridge,
        baud=bench.driver.baud or Native.default_baud or 0,
        joints=n,
        motors=motors,
        index=index,
        diagnostic=diagnostic,
        current=current,
        supply=supply,
        parts={part: parts[part] for part in sensors},
        current_sensor=driver.current_sensor,
        supply_divider=driver.supply_divider,
    )


def cautions(bench: Bench, wiring: Wiring) -> list[str]:
    """Where the rig file may promise more than these parts do."""
    found = []
    if wiring.board.is_pico:
        found.append("5 V destroys a Pico's pins. Power sensors from 3V3, or shift their levels.")
    if "as5047" in wiring.parts:
        found.append("tie the AS5047's MOSI to its supply, so that every frame asks for the angle.")
    for reading in readings(bench):
        if reading.source not in ("", "supply", *PARTS) and "current_size" not in reading.source:
            lacks = f"the board has no '{reading.source}' for {reading.key}.channel."
            found.append(f"{lacks} {suggest(reading.source.lower(), PARTS)}")
    for i, joint in enumerate(bench.joint):
        if (motor := joint.motor) is None:
            continue
        key = f"joint.{i + 1}"
        if wiring.vnh5019 and motor.mode == "voltage" and motor.between_pulses != "freewheel":
            found.append(
                "a VNH5019 opens only its low side between pulses, so the current freewheels: "
                f'set {key}.motor.between_pulses = "freewheel".'
            )
        if not wiring.vnh5019 and motor.off == "coast":
            found.append(f"{key}.motor.off is coast, but a bridge with no EN input will brake.")
        if joint.trips.current and not wiring.current[i]:
            found.append(f"with no current sensor, the board cannot hold {key}.limits.current.")
    for i, joint in enumerate(bench.joint):
        fastest = wiring.board.edge_rate * bench.resolution(i)
        if (joint.trips.speed or 0) > fastest:
            speed = f"{fastest:.3g} {bench._unit('{q}/s', i)}"
            found.append(f"the board counts joint {i + 1} only up to {speed}: lower limits.speed.")
    return found


def _check_motors(bench: Bench, driver: Native, board: Board) -> None:
    for i, joint in enumerate(bench.joint):
        motor, key = joint.motor, f"joint.{i + 1}.motor"
        if motor is None:
            continue
        if motor.mode == "torque":
            raise bench._error(f"{key}.mode", 'an H-bridge takes "voltage" or "current". Use one.')
        if motor.mode == "current" and not driver.current_sensor:
            problem = "is missing, and current mode needs a signed sensor. Give its V/A."
            raise bench._error("driver.current_sensor", problem)
        if motor.mode == "current" and not motor.resistance:
            problem = "is missing, and the current loop is tuned from it. Add it."
            raise bench._error(f"{key}.resistance", problem)
        if driver.supply_divider and (motor.supply or 0) > driver.supply_divider * board.volts:
            problem = f"would put over {board.volts:g} V on the pin. Use a larger divider."
            raise bench._error("driver.supply_divider", problem)


def _check_baud(bench: Bench, wiring: Wiring) -> None:
    if wiring.board.is_pico or wiring.board.chip == "atmega32u4":
        if wiring.baud == _UPLOAD_BAUD:
            raise bench._error("driver.baud", "would start this board's bootloader. Remove it.")
    elif wiring.name != "generic":
        divisor = round(_UART_RATE / wiring.baud)
        made = _UART_RATE / divisor if 1 <= divisor <= 4096 else 0.0
        if wiring.baud > _FASTEST_BAUD or abs(made / wiring.baud - 1) > _BAUD_TOLERANCE:
            problem = "is not a rate that this board makes. Use 115200, 250000, 500000 or 1000000."
            raise bench._error("driver.baud", problem)
