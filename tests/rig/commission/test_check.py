"""The link check, `rig check` and `rig ports`."""

import dataclasses
import json
import math
import re
import shutil
from types import SimpleNamespace

import pytest

from drivers._native import Native
from rig._commission.ready import make_ready
from rig._device import ports
from rig._errors import RigError
from rig._presets.project import preset_path
from rig._safety.stages import Stage
from rig.cli._ports import command
from sim._twin.usb import UsbBridge
from tests.support.checked import Checked
from tests.support.hardware import connect
from tests.support.launcher import launched
from tests.support.rigs import preset


def uno(twin):
    return UsbBridge(twin, "16u2")


def test_a_stock_uno_holds_250_hz_and_1_khz_is_refused_with_the_figure_and_the_cure():
    make_ready(connect(preset("pendulum", {"loop.rate": 250}), wrap=uno))
    connection = connect(preset("pendulum"), wrap=uno)
    with pytest.raises(RigError, match=r"loop\.rate: .*1000 Hz.*Lower loop\.rate") as refusal:
        make_ready(connection)
    # It sends each 4.1 ms, and sometimes sooner, when 97 bytes are waiting.
    assert 240 < int(re.search(r"(\d+) times a second", str(refusal.value))[1]) < 290
    assert not connection.plant.inputs.released


def test_replies_16_ms_late_are_refused_at_500_hz_and_the_timer_is_named():
    with pytest.raises(RigError, match=r"round trip takes 1[67]\.\d ms.*latency timer"):
        make_ready(connect(preset("pendulum", {"loop.rate": 500}), ["delay=16ms"]))
    connection = connect(preset("pendulum", {"loop.rate": 200}), ["delay=15ms"])
    make_ready(connection)
    assert connection.delay == pytest.approx(0.015)


def test_a_link_that_fails_while_it_is_checked_is_refused():
    silent = connect(preset("gearmotor"))
    silent.twin.inject("drop=1")
    with pytest.raises(RigError, match="link-lost"):
        make_ready(silent)
    pulled = connect(preset("gearmotor"))
    pulled.twin.plugged = False
    with pytest.raises(RigError, match="link-lost"):
        make_ready(pulled)
    assert pulled.state is Stage.FAULT
    with pytest.raises(RigError, match="latched"):
        make_ready(pulled)


@pytest.mark.parametrize("name", ["gearmotor", "two-link"])
def test_a_sound_rig_passes_with_small_moves(name):
    check = Checked(name)
    assert check.report.passed and not check.report.changes
    assert check.found["watchdog"].passed and check.found["joint 1 signs"].passed
    assert check.found["joint 1 counts"].passed is None
    assert 0.05 < check.furthest < 0.2


def test_it_finds_the_highest_rate_from_above_and_from_below():
    fast = Checked("pendulum", {"loop.rate": 1000}, wrap=uno)
    assert fast.found["link"].passed is False and fast.report.changes == {"loop.rate": 250}
    assert fast.found["joint 1 motor"].passed  # the rest is checked at the rate that holds
    assert Checked("pendulum", {"loop.rate": 100}, wrap=uno).report.highest_rate == 250


def test_it_starts_with_the_motors_constants_unknown():
    changes = {"joint.1.motor": {"mode": "voltage", "supply_voltage": 12, "gear_ratio": 50}}
    changes["sim.joint.1.motor"] = {"resistance": 2.4, "torque_constant": 0.011, "sign": -1}
    assert Checked("gearmotor", changes).report.changes == {"joint.1.motor.sign": -1}


def watching(question, plant):
    """Someone who cannot turn the joint by hand, but saw which way it went."""
    return (
        plant.model.joint[0].motor_sign > 0 if "first move" in question else "Go ahead" in question
    )


def turning(question, plant):
    if "Now move" in question:
        plant.world.q[0] += math.pi / 2
        plant.world.body[0].shaft_q += math.pi / 2
    return True


@pytest.mark.parametrize("hands", [watching, turning])
@pytest.mark.parametrize("parts", [["motor"], ["encoder"], ["motor", "encoder"], []])
def test_with_a_person_it_tells_which_wire_is_reversed(parts, hands):
    faults = [f"reverse-{part}" for part in parts]
    report = Checked("gearmotor", {"mechanism.gravity": 0}, faults, hands=hands).report
    assert report.changes == {f"joint.1.{part}.sign": -1 for part in parts}
    assert report.passed == (not parts)


def test_lines_taken_for_edges_are_found_by_hand():
    def quartered(self):
        return [sample._replace(q=[4 * sample.q[0]]) for sample in Native.read(self)]

    report = Checked("gearmotor", {"mechanism.gravity": 0}, hands=turning, read=quartered).report
    assert report.changes == {"joint.1.encoder.counts_per_rev": 256}


@pytest.mark.parametrize(("scale", "passed"), [(1, True), (50 / 22.5, False)])
def test_a_speed_that_disagrees_with_the_positions_is_reported(scale, passed):
    def read(self):
        return [sample._replace(v=[scale * sample.v[0]]) for sample in Native.read(self)]

    exact = {"joint.1.encoder.counts_per_rev": None}
    finding = Checked("pendulum", exact, read=read).found["joint 1 speed"]
    assert finding.passed is passed
    assert float(re.search(r"([\d.]+) times", finding.detail)[1]) == pytest.approx(scale, rel=0.03)


@pytest.mark.parametrize(("real", "words"), [(5, "did not trip"), (0.05, "commands were arriving")])
def test_a_watchdog_that_fails_is_caught_before_any_move(real, words):
    def connect(self):
        self.bench = self.bench.replace({"driver.watchdog": real})
        return dataclasses.replace(Native.connect(self), watchdog=0.05)

    lazy = {} if real == 5 else {"write": lambda self, effort: None}
    check = Checked("gearmotor", connect=connect, **lazy)
    assert check.found["watchdog"].passed is False and words in check.found["watchdog"].detail
    assert check.furthest == 0


def test_a_dead_encoder_a_one_way_bridge_and_a_lost_link_fail():
    def one_way(self, effort):
        Native.write(self, [abs(effort[0])])

    assert (
        "did not move"
        in Checked("gearmotor", faults=["stall-encoder"]).found["joint 1 motor"].detail
    )
    assert "same way" in Checked("pendulum", write=one_way).found["joint 1 motor"].detail
    assert "link-lost" in Checked("gearmotor", faults=["unplug@0.05"]).found["device"].detail
    assert list(Checked("two-link", faults=["jump-encoder@1"]).found)[-1] == "joint 1 motor"


def test_nothing_moves_if_the_answer_is_no():
    with pytest.raises(RigError, match="Nothing has moved"):
        Checked("gearmotor", hands=lambda *_: False)


def test_rig_check_writes_its_correction_and_keeps_the_comments(tmp_path):
    path = shutil.copy(preset_path("gearmotor"), tmp_path / "rig.toml")
    before, easy = path.read_text(), (path, "--set=driver.watchdog=1", "--set=loop.rate=50")
    with launched("twin", *easy, "--fault", "reverse-motor", cwd=tmp_path) as twin:
        flags = ("--port", twin.first_line(), "--yes", "--write", "--json")
        with launched("check", *easy, *flags, cwd=tmp_path) as check:
            status, out, _ = check.finish()
    result = json.loads(out)
    assert (status, result["passed"], result["written"]) == (1, False, True)
    assert result["changes"] == {"joint.1.motor.sign": -1}
    assert path.read_text().replace("sign = -1\n", "") == before
    assert json.loads(path.with_name("rig.toml.checked").read_text())["passed"] is False


def test_ports_puts_likely_boards_first_and_hides_built_in_ones(monkeypatch, capsys):
    class Port(SimpleNamespace):
        def __lt__(self, other):
            return self.device < other.device

    listed = [
        Port(device="COM1", description="Communications Port", vid=None, pid=None),
        Port(device="COM3", description="A modem", vid=0x1234, pid=1),
        Port(device="COM7", description="USB Serial Device", vid=0x2341, pid=0x0043),
    ]
    monkeypatch.setattr(ports, "comports", lambda: listed)
    assert [info.port for info in ports.list_ports()] == ["COM7", "COM3"]
    assert "Uno" in ports.list_ports()[0].likely
    assert len(ports.list_ports(everything=True)) == 3
    command(everything=True, as_json=True)
    assert json.loads(capsys.readouterr().out)["ports"][0]["port"] == "COM7"
