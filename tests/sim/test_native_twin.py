"""What is particular to the twin, and the driver's refusals."""

import math

import pytest

from drivers._wire import messages as wire
from rig._errors import RigError
from rig._safety.faults import Fault
from sim._plant.plant import Plant
from sim._twin.native import NativeTwin
from tests.support.native import attach, connect, drive, extra, make_bench


def test_with_float_frames_the_link_changes_nothing():
    bench = make_bench(counts=None, changes={"sim.position": [0.5, -0.3], "sim.velocity": [1, 0]})
    driver, plant = connect(NativeTwin(bench)), Plant(bench)
    drive(driver, [0.0, 0.0], 7)
    driver.arm(None)
    plant.enable()
    for _ in range(200):
        (sample,), truth = driver.read(), plant.sense()
        assert (list(sample.q), list(sample.v)) == (truth.q, truth.v)
        effort = [max(-9, min(9, -40 * q)) for q in sample.q]
        driver.write(effort)
        plant.command(effort)
        plant.advance(bench.loop.period)


def test_float_frames_carry_the_extra_channels_of_the_plant():
    changes = {"sim.sensors": ["supply", "load"], "sim.held": [1]}
    driver = connect(NativeTwin(make_bench("pendulum", changes=changes)))
    names = [(channel.name, channel.unit) for channel in driver.device.channels]
    assert names == [("link_delay", "s"), ("supply", "V"), ("load1", "N m")]
    driver.arm(None)
    assert drive(driver, [2.4], 20)[-1].extra[1:] == pytest.approx([12, 0.4])


def test_integer_frames_carry_the_supply_and_signed_currents():
    changes = {"sim.sensors": ["supply", "effort"], "sim.held": [1]}
    driver = connect(NativeTwin(make_bench("pendulum", changes=changes)))
    driver.arm(None)
    sample = drive(driver, [-0.024], 20)[-1]
    assert not driver.device.measures_velocity
    assert (extra(driver, sample, "supply"), *sample.effort) == pytest.approx((12, -0.01))


def test_a_nan_for_one_joint_stops_both():
    twin = NativeTwin(make_bench(counts=None))
    driver = connect(twin)
    driver.arm(None)
    with pytest.raises(Fault, match=r"non-finite.*joint 2"):
        drive(driver, [1.0, math.nan], 3)
    assert not twin.plant.enabled


def test_ticks_and_counts_are_unwrapped():
    bench = make_bench("pendulum", changes={"mechanism.gravity": 0})
    twin = NativeTwin(bench)
    twin._tick = wire.TICKS - 40
    twin._sensors._origin[0] = -(wire.COUNTS // 2 - 20) * bench.resolution(0)
    driver = connect(twin)
    drive(driver, [0.0], 1)
    driver.arm(None)
    samples = drive(driver, [9.0], 100)
    assert samples[-1].t - samples[0].t == pytest.approx(0.099, abs=1e-6)
    assert samples[-1].q[0] - samples[0].q[0] == pytest.approx(twin.plant.sense().q[0], abs=1e-5)


def test_a_restart_loses_the_zero_of_an_encoder_that_needs_homing():
    twin = NativeTwin(make_bench(changes={"sim.position": [1, 1], "joint.1.encoder.home": "hang"}))
    twin.reboot()
    assert drive(connect(twin), [0, 0], 1)[0].q == pytest.approx([0, 1], abs=2e-3)


@pytest.mark.parametrize(("noise", "words"), [(b"", "sent nothing"), (b"?", "not in our protocol")])
def test_a_silent_or_foreign_device_is_refused(noise, words):
    driver = attach(NativeTwin(make_bench(changes={"loop.rate": 50})))
    driver.link.up = lambda data: noise
    with pytest.raises(RigError, match=f"{words}.*baud"):
        driver.connect()
    driver.stop()


def test_another_version_of_the_protocol_is_refused():
    twin = NativeTwin(make_bench())
    driver = attach(twin)
    answers = twin.receive
    with pytest.MonkeyPatch.context() as patch, pytest.raises(RigError, match="protocol 9"):

        def as_version_9(data):
            with patch.context() as inner:
                inner.setattr(wire, "VERSION", 9)
                return answers(data)

        patch.setattr(twin, "receive", as_version_9)
        driver.connect()


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"joint.1.encoder.counts_per_rev": None}, "joint.1.encoder.counts_per_rev"),
        ({"joint.2.motor.supply_voltage": None, "joint.2.motor.max_voltage": None}, "supply_volt"),
        ({"loop.rate": 20}, "driver.watchdog"),
    ],
)
def test_a_rig_that_does_not_suit_the_device_is_refused(changes, key):
    with pytest.raises(RigError, match=key):
        connect(NativeTwin(make_bench()), make_bench(changes=changes))
