"""What the dynamometer's tests share: their needs, and the first moves that show how to steer."""

import math
from typing import ClassVar

import numpy as np

from rig._procedures.dynamometer.readings import reading_period
from rig._procedures.dynamometer.stand import Gains, Means, Stand
from rig._procedures.motion import Motion
from rig._procedures.procedure import Procedure
from rig._procedures.shaft import FASTEST, Shaft, travel

_FIRST, _GROWTH = 0.01, 1.5  # of the cap
_UNRATED = 0.4  # of its stall torque, for a motor with no limit on its current
_SPEED_MARGIN = 0.7  # of a speed that would trip a fault, or that the load motor cannot pass


class Loaded(Procedure):
    """A test in which the load motor drives or brakes the joint."""

    _loaded = True
    _endless: ClassVar[bool] = True  # it turns the shaft round and round

    def _check(self) -> None:
        super()._check()
        evidence = self._evidence
        if not evidence.loaded:
            self.skip("it needs a [load_motor] on this joint.")
        if self._endless and math.isfinite(travel(evidence.bench, evidence.joint)[1]):
            self.skip("it needs a shaft that turns without end: no arm, spring or position limit.")

    def _stand(self, shaft: Shaft) -> Stand:
        assert self._evidence.gains
        return Stand(shaft, self._evidence, self._evidence.gains)

    def _say_how_torque_is_known(self) -> None:
        evidence = self._evidence
        if not evidence.torque_sensor:
            self._estimates = frozenset(self.gives)
            self.note(
                "With no torque sensor, torque is estimated from the load motor's current. The "
                "load motor's own friction and ripple then count as the tested motor's."
            )
        elif not evidence.in_coupling:
            self.note(
                "The torque sensor is between the drive and its link, so the joint's friction is "
                'left out. If it is in the coupling to the load motor, give it on = "load".'
            )


class Coupling(Procedure):
    moves = "The motor pushes on the load motor a little harder each time, and then both turn."

    def drive(self, shaft: Shaft) -> Motion:
        stand = Stand(shaft, self._evidence, Gains())
        stand.turn(0.0)
        yield from self._push(stand)
        if shaft._endless and self._evidence.mode == "voltage":
            yield from self._spin(stand)
        yield from stand.stop()
        self._evidence.gains = stand.gains

    def _push(self, stand: Stand) -> Motion:
        """Find the effort for a torque, and the most torque that the tests may ask."""
        shaft, evidence = stand.shaft, self._evidence
        yield 0.0
        low, high = stand.load.torque_range
        most = min(-low, high, evidence.most_sensed)
        rated = shaft[f"tau_joint_max{evidence.joint + 1}"]  # NaN if the constants are unknown
        efforts, rows, readings = [0.0], [Means(0.0, 0.0, 0.0, 0.0, False)], list[float]()
        while not self._enough(stand, rows[-1], efforts[-1], most):
            effort = max(_FIRST * shaft.max_effort, _GROWTH * efforts[-1])
            for now in stand.push(effort, max(stand.ramp_time(0.0), 0.3)):
                readings.append(stand.measured())
                yield now
            row = yield from stand.dwell(max(0.2, 3 / stand.load.settling_rate))
            if row.limited and len(rows) > 2:
                break
            efforts.append(effort)
            rows.append(row)
        last, earlier = rows[-1], rows[max(len(rows) - 3, 0)]
        self._check_signs(last, most)
        rise, more = last.torque - earlier.torque, efforts[-1] - efforts[max(len(rows) - 3, 0)]
        per_torque = more / rise if rise > 0.2 * last.torque else efforts[-1] / last.torque
        tops = [0.8 * most, 0.85 * shaft.max_effort / per_torque]
        tops += [0.9 * rated] if rated > 0 else []
        if last.current > 0:
            tops.append(0.9 * shaft._most_current * last.torque / last.current)
        motor = evidence.motor
        if motor and motor.mode == "voltage" and not (motor.max_current or motor.max_torque):
            tops.append(_UNRATED * shaft.max_effort / per_torque)
        period = shaft._dt * (reading_period(np.array(readings)) if evidence.torque_sensor else 1)
        fastest = self._fastest(shaft)
        stand.gains = Gains(per_torque, 0.0, min(tops), fastest, fastest, period)
        yield from stand.push(0.0, 2 * stand.ramp_time(0.0))

    def _enough(self, stand: Stand, row: Means, effort: float, most: float) -> bool:
        shaft = stand.shaft
        loaded = max(abs(row.torque), abs(row.load)) > 0.35 * most
        return (
            loaded
            or abs(row.current) > 0.45 * shaft._most_current
            or effort > 0.35 * shaft.max_effort
        )

    def _check_signs(self, row: Means, most: float) -> None:
        n, sensor = self._evidence.joint + 1, self._evidence.torque_sensor
        if row.load < -0.002 * most:
            self.skip(f"the motor pushes against its effort. Flip joint.{n}.motor.sign.")
        if row.load < 0.002 * most:
            self.skip("the load motor felt no torque. Is the motor plugged in, and the shaft free?")
        if not 0.3 < row.torque / row.load < 3:
            unit = self._evidence.unit("{tau}")
            self.skip(
                f"the sensor '{sensor}' read {row.torque:.2g} {unit} where the load motor held "
                f"{row.load:.2g} {unit}. Check the size and the sign of its scale."
            )

    def _fastest(self, shaft: Shaft) -> float:
        load = self._evidence.bench.load_motor
        assert load
        motor, bounds = load.motor, [load.limits.speed or math.inf]
        if motor.supply and motor.torque_constant:
            volts = motor.max_voltage or motor.supply
            bounds.append(volts / (motor.gear_ratio * motor.torque_constant))
        fastest = min(shaft._most_speed, _SPEED_MARGIN * min(bounds))
        limited = math.isfinite(min(shaft._most_speed, bounds[0]))
        return fastest if limited else min(fastest, FASTEST)

    def _spin(self, stand: Stand) -> Motion:
        """Find the back-EMF, doubling the speed so that the servo is never far from it."""
        shaft, speed, before = stand.shaft, _FIRST * stand.gains.speed, None
        while True:
            yield from stand.go(speed, 0.0)
            effort = stand.effort
            if before is not None:
                per_speed = max((effort - before) / (speed / 2), 0.0)
                stand.gains = stand.gains._replace(per_speed=per_speed)
                stand.trim += effort - stand.effort
                if effort > 0.3 * shaft.max_effort or speed > 0.3 * stand.gains.speed:
                    break
            speed, before = 2 * speed, effort
        reach = 0.9 * (shaft.max_effort - abs(stand.trim)) / (per_speed or 1e-12)
        stand.gains = stand.gains._replace(speed=min(stand.gains.speed, reach))
