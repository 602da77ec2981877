"""The window: its cost to the loop, how fast Stop acts, frame rate, memory and the first start.

    xvfb-run -a -s "-screen 0 1920x1080x24" python -m benchmarks.window [PART]...

The parts are ticks, stop, frames and cold, which take about two and a half minutes together, and
disk, which opens a one-hour log. Each has a process of its own. SECONDS_EACH shortens the runs.
`--pictures FOLDER` instead saves the window in six states, at two sizes.
"""

import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
from PySide6.QtCore import QCoreApplication, QEvent, QEventLoop, Qt, QTimer
from PySide6.QtGui import QKeyEvent

import rig
from benchmarks.echo import echo
from benchmarks.targets import verdict
from gui._window.project import Project
from gui._window.recording import Recording
from gui._window.stage import PLANT, TWIN, Stage, Target
from gui._window.window import FRAME
from rig._log.channel import Channel
from rig._log.run import Header
from rig._log.writer import LogWriter
from rig._presets.project import preset_path
from tests.support.rigs import preset
from tests.support.window import arm, drawn, ended, open_window, opened, run_for, stop, until

SECONDS = float(os.environ.get("SECONDS_EACH", 20))
NOISE = [f"noise{k}" for k in range(16)]
HOUR, SPIKE = 3_600_000, 1_234_567  # ticks


def report(what, met):
    print(f"{what}: {verdict(met)}", flush=True)


def spin(seconds):
    """In Qt's own event loop, as the command does."""
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


def full_window(size=(1920, 1080)):
    window = open_window(frame=FRAME)
    window.resize(*size)
    return window


def on(window, folder, target=PLANT, changes=None, name="two-link"):
    window.use(Project(preset_path(name), changes, folder), target)
    until(lambda: window.station.stage is Stage.READY)
    return window


class Noisy:
    """A run's channels, and 16 more of white noise that fill their charts."""

    def __init__(self, run):
        self.run = run
        channels = (*run._header.channels, *(Channel(name, "V") for name in NOISE))
        self.header = Header(channels, run._header.rig, run._header.info)
        self.noise = np.random.default_rng(0).normal(size=(50_021, 16))

    def rows(self, start, end):
        k = np.arange(start, end)
        rows = np.hstack([self.run._data[k % len(self.run)], self.noise[k % len(self.noise)]])
        rows[:, 0], rows[k == SPIKE, -16] = k / 1000, 20.0
        return rows

    def shown_in(self, window):
        recording = Recording.live(self.header, self.run.bench)
        window.panels.scope.finder.picked = list(NOISE)
        window.panels.scope.show_page("Signals")
        window.panels.runs.begin(recording)
        window.panels.timeline.begin()
        return recording

    def feed(self, recording, until_tick):
        for start in range(len(recording), until_tick, 1000):
            recording.append(self.rows(start, min(start + 1000, until_tick)))


def frames(window, noisy, recording, seconds=SECONDS / 4):
    """Frames a second, and ms of processor time a frame, while data comes at 1 kHz."""
    first, began, used, times = len(recording), time.perf_counter(), time.process_time(), []

    def each():
        times.append(time.perf_counter())
        noisy.feed(recording, first + round(1000 * (times[-1] - began)))

    window.clock.timeout.connect(each)
    spin(seconds)
    window.clock.timeout.disconnect(each)
    return (len(times) - 1) / (times[-1] - times[0]), 1e3 * (time.process_time() - used) / len(
        times
    )


def megabytes(kind="RSS"):
    return int(re.search(rf"Vm{kind}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3


def an_hour_live(folder):
    """In a window that has made a run on the twin, with every law on standby."""
    arm(window := on(full_window(), folder, TWIN, {"driver.watchdog": 0.5}))
    run_for(window, 2)
    noisy = Noisy(stop(window))
    window.station.disconnect_rig()
    recording = noisy.shown_in(window)
    noisy.feed(recording, 70_000)
    (rate, cost), memory = frames(window, noisy, recording), megabytes()
    report(f"16 noisy traces: {rate:.1f} frames/s, {cost:.1f} ms each (at least 30)", rate >= 30)
    noisy.feed(recording, HOUR)
    (_, later), grown = frames(window, noisy, recording), megabytes()
    report(
        f"after an hour: {grown:.0f} MB and {later:.1f} ms a frame; after a minute, "
        f"{memory:.0f} MB and {cost:.1f} ms (within 2 % and 20 %)",
        grown <= 1.02 * memory and later <= 1.2 * cost,
    )
    report(
        f"the most memory that it ever took: {megabytes('HWM'):.0f} MB (at most 450)",
        megabytes("HWM") <= 450,
    )
    window.panels.timeline.show_all()
    spin(0.3)
    peak = window.panels.scope.plots[0].area.lines[0].y.max()
    report(f"a one-sample spike of 20 V, with the whole hour in view: {peak:g} V drawn", peak == 20)
    window.close()


def an_hour_from_disk(folder):
    noisy = Noisy(rig.simulate(preset("two-link"), duration=8))
    path, width = folder / "hour.mcap", len(noisy.run.channels)
    with LogWriter(path, noisy.run._header) as writer:
        for start in range(0, HOUR, 100):  # in the recorder's own chunks
            writer.write(noisy.rows(start, start + 100)[:, :width])
            writer.flush()
    window, shown, times = full_window(), set(), [time.perf_counter()]
    window.clock.timeout.connect(lambda: shown.add(window.health.progress.value()))
    window.clock.timeout.connect(lambda: times.append(time.perf_counter()))
    window.files.open_runs([path])
    while window.jobs.running:
        spin(0.1)
    drawn(window)
    taken = time.perf_counter() - times[0]
    report(
        f"a one-hour log of {width} channels opens in {taken:.1f} s (at most 15), with "
        f"{len(shown)} steps of progress and no pause over {np.diff(times).max():.2f} s",
        taken <= 15 and len(shown) > 2 and len(window.panels.runs.shown[0]) == HOUR,
    )
    window.close()


def missed_ticks(folder):
    floor = echo(SECONDS)[0]
    window = on(full_window(), folder, TWIN)
    arm(window)
    count, used = [], time.process_time()
    window.clock.timeout.connect(lambda: count.append(None))
    spin(SECONDS)
    rate, cost = len(count) / SECONDS, 1e3 * (time.process_time() - used) / len(count)
    summary = stop(window).summary
    missed = 100 * summary["missed_ticks"] / summary["ticks"]
    report(
        f"with the window open ({rate:.1f} frames/s, {cost:.1f} ms each), {missed:.3f} % of ticks "
        f"missed; an echo loop, {floor:.3f} % (at most 0.1 above)",
        missed <= floor + 0.1 and summary["status"] == "stopped",
    )
    window.close()


def stopping(folder, presses=10):
    """A twin in this process notes when its motors go off. Keys come at any point of a frame."""
    from sim._twin.serve import serve, twin_for  # here, to keep it out of the window's memory

    changes = {"driver.watchdog": 0.5}  # so that it is not the watchdog that is timed
    twin, ports, dismissed = twin_for(preset("two-link", changes)), [], threading.Event()
    disable, pressed, off = twin.plant.disable, [], []

    def noting():
        if twin.plant.enabled:
            off.append(time.perf_counter())
        disable()

    def press():
        pressed.append(time.perf_counter())
        key = QKeyEvent(QEvent.Type.KeyPress, Qt.Key.Key_Space, Qt.KeyboardModifier.NoModifier)
        QCoreApplication.postEvent(window, key)

    twin.plant.disable = noting
    serving = {"dismissed": dismissed}
    threading.Thread(target=serve, args=(twin, ports.append), kwargs=serving, daemon=True).start()
    until(lambda: ports)
    window = on(full_window(), folder, Target("port", ports[0]), changes)
    window.station.rehearse, delays = False, []
    for wait in np.random.default_rng(0).uniform(0.5, 0.6, presses):
        until(lambda: np.abs(twin.plant.sense().v).max() < 1)
        arm(window)
        threading.Timer(wait, press).start()
        spin(1)
        assert ended(window).status == "stopped"
        delays.append(1e3 * (off[-1] - pressed[-1]))
    report(
        f"from the key to the plant: {np.median(delays):.0f} ms in the median, "
        f"{max(delays):.0f} ms at most of {presses} (at most 50)",
        max(delays) <= 50,
    )
    window.close()
    dismissed.set()


def pictures(folder, to):
    to.mkdir(parents=True, exist_ok=True)
    window, roomy, taken = full_window(), {"driver.watchdog": 0.5}, {}

    def save(name):
        for size in ((1920, 1080), (1366, 768)):
            window.resize(*size)
            spin(0.7)
            taken[f"{name}-{size[0]}.png"] = window.grab()

    os.chdir(folder)  # for short paths in the status bar
    weak = {"joint.1.motor.max_current": 1.35, "joint.2.motor.max_voltage": 4.0}
    pushed = {"sim.push": [{"time": 6, "duration": 0.3, "force": [0, -6]}]}
    arm(on(window, Path("runs"), TWIN, roomy))
    run_for(window, 9)
    save("live")
    stop(window)
    window.set_theme("dark")
    arm(on(window, Path("runs"), PLANT, roomy | weak | pushed))
    run_for(window, 8.3)
    save("saturation")
    stop(window)
    window.set_theme("light")
    arm(on(window, Path("runs"), PLANT, roomy | pushed | {"joint.2.limits.speed": 3.5}))
    run_for(window, 9)
    ended(window)
    save("fault")
    for name, colours in (("cart-pole", "dark"), ("furuta", "light")):
        window.set_theme(colours)
        arm(on(window, Path("runs"), PLANT, roomy, name))
        run_for(window, 4)
        save(name)
        stop(window)
    window.close()
    window = full_window()
    for name, changes in (("model", {}), ("heavier", {"sim.joint.2.mass": 0.5})):
        rig.simulate(preset("two-link", changes), duration=8, log=f"{name}.mcap")
    panels = opened(window, Path("model.mcap"), Path("heavier.mcap"))
    panels.timeline.seek(4.2)
    panels.transport.toggle_cursors()
    save("overlay")
    window.close()
    for name, picture in taken.items():  # only now, since it holds the window up
        picture.save(str(to / name))


def cold_start(folder):
    """`rig demo` with nothing compiled, until the loop has armed. Its log tells when."""
    settings = {"NUMBA_CACHE_DIR": str(folder / "cache"), "TMPDIR": str(folder)}
    command = [Path(sys.executable).with_name("rig"), "demo", "--duration", "1", "--json"]
    began, armed = time.perf_counter(), None
    with subprocess.Popen(
        command, env=os.environ | settings, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as demo:
        while demo.poll() is None and not armed:
            time.sleep(0.1)
            if any(log.stat().st_size > 50_000 for log in folder.glob("*/*.mcap")):  # ticks
                armed = time.perf_counter() - began
        lines = demo.communicate()[1].decode().count("Compiling")
    assert armed, "the demo did not run"
    report(
        f"with nothing compiled, `rig demo` moves after {armed:.1f} s (at most 25), and says so in "
        f"{lines} line",
        armed <= 25 and lines == 1,
    )


PARTS = {"ticks": missed_ticks, "stop": stopping, "frames": an_hour_live, "cold": cold_start}
PARTS["disk"] = an_hour_from_disk


def main():
    asked = sys.argv[1:] or list(PARTS)[:-1]
    with tempfile.TemporaryDirectory() as name:
        if asked[0] == "--pictures":
            pictures(Path(name), Path(asked[1]).resolve())
        elif len(asked) == 1:
            PARTS[asked[0]](Path(name))
        else:
            for part in asked:
                subprocess.run([sys.executable, "-m", "benchmarks.window", part], check=False)


if __name__ == "__main__":
    main()
