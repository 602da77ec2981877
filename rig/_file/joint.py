"""The `[[joint]]` tables: a link, and the friction, encoder, limits and motor at its joint."""

import math
from itertools import pairwise
from typing import Literal

from rig._file.loop import OwnDriver
from rig._file.section import BadKey, Section, described, key

MOST_TABLE_ROWS = 32
MOST_HARMONICS = 16


class Friction(Section):
    """Friction at the joint. Whatever is left out is zero."""

    viscous: float = key(0.0, "{tau} s/{q}", least=0, doc="Friction in proportion to the speed.")
    quadratic: float = key(
        0.0, "{tau} s^2/{q}^2", least=0, doc="Drag in proportion to the square of the speed."
    )
    coulomb: float = key(0.0, "{tau}", least=0, doc="Dry friction while the joint is moving.")
    static: float | None = key(
        None,
        "{tau}",
        least=0,
        doc="The torque needed to break away from rest. The default is `coulomb`.",
    )
    stribeck_speed: float | None = key(
        None,
        "{q}/s",
        above=0,
        doc="The speed over which friction falls from `static` to `coulomb`. Without it, friction "
        "drops as soon as the joint moves.",
    )
    bristle_stiffness: float | None = key(
        None,
        "{tau}/{q}",
        above=0,
        doc="LuGre's σ0. Giving it replaces true stiction with the LuGre model.",
    )
    bristle_damping: float = key(0.0, "{tau} s/{q}", least=0, doc="LuGre's σ1.")
    viscous_positions: tuple[float, ...] | None = key(
        None,
        "{q}",
        size="any",
        doc="2 to 32 rising positions, for damping that varies along the travel.",
    )
    viscous_values: tuple[float, ...] | None = key(
        None,
        "{tau} s/{q}",
        least=0,
        size="any",
        doc="The extra viscous friction at each of `viscous_positions`. It is linear between "
        "them, and constant beyond the ends.",
    )

    def _check(self) -> None:
        positions, values = self.viscous_positions or (), self.viscous_values or ()
        if len(values) != len(positions) or len(values) == 1 or len(values) > MOST_TABLE_ROWS:
            problem = f"has {len(values)} entries for {len(positions)} viscous_positions."
            raise BadKey("viscous_values", f"{problem} Give one for each, 2 to {MOST_TABLE_ROWS}.")
        if any(later <= earlier for earlier, later in pairwise(positions)):
            raise BadKey("viscous_positions", "must rise from each to the next. Put them in order.")
        if self.static is not None and self.static < self.coulomb:
            raise BadKey("static", f"is below coulomb. Make it at least {self.coulomb:g}.")
        if self.bristle_stiffness and not self.coulomb:
            raise BadKey("coulomb", "LuGre friction needs it to be more than 0.")
        if self.bristle_damping and not self.bristle_stiffness:
            raise BadKey("bristle_stiffness", "is missing. Add it, or remove bristle_damping.")


class Spring(Section):
    """A spring between the link and the one before it."""

    stiffness: float = key(0.0, "{tau}/{q}", least=0, doc="The spring's stiffness.")
    rest: float = key(0.0, "{q}", doc="The position at which the spring is slack.")


class Encoder(Section):
    """The joint's position sensor, and how its zero is found."""

    counts_per_rev: float | None = key(
        None,
        above=0,
        doc="Counts in one turn, with all four edges counted: four times the lines or PPR. It may "
        "be fractional. Without it, the position is exact.",
    )
    on: Literal["joint", "motor"] = described(
        "joint",
        "What the encoder is fixed to. On the motor, it comes before the gears and the backlash.",
    )
    sign: Literal[1, -1] = described(1, "−1 if the count falls as the angle rises.")
    home: Literal["hang", "stop", "index", "manual", "absolute"] | None = described(
        None, "How zero is found at each connection. Hardware needs it."
    )
    home_position: float = key(0.0, "{q}", doc="The joint's position when it is at its home.")


class Limits(Section):
    """Passing one of these trips a fault. Hardware needs at least one, or `limits = "none"`."""

    position: tuple[float, float] | None = key(
        None,
        "{q}",
        size=2,
        doc="The allowed travel, as [lowest, highest]. The motor brakes as it nears an end.",
    )
    speed: float | None = key(None, "{q}/s", above=0, doc="The highest allowed speed.")
    current: float | None = key(
        None, "A", above=0, doc="The highest allowed current, as measured, or else as estimated."
    )

    def _check(self) -> None:
        check_range("position", self.position)


class _Harmonic(Section):
    order: float = key(above=0, doc="Cycles in one turn of the motor's own shaft.")
    phase: float = key(0.0, "rad", doc="Its phase where the joint is at 0.")


class Cogging(_Harmonic):
    """In simulation, one table for each harmonic of the motor's cogging torque.

    It is `amplitude` × sin(`order` × the motor's angle + `phase`).
    """

    amplitude: float = key(unit="{tau}", least=0, doc="Its peak, at the joint.")


class Ripple(_Harmonic):
    """In simulation, one table for each harmonic of the ripple that grows with the torque."""

    amplitude: float = key(least=0, most=1, doc="Its peak, as a fraction of the motor's torque.")


class Motor(Section):
    """The joint's motor, gears and drive. Without this table, the joint is passive.

    The electrical constants and `rotor_inertia` are those of the bare motor, before the gears.
    """

    mode: Literal["voltage", "current", "torque"] = described(
        ...,
        "What the drive is commanded in. An H-bridge takes a voltage. A torque is at the joint.",
    )
    resistance: float | None = key(
        None,
        "ohm",
        above=0,
        doc="Of the winding, leads and bridge together. Voltage mode needs it to turn a torque "
        "into volts.",
    )
    inductance: float = key(0.0, "H", least=0, doc="The winding's inductance.")
    torque_constant: float | None = key(
        None,
        "N m/A",
        above=0,
        doc="Torque for each ampere. A back-EMF constant or a Kv is converted. Voltage and "
        "current modes need it.",
    )
    rotor_inertia: float = key(
        0.0, "kg m^2", least=0, doc="The rotor's inertia, at the motor's shaft."
    )
    gear_ratio: float = key(
        1.0,
        "rad/{q}",
        above=0,
        doc="Turns of the motor for each turn of the joint. On a sliding joint it is in rad/m.",
    )
    gear_efficiency: float = key(
        1.0,
        above=0,
        most=1,
        doc="The fraction of the power that the gears pass, in either direction.",
    )
    backlash: float = key(0.0, "{q}", least=0, doc="The whole gap, measured at the joint.")
    gear_stiffness: float | None = key(
        None,
        "{tau}/{q}",
        above=0,
        doc="A spring between the gears and the link, which makes an elastic drive. Without it "
        "the drive is rigid, and teeth behind a backlash ring at 800 rad/s.",
    )
    gear_damping: float | None = key(
        None,
        "{tau} s/{q}",
        least=0,
        doc="The damping of that spring. The default is half of critical, as for gear teeth, so "
        "give it for a real spring even if it is 0.",
    )
    torque_offset: float = key(
        0.0, "{tau}", doc="The torque at the joint when the drive is asked for none."
    )
    supply_voltage: float | None = key(
        None,
        "V",
        above=0,
        doc="The drive's supply. The duty is the voltage divided by this. The default is "
        "`max_voltage`, but hardware must state it.",
    )
    max_voltage: float | None = key(
        None, "V", above=0, doc="The command is clamped to this voltage. It trips no fault."
    )
    max_current: float | None = key(
        None, "A", above=0, doc="The command is clamped to this current. It trips no fault."
    )
    max_torque: float | None = key(
        None,
        "{tau}",
        above=0,
        doc="The command is clamped to this torque at the joint. It trips no fault.",
    )
    off: Literal["brake", "coast"] = described(
        "brake",
        "What the motor does when it is off. In simulation, a motor with no `resistance` "
        "always coasts.",
    )
    sign: Literal[1, -1] = described(1, "−1 if a positive command lowers the angle.")
    back_emf_compensation: float = key(
        1.0,
        least=0,
        most=1.5,
        doc="The fraction of the back-EMF that a voltage command makes up for. Use 0.8 to 0.9 "
        "until the torque constant has been measured.",
    )
    dead_band: float = key(
        0.0, "V", least=0, doc="The voltage that the bridge loses before any current flows."
    )
    between_pulses: Literal["brake", "freewheel", "coast"] = described(
        "brake", "What the H-bridge does between its PWM pulses."
    )
    diode_drop: float | None = key(
        None,
        "V",
        least=0,
        most=5,
        doc="Across each diode that carries the current between pulses. The default is 0.7 V for "
        "`freewheel`, and 0 for `coast`.",
    )
    pwm_frequency: float = key(20e3, "Hz", above=0, doc="The bridge's switching frequency.")
    thermal_resistance: float | None = key(None, "K/W", above=0, doc="From the winding to the air.")
    thermal_time_constant: float | None = key(
        None, "s", above=0, doc="How quickly the winding warms and cools."
    )
    temperature_coefficient: float = key(
        0.0,
        "1/K",
        least=0,
        most=0.01,
        doc="The fractional rise in resistance for each kelvin. Copper's is 0.0039.",
    )
    ambient_temperature: float = key(
        25.0, "degC", least=-100, most=200, doc="The temperature of the air, and of a cold motor."
    )
    max_temperature: float | None = key(
        None, "degC", doc="The current is reduced to keep the winding below this."
    )
    cogging: tuple[Cogging, ...] | None = None
    ripple: tuple[Ripple, ...] | None = None

    @property
    def supply(self) -> float | None:
        """V at full duty."""
        return self.supply_voltage or self.max_voltage

    @property
    def yields(self) -> bool:
        """Whether the rotor can move apart from its link: through backlash, or a spring."""
        return bool(self.backlash or self.gear_stiffness)

    @property
    def known(self) -> bool:
        """Whether a torque can be turned into what the drive takes."""
        needed = {"voltage": (self.resistance, self.torque_constant), "torque": ()}
        return None not in needed.get(self.mode, (self.torque_constant,))

    def _check(self) -> None:
        needs = {
            "inductance": ("resistance",),
            "thermal_resistance": ("thermal_time_constant", "resistance", "torque_constant"),
            "thermal_time_constant": ("thermal_resistance",),
            "max_temperature": ("thermal_resistance",),
        }
        if self.mode == "torque":
            needs |= {"max_current": ("torque_constant",), "resistance": ("torque_constant",)}
        if self.mode != "voltage":
            needs |= {"max_voltage": ("resistance",)}
        for name, others in needs.items():
            for other in others:
                if getattr(self, name) and not getattr(self, other):
                    raise BadKey(other, f"is missing, and {name} needs it. Add it.")
        if len(self.cogging or ()) + len(self.ripple or ()) > MOST_HARMONICS:
            raise BadKey("cogging", f"has over {MOST_HARMONICS} entries with ripple. Remove some.")
        if self.gear_damping is not None and not self.yields:
            raise BadKey("gear_stiffness", "is missing, and gear_damping needs it. Add it.")
        if self.between_pulses != "brake" and not self.supply:
            raise BadKey("supply_voltage", "is missing, and between_pulses needs it. Add it.")
        if self.max_temperature is not None and self.max_temperature <= self.ambient_temperature:
            raise BadKey("max_temperature", "must be above ambient_temperature. Raise it.")


class Joint(Section):
    """One table for each joint and the link that it carries, from the base outwards."""

    name: str | None = described(
        None, "With a URDF, the name of the joint that this table describes."
    )
    mass: float = key(0.0, "kg", least=0, doc="The link's mass. A `rotor` needs none.")
    length: float | None = key(
        None,
        "m",
        least=0,
        doc="From this joint to the next one, or to the tip. The default is `com`.",
    )
    com: float | None = key(
        None, "m", doc="From the joint to the link's centre of mass. The default is `length`."
    )
    inertia: float = key(0.0, "kg m^2", least=0, doc="The link's inertia about its centre of mass.")
    friction: Friction = Friction.model_construct()
    spring: Spring = Spring.model_construct()
    encoder: Encoder = Encoder.model_construct()
    limits: Literal["none"] | Limits | None = None
    motor: Motor | None = None
    driver: OwnDriver | None = None

    @property
    def reach(self) -> float:
        """m from the joint to the next one, or to the tip."""
        return abs(self.com or 0.0) if self.length is None else self.length

    @property
    def arm(self) -> float:
        """m from the joint to the centre of mass."""
        return self.reach if self.com is None else self.com

    @property
    def resolution(self) -> float:
        """rad or m a count. It is 0 without an encoder."""
        ratio = self.motor.gear_ratio if self.motor and self.encoder.on == "motor" else 1.0
        return 2 * math.pi / ((self.encoder.counts_per_rev or math.inf) * ratio)

    @property
    def trips(self) -> Limits:
        """The limits, empty where there are none."""
        return self.limits if isinstance(self.limits, Limits) else Limits.model_construct()

    def _check(self) -> None:
        if self.encoder.on == "motor" and self.motor is None:
            raise BadKey("encoder.on", 'is "motor", but this joint has none. Use "joint".')


def check_range(name: str, ends: tuple[float, float] | None) -> None:
    if ends is not None and ends[0] >= ends[1]:
        raise BadKey(name, "must be [lowest, highest], with the first below the second.")
