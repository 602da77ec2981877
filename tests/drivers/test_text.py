"""The text driver, against lines written out by hand as a lab's firmware would send them."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rig
from drivers._lines.template import Template
from sim._twin.twin import Twin
from tests.support.drives import armed, bench_for, connected
from tests.support.native import drive

COUNT = math.tau / 4096
LAB = {
    "driver.fields": ["t", "q1", "effort1"],
    "driver.scales": {"t": "1 ms", "effort1": "1 mA", "command1": "24 V / 255"},
    "driver.command": "M{command1:d}",
    "safety.without_watchdog": True,
}


class Sketch(Twin):
    """Prints `line(k)` at its tick k, and keeps what it is sent."""

    period = 0.001

    def __init__(self, line):
        self.line, self.ticks, self.heard = line, 0, b""

    def tick(self):
        self.ticks += 1
        return self.line(self.ticks).encode()

    def receive(self, data):
        self.heard += data
        return b""


def open_sketch(line, changes=None):
    sketch = Sketch(line)
    return connected(bench_for("text", changes=LAB | (changes or {})), sketch), sketch


@pytest.mark.parametrize(
    "form",
    [
        "{},-1024,-1500\n",
        "{}\t-1024\t-1500\r\n",
        " {} ; -1024.0 ; -1.5e3 ;\r",
        "time:{} angle: -1024, mA=-1500\r\n",
        "debug: all well\n\n{} -1024 -1500\n",
    ],
)
def test_lines_as_people_print_them(form):
    connection, sketch = open_sketch(form.format)
    assert (connection.device.simulated, connection.device.watchdog) == (False, None)
    connection.driver.arm(None)
    first, second = drive(connection.driver, [-12.0], 2)[-2:]
    assert (*second.q, *second.effort) == pytest.approx((-math.pi / 2, -1.5))
    assert second.t - first.t == pytest.approx(0.001)
    connection.driver.stop()
    assert sketch.heard.startswith(b"M0\n") and b"M-127\nM0\n" in sketch.heard


@pytest.mark.parametrize(
    "bad", ["{},\n", "{},0\n", "{},nan,0\n", "{},0,0,0\n", "1,0,0\n", "x" * 5000]
)
def test_a_damaged_or_old_line_gives_no_sample(bad):
    def line(k):
        return (bad if k % 5 == 0 else "{},652,0\n").format(k + 9000).replace("1,0,0", "8000,0,0")

    samples = drive(open_sketch(line)[0].driver, [0], 20)
    assert {round(sample.q[0], 2) for sample in samples} == {1.0}


def test_counters_wrap_as_the_rig_file_says():
    def line(k):
        return f"{(65500 + k) % 65536},{(k * 1000 + 32768) % 65536 - 32768},0\n"

    connection, _ = open_sketch(line, {"driver.wraps": {"t": 65536, "q1": 65536}})
    first, *_, last = samples = drive(connection.driver, [0], 100)
    assert last.t - first.t == pytest.approx(0.001 * (len(samples) - 1))
    assert last.q[0] - first.q[0] == pytest.approx(1000 * COUNT * (len(samples) - 1))


def test_lines_that_piled_up_are_not_taken_for_new():
    connection, sketch = open_sketch("{0},{0},0\n".format)
    connection.clock.sleep_until(1.0)
    assert [sample.q[0] for sample in connection.driver.read()] == [sketch.ticks * COUNT]


def test_optional_fields():
    fields = ["_", "q1", "v1", "limited1", "fault", "watchdog", "supply", "strain"]
    scales = {"q1": "1 deg", "v1": "1 rpm", "watchdog": "1 ms", "supply": "0.1 V"}
    changes = {"driver.fields": fields, "driver.scales": scales, "safety.without_watchdog": False}
    connection, sketch = open_sketch(lambda k: "7 90 -60 1 0 40 118 5\n", changes)
    device, driver = connection.device, connection.driver
    assert device.watchdog == 0.04
    assert [c[:2] for c in device.channels[1:]] == [("supply", "V"), ("strain", "")]
    driver.arm(None)
    sample = drive(driver, [0], 1)[0]
    assert (*sample.q, *sample.v) == pytest.approx((math.pi / 2, -math.tau))
    assert sample.extra[1:] == pytest.approx((11.8, 5)) and sample.limited == [True]
    sketch.line = lambda k: "7 90 -60 1 2 40 118 5\n"
    with pytest.raises(rig.Fault, match="e-stop"):
        drive(driver, [0], 3)
    with pytest.raises(rig.Fault, match="e-stop"):
        driver.arm(None)


def test_firmware_that_states_no_watchdog_needs_consent():
    with pytest.raises(rig.RigError, match="without_watchdog"):
        open_sketch("{},0,0\n".format, {"safety.without_watchdog": False})


@pytest.mark.parametrize("line", ["{},0,0\n", "{} 5\n"])
def test_hardware_is_never_sent_a_guessed_command(line):
    sketch = Sketch(lambda k: line.format(k) * (k % 50 == 0))
    with pytest.raises(rig.RigError, match=r"driver\.fields: is missing.*The firmware sends '\d+"):
        connected(bench_for("text", changes={"loop.rate": 100}), sketch)
    assert sketch.heard == b""


def test_fields_that_do_not_fit_are_shown_beside_a_line():
    with pytest.raises(rig.RigError, match=r"names 3 numbers.*sends '12,34'"):
        open_sketch(lambda k: "12,34\n" * (k % 100 == 0))


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("fields", ["t", "angle"], "has no 'q1'"),
        ("fields", ["q1", "q2"], "'q2' is not a reading of this rig"),
        ("fields", ["q1", "q1"], "twice"),
        ("command", "M", r"has no \{command1\}"),
        ("command", "M{comand1}", "Did you mean 'command1'"),
        ("command", "M{command1.real}", "stray brace"),
        ("scales", {"q1": "1 V"}, "scales.q1: .*wrong unit"),
        ("scales", {"q1": 0}, "more than 0"),
        ("scales", {"v1": 1}, "is not sent"),
        ("wraps", {"effort1": 256}, "size of a counter"),
    ],
)
def test_a_bad_format_is_refused(key, value, words):
    with pytest.raises(rig.RigError, match=f"driver.*{words}"):
        open_sketch("{},0,0\n".format, {"driver.scales": {}, f"driver.{key}": value})


@settings(max_examples=80, derandomize=True, deadline=None)
@given(
    st.floats(-24, 24), st.sampled_from([(":d", 24 / 255, 1), (":.2f", 1, 0.01), ("", 24, 1e-6)])
)
def test_a_command_is_cut_towards_zero(volts, case):
    form, scale, step = case
    line = Template(f"<{{command1{form}}}>", {"command1": scale}, "\n").fill({"command1": volts})
    sent = float(line[1:-2]) * scale
    assert sent * volts >= 0 and -1e-6 <= abs(volts) - abs(sent) <= step * scale * 1.001
    assert b"e" not in line and (sent or b"-" not in line)


def test_full_scale_is_reached():
    template = Template("{command1:d}", {"command1": 24 / 255}, "\r\n")
    assert [template.fill({"command1": v}) for v in (24, -24)] == [b"255\r\n", b"-255\r\n"]


@pytest.mark.parametrize(("mode", "unit"), [("current", "1 mA"), ("torque", "1 mNm")])
def test_the_other_modes(mode, unit):
    changes = {"joint.1.motor.mode": mode, "sim.held": [1], "driver.line_end": "crlf"}
    changes |= {"driver.scales": {"command1": unit, "effort1": unit}}
    driver, _ = armed(bench_for("text", changes=changes))
    assert drive(driver, [-0.25], 5)[-1].effort == pytest.approx([-0.25])
    assert driver.link.written[-1] == b"-250.000000\r\n"
