"""The signal generator, on a rotor whose closed loop is of the second order."""

import math

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import rig
from rig._device.driver import Device, Sample
from rig._loop.requests import apply_request
from rig._loop.signals import Signal, check_signal
from rig._loop.ticker import Ticker
from tests.support.rigs import IDEAL, build
from tests.support.window import arm, connected, drawn, open_window, stop, until

# J q'' = kp e + kd e', with a natural frequency of 20 rad/s and a damping ratio of 0.4.
INERTIA, KP, KD = 0.01, 4.0, 0.16
JOINT = {"inertia": INERTIA, "motor": IDEAL, "limits": {"position": [-3, 3], "speed": 30}}
TABLES = {
    "controller": {"kind": "passivity", "kp": KP, "kd": KD},
    "reference": {"approach_speed": 2, "park": [0]},
}


def rotor():
    return build("rotor", [JOINT], **TABLES)


def reference(*requests, seconds=3.0):
    """Each request is a time and a dictionary. Returns t, q_ref and v_ref, and the last event."""
    ticker, rows, waiting = Ticker(rotor(), Device("still", simulated=True)), [], list(requests)
    ticker.start(None, [0.0])
    for t in np.arange(0, seconds, 1e-3):
        ticker.answer(Sample(t, [0.0]), t)
        rows.append((t, ticker.records.reference.q[0], ticker.records.reference.v[0]))
        if waiting and t >= waiting[0][0]:
            event = apply_request(ticker, waiting.pop(0)[1])
    return *np.transpose(rows), event


def request(*signal):
    return {"kind": "signal", **Signal(*signal)._asdict()}


@pytest.mark.parametrize(
    ("shape", "wave"),
    [
        ("square", lambda t: np.where(2 * t % 1 < 0.5, -1, 1)),
        ("ramp", lambda t: 1 - 4 * np.abs(2 * t % 1 - 0.5)),
        ("sine", lambda t: -np.cos(4 * np.pi * t)),
    ],
)
def test_each_wave_follows_a_glide_to_its_trough(shape, wave):
    t, q, v, event = reference((0.1, request(shape, [0.5], 1, 0.2, 2.0, 6.0, 4.0)))
    playing = t > event["start"]
    assert q[playing] == pytest.approx(0.5 + 0.2 * wave(t[playing] - event["start"]), abs=1e-9)
    assert np.abs(v[~playing]).max() <= 2 and q[~playing][-1] == pytest.approx(0.3, abs=1e-4)


@pytest.mark.parametrize(("low", "high"), [(2.0, 8.0), (0.05, 15.0)])
def test_a_chirp_keeps_its_amplitude_and_ends_at_its_centre_by_itself(low, high):
    t, q, v, event = reference((0, request("chirp", [0.5], 1, 0.2, low, high, 2.0)), seconds=6.5)
    assert q[t > event["start"]].min() == pytest.approx(0.3) and q.max() == pytest.approx(0.7, 1e-4)
    assert np.abs(v).max() <= 7.5 * 0.2 * high and q[-1] == 0.5
    assert event["end"] - event["start"] == pytest.approx(2.0 + 1.5, abs=0.15)
    crossings = t[1:][(np.diff(np.sign(q - 0.5)) != 0) & (t[1:] > event["start"])]
    half_cycles = np.diff(crossings[crossings < event["end"]])
    assert half_cycles[-1] == pytest.approx(0.5 / high, rel=0.15)
    assert np.diff(half_cycles).max() <= 1.01e-3  # it only quickens, to within a tick


@pytest.mark.parametrize(
    "then", [{"kind": "park"}, {"kind": "target", "position": [0]}, request("setpoint", [0])]
)
def test_leaving_a_fast_wave_does_not_swing_past_it(then):
    _, q, _, _ = reference((0, request("sine", [0], 1, 0.1, 20.0)), (0.5, then), seconds=1.2)
    assert np.abs(q).max() <= 0.1 + 1e-9 and abs(q[-1]) < 5e-3


@pytest.mark.parametrize(
    ("signal", "words"),
    [
        (Signal("setpoint", [3.1]), "within its travel"),
        (Signal("step", [2.5], 1, 0.6), "to 3.1 rad"),
        (Signal("square", [-2.5], 1, 0.6, 1), "to -3.1 rad"),
        (Signal("sine", [0], 1, 1.0, 5), "31.42 rad/s"),
        (Signal("ramp", [0], 1, 0.01, 101), "at most 100 Hz"),
        (Signal("chirp", [0], 1, 0.1, 5, 2, 3), "higher frequency"),
    ],
)
def test_a_signal_past_a_limit_is_refused(signal, words):
    with pytest.raises(rig.RigError, match=words):
        check_signal(rotor(), signal)


def send(window, shape, **typed):
    generator = window.panels.generator
    generator.shape.setCurrentText(shape)
    for name, text in typed.items():
        generator.fields[name].selectAll()
        QTest.keyClicks(generator.fields[name], text)
    QTest.keyClick(generator.fields["position"], Qt.Key.Key_Return)


def test_a_step_and_a_chirp_are_measured_logged_and_replayed(qtbot, tmp_path):
    rotor().save(tmp_path / "rig.toml")
    window = connected(open_window(), tmp_path / "rig.toml", tmp_path)
    generator, page = window.panels.generator, window.panels.scope.response
    window.set_units("degrees")
    arm(window)
    assert generator.fields["amplitude"].text() == "5.73"
    send(window, "setpoint", position="200")
    assert "travel, -171.9 deg to 171.9 deg" in generator.message.text()
    send(window, "step", position="0", amplitude="0.2rad", duration="1")
    until(lambda: page.response or not window.station.live)
    step, damped = page.response, math.sqrt(1 - 0.4**2)
    assert step.overshoot == pytest.approx(math.exp(-0.4 * math.pi / damped), abs=0.015)
    assert step.rise == pytest.approx(1.463 / 20, abs=0.004)  # of the textbook's curve
    assert step.settling == pytest.approx(8.41 / 20, abs=0.02)

    generator.fields["position"].clear()  # about where the step left it
    send(window, "chirp", frequency="1", end_frequency="8", duration="2")
    until(lambda: page.response is not step or not window.station.live)
    assert window.station.live, window.station.fault
    bode, s = page.response, 2j * np.pi * page.response.frequency
    expected = (KP + KD * s) / (INERTIA * s * s + KD * s + KP)
    assert bode.gain == pytest.approx(20 * np.log10(np.abs(expected)), abs=0.3)
    assert bode.phase == pytest.approx(np.degrees(np.angle(expected)), abs=4)
    window.panels.scope.show_page("Response")
    drawn(window)
    assert page.isVisible() and "peak" in page.title.text()

    log = stop(window)
    assert [e["shape"] for e in log.events if e["kind"] == "signal"] == ["step", "chirp"]
    assert [e["position"] for e in log.events if e["kind"] == "signal"] == [
        [0],
        [pytest.approx(0.2)],
    ]
    assert np.array_equal(rig.replay(log)["q_ref1"], log["q_ref1"])
    window.close()
