"""The text driver against what people's own sketches print, and when they print it."""

import contextlib
import math
import re
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rig
from drivers._lines import proposal
from drivers._lines.line import readings
from rig._presets.project import preset_path
from rig.cli._check import command as check
from sim._twin.ports import open_port
from sim._twin.twin import Twin
from tests.support.drives import armed, bench_for, connected
from tests.support.native import Tap, drive

COUNT = math.tau / 4096
LAB = {
    "loop.rate": 100,
    "driver.watchdog": 0.2,
    "driver.fields": ["q1"],
    "driver.command": "M{command1:d}",
    "safety.without_watchdog": True,
}
TIMED = {"driver.fields": ["t", "q1"], "driver.scales": {"t": "1 ms"}}


class Sketch(Twin):
    """Prints `line(ms)` every so many ms, and answers each line that it is sent with `reply`."""

    period = 0.001

    def __init__(self, line, every=10, reply=lambda text: ""):
        self.line, self.every, self.reply = line, every, reply
        self.ms, self.heard = 0, []

    def tick(self):
        self.ms += 1
        return b"" if self.ms % self.every else self.line(self.ms).encode()

    def receive(self, data):
        self.heard += (lines := data.decode().splitlines())
        return "".join(map(self.reply, lines)).encode()


def opened(sketch, changes=None):
    return connected(bench_for("text", changes=LAB | (changes or {})), sketch).driver


def counts(driver, ticks=20):
    return {round(sample.q[0] / COUNT) for sample in drive(driver, [0], ticks)}


@pytest.mark.parametrize(
    "form",
    [
        "Shaft count: -652\tSpeed: 3",
        "pos -652 rpm 3",
        "<-652,3>",
        "[-652, 3]",
        "-652 | 3",
        "-652:3",
        "Pos: -652 ticks, Speed: 3 rpm",
        "Pos(counts):-652,Vel(rpm):3",
        "ENC,-652,3",
        '{"pos": -652, "vel": 3}',
        "enc1=-652 enc2=3",
        "enc1 -652 enc2 3",
        "Encoder 1: -652  Encoder 2: 3",
        "P-652V3",
        ">angle:-652 >acc:3 rad/s^2",
        "Winkel -652° Strom 3 µA",
    ],
)
def test_a_line_is_read_whatever_stands_between_its_numbers(form):
    driver = opened(Sketch(lambda _: form + "\r\n"), {"driver.fields": ["q1", "other"]})
    sample = drive(driver, [0], 1)[-1]
    assert (sample.q[0] / COUNT, sample.extra[1]) == pytest.approx((-652, 3))


def test_the_sign_and_the_words_that_are_values_may_change():
    def line(ms):
        mode, way = "ab"[ms % 20 // 10], "CW" if ms % 40 else "CCW"
        return f"Mode: {mode} | P{652 if ms % 30 else -652},{way}\n"

    driver = opened(Sketch(line))
    samples = drive(driver, [0], 12)
    assert np.diff([s.t for s in samples]) == pytest.approx(0.01)
    assert counts(driver) == {652, -652}


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.integers(-(2**31), 2**31), min_size=1, max_size=5), st.data())
def test_numbers_come_out_whole(numbers, data):
    gaps = st.sampled_from([",", ", ", " ", "\t", ";", " | ", " x=", " Speed: ", " mA, pos "])
    line = "".join(f"{data.draw(gaps)}{number}" for number in numbers)
    assert [int(text) for text in next(readings(line.encode()))[1]] == numbers


@pytest.mark.parametrize(
    "form",
    [
        "Position: 652\nPWM: 80\n",
        "PWM: 80\nPosition: 652\n",
        "Target position: 80\nCurrent position: 652\n",
        "80 rpm\n652 ticks\n",
        "ENC,652\nCUR,80\n",
        "652\nduty 80\n",
    ],
)
def test_a_line_with_another_label_is_never_the_position(form):
    assert counts(opened(Sketch(lambda _: form))) == {652}


def test_nor_is_one_that_is_first_printed_in_the_run():
    sketch = Sketch(lambda _: "652\n", reply=lambda text: "" if text == "M0" else "got 80\n")
    driver = opened(sketch)
    driver.arm(None)
    assert {round(s.q[0] / COUNT) for s in drive(driver, [3], 20)} == {652}


def test_an_echo_of_the_command_is_passed_over_or_refused():
    assert counts(opened(Sketch(lambda _: "652\n", reply="got {}\n".format))) == {652}
    with pytest.raises(rig.RigError, match="by turns"):
        opened(Sketch(lambda _: "652\n", reply=lambda text: text[1:] + "\n"))


def test_the_commoner_of_two_unknown_labels_is_not_taken_for_the_position():
    with pytest.raises(rig.RigError, match=r"driver\.labels"):
        opened(Sketch(lambda ms: "A: 652\n" * (ms % 100 == 0) + "B: 80\n"))


def test_start_up_messages_are_not_taken_for_the_state():
    def line(ms):
        return "A 652\n" if ms > 5000 else f"Calibrating {ms // 700}\n" * (ms % 700 == 0)

    assert counts(opened(Sketch(line))) == {652}


@pytest.mark.parametrize(
    ("form", "fields", "words"),
    [
        ("Left: 652\nRight: 80\n", ["q1"], r"driver\.labels: .*both '\w+: \d+' and"),
        ("PWM: 80\n", ["q1"], "labelled 'pwm'"),
        ("Current: 80 Angle: 652\n", ["q1", "_"], "labelled 'current'"),
        ("Gain: 80 Angle: 652\n", ["q1", "_"], "labelled 'gain'"),
        ("652\n80\n", ["q1"], "two different numbers by turns"),
    ],
)
def test_what_is_ambiguous_is_refused(form, fields, words):
    with pytest.raises(rig.RigError, match=words):
        opened(Sketch(lambda _: form), {"driver.fields": fields})


@pytest.mark.parametrize(
    ("form", "labels"),
    [
        ("Left: 652\nRight: 80\n", {"q1": "left", "other": "RIGHT:"}),
        ("Right: 80, Far left: 7, Left: 652\n", {"q1": "Left", "other": "Right"}),
        ("B,1,2\nA,652,80\n", {"q1": "A"}),
        ("x 1 2\n652,80\n", {"q1": ""}),
        ("PWM 652 80\n", {"q1": "pwm"}),
    ],
)
def test_labels_say_which_number_is_which(form, labels):
    changes = {"driver.fields": ["q1", "other"], "driver.labels": labels}
    sample = drive(opened(Sketch(lambda _: form), changes), [0], 3)[-1]
    assert (sample.q[0] / COUNT, sample.extra[1]) == pytest.approx((652, 80))


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        ({"q2": "a"}, "not in driver.fields"),
        ({"q1": "Angle"}, "not all found.*'Left: 652'"),
    ],
)
def test_labels_that_do_not_fit_are_refused(labels, words):
    with pytest.raises(rig.RigError, match=rf"driver\.labels.*{words}"):
        opened(Sketch(lambda _: "Left: 652\n"), {"driver.labels": labels})


@pytest.mark.parametrize("poll", [None, "?"])
@pytest.mark.parametrize(
    ("per_ms", "declared", "right"),
    [(1, "1 us", "1 ms"), (1000, "1 ms", "1 us"), (1, "1 s", "1 ms"), (64, "1 ms", "1.56e-05 s")],
)
def test_a_wrong_unit_of_time_is_refused_with_the_right_one(per_ms, declared, right, poll):
    def line(ms):
        return f"{ms * per_ms},0\n"

    sketch = Sketch(line) if poll is None else Sketch(lambda _: "")
    sketch.reply = lambda text: line(sketch.ms) * (text == poll)
    with pytest.raises(rig.RigError, match=rf'driver\.scales: .*t = "{right}"'):
        opened(sketch, TIMED | {"driver.scales": {"t": declared}, "driver.poll": poll})
    assert set(sketch.heard) <= {"M0", "?"}


def test_a_time_that_stands_still_is_refused():
    with pytest.raises(rig.RigError, match="does not advance"):
        opened(Sketch(lambda ms: f"652,{ms}\n"), TIMED)


@pytest.mark.parametrize("speed", [0.99, 1.01])
def test_a_resonators_error_and_usb_batches_are_no_fault(speed):
    def line(ms):
        return "".join(f"{k * speed:.0f},0\n" for k in range(ms - 15, ms + 1) if k % 10 == 0)

    driver = opened(Sketch(line, every=16), TIMED)
    driver.arm(None)
    times = [sample.t for sample in drive(driver, [0], 3000)]
    assert np.diff(times) == pytest.approx(0.01, abs=0.0011)


@pytest.mark.parametrize("speed", [0.001, 0.5, 2])
def test_a_clock_that_changes_its_pace_ends_the_run(speed):
    sketch = Sketch(lambda ms: f"{ms},0\n")
    driver = opened(sketch, TIMED)
    driver.arm(None)
    drive(driver, [3], 5)
    start = sketch.ms
    sketch.line = lambda ms: f"{start + (ms - start) * speed:.3f},0\n"
    with pytest.raises(rig.Fault, match="clock"):
        drive(driver, [3], 100)
    assert sketch.ms - start < 400 and sketch.heard[-1] == "M0"


def test_a_short_time_counter_may_wrap_many_times_between_runs():
    driver = opened(Sketch(lambda ms: f"{ms % 1024},0\n"), TIMED | {"driver.wraps": {"t": 1024}})
    first = drive(driver, [0], 1)[-1]
    driver.clock.sleep_until(driver.clock.now() + 3.5)
    assert drive(driver, [0], 1)[-1].t - first.t == pytest.approx(3.5, abs=0.02)


def backlog(size, timed):
    """Old lines at 652, which drain at three times the rate of the new ones, at 0."""
    queue = [f"{10 * k}," * timed + "652\n" for k in range(size)]

    def line(ms):
        queue.append(f"{10 * size + ms}," * timed + "0\n")
        return "".join(queue.pop(0) for _ in queue[:3])

    return line


@pytest.mark.parametrize("timed", [False, True])
def test_a_backlog_is_waited_out_or_refused(timed):
    changes = TIMED if timed else {}
    assert counts(opened(Sketch(backlog(400, timed)), changes)) == {0}
    with pytest.raises(rig.RigError, match="backlog"):
        opened(Sketch(backlog(4000, timed)), changes)


def test_a_backlog_that_starts_in_the_run_ends_it():
    sketch = Sketch(lambda _: "0\n")
    driver = opened(sketch)
    driver.arm(None)
    sketch.line = backlog(4000, False)
    with pytest.raises(rig.Fault, match=r"(?s)clock.*300 lines"):
        drive(driver, [3], 50)


def test_the_burst_after_a_pause_is_no_backlog():
    sketch = Sketch(lambda _: "0\n")
    driver = opened(sketch)
    driver.arm(None)
    start = sketch.ms
    sketch.line = lambda ms: "0\n" * (0 if ms - start < 150 else 8 if ms - start < 170 else 1)
    assert len(drive(driver, [0], 10)) == 10 and counts(driver, 50) == {0}


@pytest.mark.parametrize(("every", "tick"), [(1, 10), (3, 9), (4, 8), (7, 7)])
@pytest.mark.parametrize("timed", [False, True])
def test_a_fast_sketch_gives_its_newest_state_at_each_tick(every, tick, timed):
    sketch = Sketch(lambda ms: f"{ms}," * timed + f"{ms}\n", every)
    driver = opened(sketch, TIMED if timed else {"driver.print_rate": 1000 / every})
    samples = drive(driver, [0], 50)
    assert np.diff([sample.t for sample in samples]) == pytest.approx(tick / 1000)
    assert samples[-1].q[0] / COUNT == pytest.approx(sketch.ms)


@pytest.mark.parametrize(
    ("reading", "limits", "home", "sign", "degrees"),
    [
        (359.5, "none", 0, 1, -0.5),
        (0.5, "none", 0, 1, 0.5),
        (359.5, "none", 0, -1, 0.5),
        (200, {"position": ["-10 deg", "270 deg"]}, 0, 1, 200),
        (355, {"position": ["-10 deg", "270 deg"]}, 0, 1, -5),
        (190, "none", "-180 deg", 1, 10),
        (10, "none", "-350 deg", 1, 20),
    ],
)
def test_a_one_turn_sensor_starts_on_the_right_turn(reading, limits, home, sign, degrees):
    changes = {"driver.scales": {"q1": "1 deg"}, "driver.wraps": {"q1": 360}}
    changes["joint.1.encoder"] = {"home": "absolute", "home_position": home, "sign": sign}
    driver = opened(Sketch(lambda _: f"{reading}\n"), changes | {"joint.1.limits": limits})
    angle = driver.bench.joint[0].encoder.home_position + sign * drive(driver, [0], 1)[0].q[0]
    assert math.degrees(angle) == pytest.approx(degrees)


def test_a_reading_just_short_of_a_turn_needs_wraps():
    with pytest.raises(rig.RigError, match=r"driver\.wraps: .*wraps = \{ q1 = 4096 \}"):
        opened(Sketch(lambda _: "4090\n"), {"joint.1.encoder.home": "absolute"})


@pytest.mark.parametrize(
    ("command", "sent"),
    [
        ("{direction1:F/B}{command1:d}", ["F120", "B120", "F0"]),
        ("<{command1:d},{direction1:1/0}>", ["<120,1>", "<120,0>", "<0,1>"]),
    ],
)
def test_a_direction_letter_takes_the_place_of_the_sign(command, sent):
    sketch = Sketch(lambda _: "0\n")
    keys = {"driver.command": command, "driver.scales": {"command1": "0.05 V"}}
    driver = opened(sketch, keys)
    driver.arm(None)
    for volts in (6, -6, 0):
        drive(driver, [volts], 1)
    assert sketch.heard[-3:] == sent
    driver, twin = armed(bench_for("text", changes=keys | {"sim.held": [1]}))
    for volts in (6, -6):
        drive(driver, [volts], 5)
        assert twin.plant.world.body[0].command == pytest.approx(volts)


@pytest.mark.parametrize(
    "command", ["{direction1}{command1}", "{direction1:F/F}{command1}", "{command1:F/B}"]
)
def test_a_direction_needs_its_two_letters(command):
    with pytest.raises(rig.RigError, match=r"driver\.command: .*\{direction1:F/B\}"):
        opened(Sketch(lambda _: "0\n"), {"driver.command": command})


def test_a_sketch_that_must_be_asked_is_left_alone_while_its_bootloader_runs():
    sketch, first = Sketch(lambda _: ""), []
    sketch.reply = lambda text: first.append(sketch.ms) or "0\n" * (text == "?")
    opened(sketch, {"driver.poll": "?"})
    assert first[0] >= 1500


@pytest.mark.parametrize(
    ("state", "echo"), [("Monitor | all: ", ""), ("MMG", "M"), ("", "")], ids=["@2", "@3", "@1"]
)
def test_the_recipe_for_simplefoc(state, echo):
    page = (Path(__file__).parents[2] / "docs/drives/text.md").read_text(encoding="utf-8")
    table = tomllib.loads(re.search(r"## SimpleFOC.*?```toml\n(.*?)```", page, re.S)[1])
    target = [0.0]

    def commander(text):
        if sketch.ms < 6000:  # it aligns its sensor first
            return ""
        if text == "MMG7":
            return f"{state}{target[0]:.3f};0.600;0.000;0.250;0.010;-2.000;3.142\r\n"
        if re.match(r"M[-\d]", text):
            target[0] = float(text[1:])
            return f"{echo}{target[0]:.3f}\r\n"
        return {"MC0": "Motion:torque", "MT2": "Torque: foc curr"}.get(text, "Status: 1") + "\r\n"

    sketch = Sketch(lambda _: "", reply=commander)
    rig_file = {"joint.1.motor.mode": "current", "joint.1.encoder": {"home": "hang"}, **table}
    rig_file |= {"loop.rate": 100, "safety.without_watchdog": True}
    driver = connected(bench_for("text", changes=rig_file), sketch).driver
    driver.arm(None)
    for amperes in (-0.25, 0.25):
        sample = drive(driver, [amperes], 3)[-1]
        assert (*sample.q, *sample.v, *sample.effort, *target) == (3.142, -2, 0.25, amperes)
    assert "M0.000 MC0 MT2 ME1" in " ".join(sketch.heard)
    driver.stop()
    assert sketch.heard[-2:] == ["M0.000", "ME0"]


@pytest.mark.parametrize(
    ("line", "every", "angle", "keys"),
    [
        ("{0},652,0\n".format, 10, 652 * COUNT, {"fields": ["t", "q1", "_"]}),
        ("PWM: 0 Angle: 90.00 deg Time: {0}000\n".format, 4, math.pi / 2, {}),
        ("Speed: 3 rpm, Pos: 652 ticks\n".format, 2, 652 * COUNT, {"print_rate": "500 Hz"}),
        ("PWM: 0\nPosition: 652\nCurrent: 20 mA\n".format, 10, 652 * COUNT, {}),
        ("{0},652\nPWM: 0\n".format, 10, 652 * COUNT, {"labels": {"t": ""}}),
        ("T{0}A652\n".format, 10, 652 * COUNT, {"fields": ["t", "q1"]}),
    ],
)
def test_the_table_proposed_for_an_unknown_sketch_reads_it(line, every, angle, keys):
    sketch = Sketch(lambda ms: line(ms) if ms > 2000 else "Rig v1.2\n" * (ms == 1400), every)
    link = Tap(sketch)
    text = proposal.propose(bench_for("text", changes=LAB), proposal.listen(link, link), 9600)
    assert not sketch.heard
    table = tomllib.loads(text[text.index("[driver]") :].replace("# command", "command"))
    assert table["driver"].items() >= (keys | {"baud": 9600}).items()
    assert drive(opened(sketch, table), [0], 3)[-1].q[0] == pytest.approx(angle)


def test_rig_check_proposes_the_table(tmp_path, monkeypatch):
    monkeypatch.setattr(proposal, "_LISTEN", 1.0)
    text = preset_path("pendulum").read_text(encoding="utf-8")
    (tmp_path / "rig.toml").write_text(text, encoding="utf-8")
    port, done, heard = open_port(), threading.Event(), []

    def sketch():
        while not done.is_set():
            heard.append(port.read(0.01))
            port.write(b"Speed: 3 Position: 652\r\n")

    with contextlib.closing(port), ThreadPoolExecutor() as pool:
        pool.submit(sketch)
        try:
            with pytest.raises(rig.RigError, match=r'(?s)\[driver\].*fields = \["_", "q1"\]'):
                check(tmp_path / "rig.toml", port.name, settings=["driver.kind=text"])
        finally:
            done.set()
    assert not any(heard)


def test_nothing_is_proposed_for_bytes_at_the_wrong_baud_rate():
    noise = np.random.default_rng(0).bytes(20_000).split(b"\n")
    assert proposal.propose(bench_for("text"), list(enumerate(noise)), 9600) is None
