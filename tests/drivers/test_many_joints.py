"""Each driver takes as many joints as its device can, and refuses more by name."""

import copy
import struct

import numpy as np
import pytest

import rig
from drivers._sketch.wiring import wiring_of
from drivers._wire import messages as wire
from drivers._wire.framing import Deframer, frame
from sim._twin.native import NativeTwin
from sim._twin.serve import twin_for
from tests.support.native import LINK, MOTOR, connect, drive, fault_of, request
from tests.support.rigs import build, chain
from tests.support.runs import in_lockstep


def geared(n, changes=None):
    joint = {**LINK, "motor": MOTOR, "encoder": {"counts_per_rev": 4096}}
    return build("chain", [copy.deepcopy(joint) for _ in range(n)], changes)


def clamped(n, changes=None):
    posture = {"sim.held": list(range(1, n + 1)), "sim.position": np.linspace(-1, 1, n).tolist()}
    return geared(n, posture | {"sim.sensors": ["effort"]} | (changes or {}))


def test_eight_joints_with_every_sensor_move_as_in_simulation():
    changes = {f"joint.{j}.encoder.home": "index" for j in range(1, 9)}
    changes |= {"sim.sensors": ["effort", "temperature", "load"], "sim.position": 0.1}
    bench = chain(8, changes | {"controller": {"kind": "pid", "kp": 0.2, "kd": 0.002}})
    wired, direct = in_lockstep(bench, duration=0.1), rig.simulate(bench, duration=0.1)
    for j in range(1, 9):
        assert np.ptp(wired[f"q{j}"]) > 1e-4 and f"index{j}" in wired
        for name in (f"q{j}", f"tau{j}", f"temperature{j}"):
            assert wired[name] == pytest.approx(direct[name], abs=1e-9)


def test_extended_frames_are_as_the_manual_gives_them():
    twin = NativeTwin(clamped(3))
    driver = connect(twin)
    driver.arm(None)
    drive(driver, [6.0, -3.0, 12.0], 20)
    (configure,) = Deframer().feed(driver.link.sent(ord("G"))[-1])
    assert len(configure) == 13 + 3 * 26
    assert struct.unpack_from("<IH?BH", configure, 3) == (1_000_000, 50, False, 3, 0)
    (command,) = Deframer().feed(driver.link.sent(ord("C"))[-1])
    assert struct.unpack("<BH3h", command)[2:] == (16383, -8191, 32767)
    (state,) = Deframer().feed(twin.tick())
    status, *readings = struct.unpack("<BIBH3i3hHB", state)[3:-2]
    assert status == 0x0480  # armed, and joint 3 is held to its 9 V
    assert readings == pytest.approx([-652, 0, 652, 2500, -1250, 3750], abs=1)


def test_a_limit_and_a_fault_name_their_joint():
    driver = connect(NativeTwin(clamped(8, {"joint.7.limits": {"current": 2}})))
    driver.arm(None)
    sample = drive(driver, [0, 0, 0, 0, 0, 12, 1, -12], 10)[-1]
    assert np.flatnonzero(sample.limited).tolist() == [5, 7]
    fault = fault_of(driver, [0, 0, 0, 0, 0, 0, 8, 0])
    assert (fault.name, fault.joint) == ("current", 7) and not driver.link.twin.plant.enabled


@pytest.mark.parametrize(("joints", "options"), [(4, 0), (3, 0x4000)])
def test_a_device_refuses_joints_or_options_that_it_lacks(joints, options):
    twin = NativeTwin(geared(3))
    twin.receive(frame(request(wire.Kind.HELLO)))
    body = struct.pack("<IH?BH", 1_000_000, 50, False, joints, options) + bytes(26 * joints)
    (reply,) = Deframer().feed(twin.receive(frame(request(ord("G"), body))))
    assert reply[3] == 4


@pytest.mark.parametrize("has", [2, 3])
def test_a_device_with_too_few_joints_is_refused(has):
    with pytest.raises(rig.RigError, match=f"has 4 joints, but .*'twin'.* at most {has}"):
        connect(NativeTwin(geared(has)), geared(4))


def test_the_firmware_is_refused_for_three_joints():
    with pytest.raises(
        rig.RigError, match="has 3 joints, but our firmware on the mega serves at most 2"
    ):
        wiring_of(geared(3, {"driver.board": "mega", "driver.bridge": "pwm-dir"}))


@pytest.mark.parametrize(("kind", "mode"), [("roboclaw", "voltage"), ("odrive", "torque")])
def test_a_drive_with_two_channels_refuses_three_joints(kind, mode):
    modes = {f"joint.{j}.motor.mode": mode for j in (1, 2, 3)}
    with pytest.raises(rig.RigError, match=f"(?i)has 3 joints, but one {kind} serves at most 2"):
        twin_for(geared(3, {"driver.kind": kind, **modes}))


@pytest.mark.parametrize("kind", ["text", "moteus", "cubemars", "dynamixel"])
def test_eight_drives_each_get_their_own_torque_and_give_their_own_angle(kind):
    mode = "voltage" if kind in ("text", "dynamixel") else "torque"
    torque = np.linspace(-0.4, 0.3, 8)
    changes = {f"joint.{j}.motor.mode": mode for j in range(1, 9)}
    changes |= {"driver.kind": kind, "loop.rate": 100, "controller.value": torque.tolist()}
    twin = twin_for(bench := clamped(8, changes))
    run = in_lockstep(bench, duration=0.2, twin=twin)
    assert run.status == "completed", run.fault
    assert [run[f"q{j}"][-1] for j in range(1, 9)] == pytest.approx(bench.sim.position, abs=3e-3)
    assert twin.plant.physics.means.tau == pytest.approx(torque, abs=0.02)
