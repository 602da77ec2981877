"""The load motor as Python handles it: its gains, what it can emulate, and what it holds."""

import math
from typing import NamedTuple

from rig._device.driver import Device
from rig._file.bench import Bench
from rig._log.channel import Channel, Source
from rig._model import along
from rig._model.linearise import stiffness
from rig._model.motor import set_temperature
from rig._model.parameters import describe
from rig._model.world import lightest
from rig._roles import EMULATES, HOLDS_SPEED, HOLDS_TORQUE, Tick

_RAMP = 1.0  # s, over which the rig file's speed or torque comes in
_PHASE = 0.3  # rad that the lag may cost at a loop's frequency
_DAMPING_RATIO = 0.7
_MARGIN = 2.0  # how far above the link's own frequency its inertia must still be felt
_LEAD = 1.05  # of the delay. A spring that acts late feeds a swing, so it errs early
_SLOWEST_FILTER, _MOST_SMOOTHING = 50.0, 0.7  # Hz; of a new speed that is taken at each tick
_KICK = 0.03  # of its torque, that one count of its encoder may call for
_SLIP = {False: 0.3, True: 0.02}  # rad or m that the two encoders may come apart


class Tie(NamedTuple):
    """The spring and damper between the shaft and the simulated mass."""

    stiffness: float
    damping: float
    mobility: float  # 1 over that mass
    real_share: float  # of the whole inertia
    bandwidth: float  # rad/s, up to which the shaft feels the whole inertia


class LoadMotor:
    """Made with a tick's records, before they are first used."""

    def __init__(self, bench: Bench, device: Device, s: Tick) -> None:
        assert bench.load_motor
        self._bench, self._table, self._device = bench, bench.load_motor, device
        self._s, self._n, self._j = s.widened(), len(bench.joint), bench.load_motor.joint - 1
        self._load, self.bandwidth = s.load, math.nan  # rad/s, of the speed loop
        self._model = m = describe(bench)
        # What turns with the load motor, and what of that no backlash or spring parts from it.
        motor, rotor = bench.joint[self._j].motor, m.joint[self._j].rotor
        self._whole = self._table.shaft_inertia + rotor if self._table.emulate else 0.0
        self._whole = self._whole or lightest(m)[self._j]
        self._direct = self._whole - (rotor if motor and motor.yields else 0.0)
        self._set_up()

    def hold_speed(self, speed: float) -> None:
        """rad/s or m/s, from the next command on."""
        load = self._load
        if load.task != HOLDS_SPEED:
            load.integral = 0.0
        load.task, load.target, load.ramp = HOLDS_SPEED, speed, 0.0

    def hold_torque(self, torque: float) -> None:
        """N m or N on the joint, from the next command on."""
        load = self._load
        load.task, load.target, load.ramp = HOLDS_TORQUE, torque, 0.0

    def expect(self, change: float) -> None:
        """Warn the speed loop that the joint's torque changes by so much, unknown to the model."""
        self._load.integral -= change

    @property
    def settling_rate(self) -> float:
        """1/s at which an error in the speed that it holds dies away."""
        return self.bandwidth * self._direct / (2 * self._whole)

    @property
    def torque_range(self) -> tuple[float, float]:
        """What its limits allow at this tick."""
        return self._s.limits.low.item(self._n), self._s.limits.high.item(self._n)

    def start(self, delay: float, homed: bool) -> None:
        """Set the gains for this delay in s. Until the rig is homed, it gives no torque."""
        load, table = self._load, self._table
        self.bandwidth = _PHASE / self._lag(delay)
        load.speed_gain = self._direct * self.bandwidth
        load.integral_gain = load.speed_gain**2 / (4 * self._whole)  # critically damped
        if homed and table.emulate:
            load.stiffness, load.damping, load.mobility, load.real_share, _ = self.tie(delay)
            load.task, load.lead = EMULATES, _LEAD * (self._bench.loop.period / 2 + delay)
        elif homed:
            load.task = HOLDS_TORQUE if table.speed is None else HOLDS_SPEED
            load.target, load.ramp = table.speed or table.torque or 0.0, _RAMP

    def check(self, delay: float) -> None:
        """Refuse an emulation that the rate and this delay cannot render."""
        if self._table.emulate:
            self.tie(delay)

    def tie(self, delay: float) -> Tie:
        bench, m, lag = self._bench, self._model, self._lag(delay)
        inertia, unit = along.terms(m, 0.0).mass.item(), bench._unit("{tau} s^2/{q}", 0)
        missing = inertia - self._whole
        if missing < -1e-9 * inertia:
            raise bench._error(
                "load_motor.emulate",
                f"the link has an inertia of {missing + self._table.shaft_inertia:.3g} {unit}, and "
                f"the load motor has {self._table.shaft_inertia:.3g} already. Taking inertia away "
                "is not stable. Use a lighter load motor, or a heavier link.",
            )
        missing, rate = missing if missing > 1e-9 * inertia else 0.0, _PHASE / lag
        reduced = missing * self._direct / (missing + self._direct)
        felt = rate * math.sqrt(self._direct / (missing + self._direct))
        # The stiffest that gravity and the spring are, at any angle.
        most = max(stiffness(m, [k * math.pi / 8]).item() for k in range(16))
        own = math.sqrt(max(most, 0.0) / inertia)
        if felt < _MARGIN * own:
            raise bench._error(
                "load_motor.emulate",
                f"the link swings at {own / math.tau:.3g} Hz, but at {bench.loop.rate:g} Hz and "
                f"{1e3 * delay:.3g} ms of delay, the load motor renders one of this inertia stably "
                f"only up to {felt / _MARGIN / math.tau:.3g} Hz. Raise loop.rate, shorten the "
                "delay, or fit a flywheel and add it to load_motor.inertia.",
            )
        gains = reduced * rate**2, 2 * _DAMPING_RATIO * reduced * rate
        return Tie(*gains, missing and 1 / missing, 1 - missing / inertia, felt)

    def columns(self) -> list[tuple[Channel, int]]:
        """Its channels in the log, and their slots."""
        s, n, load, motor = self._s, self._n, self._load, self._table.motor
        sensed: Source = "simulated" if self._device.simulated else "measured"
        current: Source = sensed if load.effort_source >= 0 else "estimated"
        found: list[tuple[str, str, Source, int]] = [
            ("v_ref", "{q}/s", "commanded", load.slot("v_ref")),
            ("tau_request", "{tau}", "commanded", s.command.slot("tau_wanted", n)),
            ("tau_sent", "{tau}", "commanded", s.command.slot("tau_sent", n)),
            ("tau", "{tau}", "estimated", load.slot("tau")),
            ("limit", "", "commanded", s.command.slot("limit", n)),
            ("work", "J", "estimated", load.slot("work")),
        ]
        winding = s.estimate.winding[n]
        if motor.torque_constant:
            found.append(("current", "A", current, winding.slot("current")))
        if motor.thermal_resistance:
            found.append(("temperature_estimate", "degC", "estimated", winding.slot("temperature")))
        return [
            (Channel(f"load_{name}", self._bench._unit(unit, self._j), source), slot)
            for name, unit, source, slot in found
        ]

    def warnings(self) -> list[str]:
        seconds = self._s.totals.saturated_time[self._n]
        if not (seconds and self._table.emulate):
            return []
        return [
            f"The load motor was at its limit for {seconds:.3g} s, so the shaft did not then feel "
            "the link. See the channel load_limit."
        ]

    def _lag(self, delay: float) -> float:
        """s: the hold, half a tick for a reading's age, the delay and the speed's filter."""
        return self._bench.loop.period / self._load.smoothing + delay

    def _smoothing(self, count: float, strength: float) -> float:
        """For a speed from counts. The finer they are, the less it needs, and the less it lags.

        The damping is 2 ζ J PHASE / lag, the lag period / smoothing, and one count shows as a
        speed of count × smoothing / period.
        """
        loop = self._bench.loop
        least = -math.expm1(-math.tau * min(_SLOWEST_FILTER, loop.rate / 5) * loop.period)
        kick = 2 * _DAMPING_RATIO * self._direct * _PHASE * count * loop.rate**2
        return max(least, min(math.sqrt(_KICK * strength / kick), _MOST_SMOOTHING) if kick else 0)

    def _set_up(self) -> None:
        s, n, load, bench = self._s, self._n, self._load, self._bench
        p, joint = s.model.joint[n], s.model.joint[self._j]
        places = {channel.name: k for k, channel in enumerate(self._device.channels)}
        for name in ("q", "v", "effort"):
            setattr(load, f"{name}_source", places.get(f"load_{name}", -1))
        if self._table.encoder == "none":
            load.q_source = -1
        if load.q_source < 0 or p.resolution:
            load.v_source = -1
        strength = min(p.max_torque, p.gain * p.max_current)
        twist = strength / (joint.gear_stiffness or math.inf)
        load.play = _SLIP[bench.sliding[self._j]] + 2 * joint.gap + twist
        # For the check of a stall.
        p.static, p.resolution = (
            joint.static,
            p.resolution if load.q_source >= 0 else joint.resolution,
        )
        load.smoothing = 1.0 if load.v_source >= 0 else self._smoothing(p.resolution, strength)
        load.play += 2 * (p.resolution + joint.resolution)
        load.is_the_link, load.v_ref = self._table.emulate, math.nan
        s.command.tau_request[n] = math.nan  # no law makes one
        s.settings.collision[n] = math.inf
        s.settings.thermometer[n] = places.get("load_temperature", -1)
        set_temperature(p, s.estimate.winding[n], p.ambient)
