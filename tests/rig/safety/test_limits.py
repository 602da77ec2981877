"""Each limit and each trip of the tick, from both sides. The motor has 2 Ω and 0.1 N m/A."""

import math

import numpy as np
import pytest

import rig
from rig._model.parameters import describe
from rig._roles import Braking
from rig._safety.braking import _stoppable, brake, plan_braking
from rig._safety.causes import Limit
from rig._safety.faults import Trip
from rig._safety.limits import feasible, feasible_share, limit
from rig._safety.supervisor import check_sample
from tests.support.dynamometer import loaded_rotor
from tests.support.interpreted import Tick
from tests.support.rigs import DC_MOTOR, chain, point_pendulum, rods, rotor

WAYS = pytest.mark.parametrize("way", [1, -1])
HEAT = {"thermal_resistance": 10, "thermal_time_constant": 100, "max_temperature": 105}


def motor(**keys):
    return rotor({f"joint.1.motor.{key}": value for key, value in keys.items()})


def two_motors(changes=None):
    motors = {f"joint.{n}.motor": dict(DC_MOTOR) for n in (1, 2)}
    return rods(motors | (changes or {}))


def share_of(tick, base, add):
    return feasible_share(tick.m, tick.limits, tick.s.estimate.v, base, add)


@WAYS
@pytest.mark.parametrize(
    ("keys", "torque", "command", "cause"),
    [
        ({}, 1.2, 24, Limit.VOLTAGE),
        ({"max_current": 5}, 0.5, 10, Limit.CURRENT),
        ({"max_torque": 0.3}, 0.3, 6, Limit.TORQUE),
        ({"mode": "current", "max_current": 5}, 0.5, 5, Limit.CURRENT),
        ({"mode": "current"}, 1.2, 12, Limit.VOLTAGE),
        ({"mode": "torque", "max_torque": 0.3}, 0.3, 0.3, Limit.TORQUE),
    ],
)
def test_a_request_is_kept_up_to_its_limit_and_no_further(way, keys, torque, command, cause):
    for share in (0.99, 1.01, 1e6):
        tick = Tick(motor(**keys)).sample().request(way * share * torque)
        assert tick.commands == pytest.approx([way * min(share, 1) * command])
        assert tick.command.limit[0] == (cause if share > 1 else Limit.NONE)
        assert tick.fault is None


def test_the_interval_moves_with_speed():
    tick = Tick(motor(max_current=10)).sample(v=100)
    assert tick.interval() == pytest.approx((-1.0, 0.7))


@WAYS
def test_far_above_its_free_speed_the_voltage_wins(way):
    tick = Tick(motor(max_current=1)).sample(v=way * 400).request(0)
    assert tick.commands == pytest.approx([way * 24])
    assert tick.interval() == pytest.approx((-way * 0.8, -way * 0.8))


def test_the_current_limit_allows_for_back_emf_that_is_not_compensated():
    tick = Tick(motor(max_current=5, back_emf_compensation=0.5)).sample(v=100).request(9)
    assert tick.commands == pytest.approx([2 * 5 + 0.1 * 100])


def test_a_voltage_law_meets_the_current_limit_too():
    for volts, sent in ((9.9, 9.9), (20, 10)):
        tick = Tick(motor(max_current=5), "voltage").sample().request(volts)
        assert tick.commands == pytest.approx([sent])


@WAYS
def test_an_unknown_motor_is_capped(way):
    volts = rotor({"joint.1.motor": {"mode": "voltage", "max_voltage": 3}})
    amperes = rotor({"joint.1.motor": {"mode": "current", "max_current": 3}})
    for bench, output in ((volts, "voltage"), (amperes, "current")):
        for asked, sent in ((2.9, 2.9), (3.1, 3.0)):
            assert Tick(bench, output).sample().request(way * asked).commands == [way * sent]
    assert Tick(volts, "voltage").sample().request(way * 3.1).command.limit[0] == Limit.VOLTAGE


def test_a_passive_joint_gets_nothing():
    tick = Tick(rods({"joint.2.motor": None})).sample(limited=True).request(1, 1)
    assert tick.commands == [1, 0]
    assert (*tick.interval(1), tick.command.limit[1]) == (0, 0, Limit.NONE)
    assert tick.s.totals.drive_limited_time[1] == 0
    tick = Tick(two_motors({"joint.2.motor": None}), "voltage").sample().request(1, 1)
    assert tick.commands == [1, 0] and tick.command.tau_request[1] == 0


def test_an_unknown_motor_promises_no_torque_and_names_only_real_limits():
    bench = rotor({"joint.1.motor": {"mode": "voltage", "max_voltage": 3}})
    tick = Tick(bench, "voltage").sample().request(2.9)
    assert (*tick.interval(), tick.command.tau_request[0]) == (0, 0, 0)
    assert tick.command.limit[0] == Limit.NONE
    assert Tick(bench, "voltage").sample(limited=True).request(2.9).command.limit[0] == Limit.DRIVE


def test_a_voltage_within_the_limits_is_sent_exactly():
    tick = Tick(rotor(), "voltage")
    for volts in np.linspace(-3, 3, 23):
        assert tick.sample(v=7.3).request(volts).commands == [volts]


def test_a_torque_source_with_no_resistance_has_no_top_speed():
    bench = rotor({"joint.1.motor": {"mode": "torque", "supply_voltage": 24}})
    assert Tick(bench).sample(v=30).request(0.5).commands == [0.5]


def test_of_two_equal_limits_the_current_is_named():
    tick = Tick(motor(torque_constant=0.125, max_current=12)).sample().request(9)
    assert (tick.commands, tick.command.limit[0]) == ([24], Limit.CURRENT)


def test_a_winding_at_its_hottest_gets_only_its_continuous_current():
    tick = Tick(motor(**HEAT))
    tick.s.estimate.winding[0].temperature = 105.0
    tick.sample().request(1)
    assert tick.commands == pytest.approx([2 * math.sqrt(80 / 10 / 2)])
    assert tick.command.limit[0] == Limit.HEAT


def test_a_trimmed_clamp_allows_less_current():
    tick = Tick(motor(max_current=5))
    tick.limits.trim[0] = 0.4
    assert tick.sample().request(9).commands == pytest.approx([2 * 3])


def test_two_motors_share_one_supply():
    bench = two_motors({"supply.max_current": 3})  # 72 W
    alone = Tick(bench).sample()
    assert alone.limits.high[0] == pytest.approx(0.1 * math.sqrt(72 / 2))
    assert share_of(alone, (0, 0), (0.6, 0.6)) == pytest.approx(math.sqrt(0.5))
    both = alone.request(0.5, 0.5)
    assert sum(volts**2 / 2 for volts in both.commands) == pytest.approx(72)
    assert both.command.limit[0] == Limit.SUPPLY
    assert Tick(bench).sample().request(0.4, 0.4).commands == pytest.approx([8, 8])


@pytest.mark.parametrize("greedy", [0, 1])
def test_a_request_beyond_its_own_limit_takes_no_more_of_the_supply(greedy):
    bench = two_motors({"supply.max_current": 3, f"joint.{greedy + 1}.motor.max_current": 4})
    tick = Tick(bench).sample().request(*np.roll([100, 0.4], greedy))
    assert tick.commands == pytest.approx([8, 8])  # 64 W of the 72


def test_sharing_the_supply_does_not_weaken_the_braking():
    travel = {"joint.1.limits.position": [-1, 1], "joint.1.motor.max_current": 5}
    bench = two_motors(travel | {"supply.max_current": 3, "mechanism.gravity": 0})
    tick = Tick(bench).sample(q=(0.99, 0), v=(3, 0)).request(0, 0.6)
    assert tick.command.tau_sent[0] == pytest.approx(-0.5) and tick.command.tau_sent[1] < 0.6


def test_the_feasible_share_stops_at_the_first_joint_to_saturate():
    tick = Tick(two_motors()).sample()
    assert share_of(tick, (0.2, 0), (4, -2)) == pytest.approx(0.25)
    assert share_of(tick, (0.2, 0), (0.1, -0.1)) == 1
    assert share_of(tick, (5, 0), (1, 0)) == 0
    assert share_of(tick, (5, 0), (0, 1)) == 1  # joint 1 is asked for no more


def test_a_limit_inside_the_drive_is_shown_and_timed():
    tick = Tick(rotor()).sample(limited=True).request(0.1)
    assert (tick.command.limit[0], tick.s.totals.drive_limited_time[0]) == (Limit.DRIVE, 0.001)


@WAYS
@pytest.mark.parametrize(
    ("fault", "reading", "limit"),
    [("travel", "q", 2), ("speed", "v", 30), ("current", "effort", 4)],
)
def test_a_trip_from_both_sides(way, fault, reading, limit):
    bench = two_motors({"joint.2.limits": {"position": [-2, 2], "speed": 30, "current": 4}})
    for share, expected in ((0.999, None), (1.001, fault)):
        tick = Tick(bench, measures_effort=True).sample(**{reading: (0, way * share * limit)})
        assert tick.request(0.1, -way * 0.1).fault == expected
        assert all(tick.commands) if expected is None else not any(tick.commands)
    assert (tick.s.latch.joint, abs(tick.s.latch.limit)) == (1, limit)


def test_the_last_of_eight_joints_is_limited_and_trips():
    bench = chain(8, {"joint.8.motor.max_torque": 0.3, "joint.8.limits.speed": 2})
    assert Tick(bench).sample().request(*[1.0] * 8).commands == [1] * 7 + [0.3]
    tick = Tick(bench).sample(v=2.1).request(*[1.0] * 8)
    assert (tick.fault, tick.s.latch.joint, tick.commands) == ("speed", 7, [0] * 8)


def test_with_no_sensor_the_estimated_current_trips():
    tick = Tick(rotor({"joint.1.limits.current": 4}))
    assert tick.sample().request(0.39).sample().fault is None
    assert tick.request(0.41).sample().fault == "current"


@pytest.mark.parametrize(("temperature", "fault"), [(106.5, None), (106.7, "heat")])
def test_the_heat_trip_from_both_sides(temperature, fault):
    tick = Tick(motor(**HEAT))
    tick.s.estimate.winding[0].temperature = temperature
    assert tick.sample().fault == fault


@pytest.mark.parametrize(("reading", "fault"), [(104.9, None), (105.1, "heat")])
def test_a_thermometer_trips_from_both_sides(reading, fault):
    channels = rig.Channel("supply", "V"), rig.Channel("temperature1", "degC")
    assert Tick(motor(**HEAT), channels=channels).sample(extra=(200, reading)).fault == fault
    assert Tick(motor(**HEAT), channels=channels[:1]).sample(extra=(200,)).fault is None


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_nothing_non_finite_gets_through(bad):
    for reading in ("q", "v", "effort"):
        tick = Tick(two_motors(), measures_effort=True).sample(**{reading: (0, bad)})
        assert tick.fault == "non-finite"
    tick = Tick(two_motors()).sample().request(0.5, bad)
    assert (tick.fault, tick.commands) == ("non-finite", [0, 0])


def test_a_finite_request_that_overflows_as_a_command_is_not_sent():
    bench = rotor({"joint.1.motor": {"mode": "current", "torque_constant": 0.1}})
    tick = Tick(bench).sample().request(1e308)
    assert (tick.fault, tick.commands) == ("non-finite", [0])


def test_a_law_that_cannot_go_on_cuts_the_motors():
    tick = Tick(rotor()).sample()
    tick.s.interface.latch.trip = Trip.CONTROLLER_ERROR
    assert (tick.request(0.1).fault, tick.commands) == ("controller-error", [0])


@WAYS
def test_a_collision_trips_from_both_sides(way):
    for torque, fault in ((0.49, None), (0.51, "collision")):
        tick = Tick(rotor({"safety.collision": 0.5}))
        tick.s.estimate.external[0] = way * torque
        check_sample(tick.s)
        assert tick.fault == fault


@pytest.mark.parametrize(
    ("limit", "force", "silence", "fault"),
    [
        (5, (3, -3.99), 0.49, None),
        (5, (3, -4.01), 0, "sensor"),
        (math.inf, (0, math.inf), 0, "sensor"),
        (5, (0, 0), 0.51, "sensor-lost"),
    ],
)
def test_a_sensor_trips_on_its_size_and_on_silence(limit, force, silence, fault):
    s = (tick := Tick(rotor())).s
    s.sensors.count, s.sensors.value[:2], s.time.t = 1, force, silence
    s.sensors.channel[0].set(axes=2, limit=limit, timeout=0.5, heard=0.0)
    check_sample(s)
    assert tick.fault == fault


def test_the_first_fault_stays():
    tick = Tick(rotor({"joint.1.limits.speed": 1})).sample(v=2).request(math.nan)
    assert tick.sample().request(0.1).fault == "speed"
    assert tick.commands == [0]


def test_an_unhomed_joint_has_no_travel():
    tick = Tick(rotor({"joint.1.limits.position": [-1, 1]}), homed=False)
    assert tick.sample(q=3, v=5).request(0.1).fault is None
    assert tick.command.tau_sent[0] == 0.1


@WAYS
def test_braking_begins_only_where_it_must(way):
    # 60 % of 0.1 N m on 0.001 kg m² stops 20 rad/s in 3.3 rad.
    bench = rotor({"joint.1.motor.max_torque": 0.1, "joint.1.limits.position": [-50, 50]})
    far = Tick(bench).sample(q=way * 44, v=way * 20).request(way * 0.05)
    assert far.sent() == (way * 0.05, Limit.NONE)
    assert far.interval() == (-0.1, 0.1)
    near = Tick(bench).sample(q=way * 47, v=way * 20).request(way * 0.05)
    assert near.sent() == (-way * 0.1, Limit.TRAVEL)
    leaving = Tick(bench).sample(q=way * 49.9, v=-way * 20).request(-way * 0.05)
    assert leaving.sent() == (-way * 0.05, Limit.NONE)
    flat_out = Tick(bench).sample().request(way * 9)
    assert flat_out.command.limit[0] == Limit.TORQUE


def test_braking_allows_for_what_the_gears_lose():
    def most(efficiency):
        keys = {"joint.1.motor.max_torque": 1, "joint.1.motor.gear_efficiency": efficiency}
        bench = rotor(keys | {"joint.1.limits.position": [-1, 1]})
        return Tick(bench).sample(q=0.99).request(1).command.tau_sent[0]

    assert 0 < most(1) < 0.1 and most(0.5) == pytest.approx(2 * most(1))


def test_a_joint_with_no_travel_limit_is_not_braked_and_divides_by_nothing():
    tick = Tick(rotor()).sample(v=5)
    with np.errstate(all="raise"):
        brake(tick.s, 0, 9.0)
    assert tick.limits.high_cause[0] == Limit.VOLTAGE


def test_the_braking_counted_on_is_what_gravity_leaves():
    def braking(bench):
        plan_braking(describe(bench), ends := [Braking(1), Braking(1)])
        return tuple(end.least[0] for end in ends)

    def hardest(strength, travel):
        changes = {"joint.1.motor.max_torque": strength, "joint.1.limits.position": travel}
        return braking(point_pendulum(changes))

    assert hardest(20, [-1, 1]) == pytest.approx((12, 12))  # gravity helps
    assert hardest(20, [0, 2 * math.pi]) == pytest.approx((0.6 * (20 - 9.81),) * 2)
    assert hardest(5, [0, 2 * math.pi]) == (0, 0)  # a swing-up is left alone
    weak = point_pendulum({"joint.1.motor.max_torque": 5, "joint.1.limits.position": [0, 6.3]})
    assert Tick(weak).sample(q=6, v=9).request(1).commands == [1]
    for drive in (None, {"mode": "voltage", "max_voltage": 3}):
        bench = rotor({"joint.1.motor": drive, "joint.1.limits.position": [-1, 1]})
        assert braking(bench) == (0, 0)
    assert braking(rotor()) == (0, 0)


@WAYS
def test_a_request_that_the_gears_tame_enough_is_not_braked(way):
    keys = {"joint.1.motor.max_torque": 1, "joint.1.limits.position": [-1, 1]}
    at_the_joint = Tick(rotor(keys)).sample(q=way * 0.99).request(way).sent()[0]
    lossy = Tick(rotor(keys | {"joint.1.motor.gear_efficiency": 0.5})).sample(q=way * 0.99)
    assert lossy.request(1.5 * at_the_joint).sent() == (1.5 * at_the_joint, Limit.NONE)
    assert lossy.interval() == (-1, 1)


def test_gravitys_help_is_counted_on_only_well_before_the_limit():
    bench = point_pendulum({"joint.1.motor.max_torque": 40, "joint.1.limits.position": [-1, 1]})
    plan_braking(describe(bench), ends := [Braking(1), Braking(1)])
    for room, help_ in ((-0.5, 0), (0, 0), (0.25, 0), (0.75, 9.81 * math.sin(0.25))):
        assert _stoppable(ends[1], 0, room, 2)[0] == pytest.approx(0.6 * (40 + help_))
    assert _stoppable(ends[1], 0, 3, 2)[0] == _stoppable(ends[1], 0, 2, 2)[0]


def test_an_elastic_joint_is_braked_for_its_rotors_speed_too():
    keys = {"joint.1.motor.gear_stiffness": 50, "joint.1.motor.rotor_inertia": 1e-3}
    keys["sensor"] = [
        {"name": "e", "kind": "encoder", "joint": 1, "on": "motor", "counts_per_rev": 4096}
    ]
    bench = rotor(keys | {"joint.1.motor.max_torque": 0.1, "joint.1.limits.position": [-50, 50]})
    for speed, most in ((0, 0.1), (40, -0.1)):  # together they need 6.7 rad to stop from 20 rad/s
        tick = Tick(bench, channels=[rig.Channel("e", "rad")]).sample(q=45, extra=[45])
        tick.s.estimate.rotor.v[0] = speed
        brake(tick.s, 0, 0.05)
        assert tick.interval()[1] == pytest.approx(most)


def test_a_load_motor_takes_nothing_from_the_joints_supply(monkeypatch):
    monkeypatch.setattr("rig._safety.limits.drives", lambda m: 2)  # as compiled code counts them
    motors = {"joint.1.motor": dict(DC_MOTOR), "supply.max_current": 0.75}  # 18 W, so 3 A
    bench = loaded_rotor(motors, motor=DC_MOTOR | {"mode": "current", "max_current": 8})
    s = Tick(bench, homed=False).drives
    s.estimate.winding[0].resistance = s.estimate.winding[1].resistance = 2
    s.command.tau_wanted[:] = 1, -0.7
    feasible(s.model, s.estimate, s.limits)
    limit(s)
    assert s.command.tau_sent == pytest.approx([0.3, -0.7])
    assert s.command.limit.tolist() == [Limit.SUPPLY, Limit.NONE]
