"""`rig check --accept`, on benches whose stops work and on ones that only say so."""

import json
import zipfile

import pytest

from drivers._native import Native
from drivers._wire.framing import Deframer
from drivers._wire.messages import Kind
from rig._commission.check import Check
from rig._commission.dialogue import Dialogue
from rig._commission.evidence import Traffic, write_evidence
from rig._commission.link import reconnecting
from rig._presets.project import preset_path
from rig._safety.faults import Fault
from sim._twin.lockstep import LockStep
from sim._twin.serve import twin_for
from tests.support.checked import Checked
from tests.support.launcher import launched
from tests.support.rigs import preset

SLOW = {"loop.rate": 50, "driver.watchdog": 0.1}


def verdicts(check, *names):
    return [check.found[name].passed for name in names]


@pytest.mark.parametrize("name", ["gearmotor", "furuta"])
def test_a_sound_bench_is_accepted(name):
    check = Checked(name, SLOW, accept=True)
    assert verdicts(check, "rate", "joint 1 stop", "joint 1 watchdog") == [True] * 3
    assert check.found["e-stop"].passed is None and check.furthest < 0.45


def test_a_load_motors_stop_is_not_taken_as_proven():
    check = Checked("dynamometer", accept=True)
    assert verdicts(check, "rate", "load motor stop") == [True, None]


def driving_on(after_trip):
    """A board that reports its motor off after a stop, or after a trip, and goes on driving it."""

    def wrap(twin):
        disarm, trip, tripping = twin._disarm, twin._trip, []

        def says_so():
            if any(twin._effort) and bool(tripping) == after_trip:
                twin._armed, twin._token = False, None
            else:
                disarm()

        twin._disarm = says_so
        twin._trip = lambda *why: (tripping.append(why), trip(*why), tripping.clear())
        return twin

    return wrap


def test_a_stop_that_leaves_the_motor_on_fails():
    check = Checked("pendulum", SLOW, wrap=driving_on(after_trip=False), accept=True)
    assert "STOP DOES NOT" in check.found["joint 1 stop"].detail and not check.report.passed
    assert "joint 1 watchdog" not in check.found and check.furthest < 0.6


def test_a_watchdog_that_reports_a_trip_and_leaves_the_motor_on_fails():
    check = Checked("gearmotor", SLOW, wrap=driving_on(after_trip=True), accept=True)
    assert verdicts(check, "watchdog", "joint 1 stop", "joint 1 watchdog") == [True, True, False]


def pressing(press):
    def hands(question, plant):
        if "emergency stop" in question:
            press(plant)
        return "will you move" not in question

    return hands


@pytest.mark.parametrize(
    ("press", "passed", "words"),
    [
        (lambda plant: plant.set_supply(1e-6), True, "cut the motors' power"),
        (lambda plant: None, False, "STILL MOVED"),
    ],
)
def test_an_e_stop_in_the_supply(press, passed, words):
    finding = Checked("pendulum", SLOW, hands=pressing(press), accept=True).found["e-stop"]
    assert finding.passed is passed and words in finding.detail


@pytest.mark.parametrize("latches", [True, False])
def test_an_e_stop_that_the_device_reports_must_also_refuse_arming(latches):
    pressed = []

    def read(self):
        if pressed and self._armed:
            pressed[:] = pressed * latches
            raise Fault("e-stop")
        return Native.read(self)

    check = Checked("pendulum", SLOW, hands=pressing(pressed.append), accept=True, read=read)
    assert check.found["e-stop"].passed is latches


def test_a_loop_that_misses_ticks_once_armed_fails_the_rate():
    def write(self, effort):
        Native.write(self, effort)
        if self._tick % 4 == 0:
            self.clock.sleep_until(self.clock.now() + 0.042)

    finding = Checked("gearmotor", SLOW, accept=True, write=write).found["rate"]
    assert finding.passed is False and "ticks were missed" in finding.detail


def test_nothing_more_is_tried_on_a_rig_that_fails_the_ordinary_check():
    check = Checked("gearmotor", SLOW, ["reverse-motor"], accept=True)
    assert list(check.found)[-1] == "acceptance" and "rate" not in check.found


def test_the_file_holds_every_byte_that_the_device_was_sent(tmp_path):
    bench = preset("pendulum", SLOW)
    twin, heard = twin_for(bench), bytearray()
    receive, link = twin.receive, LockStep(twin)
    twin.receive = lambda data: heard.extend(data) or receive(data)
    traffic = Traffic(link)
    with reconnecting(bench, None, link, link, traffic) as connect:
        report = Check(connect, Dialogue(print, print, True), False).run(bench, accept=True)
    write_evidence(tmp_path / "a.zip", bench, report.as_data(), traffic)
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        rows = [line.split() for line in archive.read("link.txt").decode().splitlines()[1:]]
        results = json.loads(archive.read("results.json"))
        assert archive.read("rig.toml") == preset_path("pendulum").read_bytes()
    sent, got = (bytes.fromhex("".join(r[2] for r in rows if r[1] == way)) for way in "><")
    assert sent == heard and Kind.STATE in {message[0] for message in Deframer().feed(got)}
    assert float(rows[-1][0]) == pytest.approx(link.now(), abs=0.1)
    assert results["passed"] and results["timing"]["ticks"] == pytest.approx(250, abs=3)
    assert {"torquebench", "python", "system", "pyserial"} <= set(results["versions"])


def test_the_file_is_written_when_no_device_answers_and_is_never_overwritten(tmp_path):
    flags = (preset_path("pendulum"), "--port", tmp_path / "none", "--accept", "--out", "a.zip")
    for words in ("does not exist", "already exists"):
        with launched("check", *flags, "--set=joint.1.mass=120", cwd=tmp_path) as check:
            status, _, err = check.finish()
        assert status == 2 and words in err and '"120 g"' in err
    results = json.loads(zipfile.Path(tmp_path / "a.zip", "results.json").read_text())
    assert not results["passed"] and "does not exist" in results["error"]
