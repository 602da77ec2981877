"""Real processes on a real port, killed and frozen. The plant's own record is the judge.

Times are counted in the twin's ticks, so a busy machine does not change them.
"""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import rig
from rig._device.serial_link import open_link
from rig._presets.project import preset_path
from tests.support.runs import RIG, rig_command

WATCHDOG = 50  # ticks: 1 s
LAW = """
import os, time
import rig

class Restless(rig.Controller):
    hang: bool = False

    def step(self, state, reference, model):
        if state.t > 0.2:
            open("running", "w").close()
            while self.hang:
                pass
        return [0.01 + 0.002 * (round(state.t * 50) % 4)]  # new at each tick
"""
SETTINGS = ("loop.rate=50", "driver.watchdog=1", "sim.held=[1]", "joint.1.motor.inductance=0")
RIG_FILE = (preset_path("pendulum"), *(f"--set={setting}" for setting in SETTINGS))


@contextlib.contextmanager
def started(*arguments, cwd):
    pipe, command = subprocess.PIPE, [RIG, *map(str, arguments)]
    options = {"stdin": subprocess.DEVNULL, "stdout": pipe, "stderr": pipe, "text": True}
    with subprocess.Popen(command, cwd=cwd, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def serving(folder, *flags):
    with started("twin", *RIG_FILE, "--log", "plant.mcap", *flags, cwd=folder) as process:
        yield process.stdout.readline().strip(), folder / "plant.mcap"


@pytest.fixture(scope="module")
def twin(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("twin")) as served:
        yield served


def until(condition):
    deadline = time.monotonic() + 240
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return result


@contextlib.contextmanager
def running(port, folder, hang="false"):
    (folder / "law.py").write_text(LAW)
    law = f"--set=controller={{kind='{folder / 'law.py'}:Restless', hang={hang}}}"
    flags = ("--yes", "--json", "--no-rehearsal", "--log", "run.mcap")
    with started("run", *RIG_FILE, law, "--port", port, *flags, cwd=folder) as process:
        until(lambda: (folder / "running").exists() or process.poll() is not None)
        yield process


def ticks_left_on(log, since):
    """How long the plant kept its last command, in the first run after row `since`."""

    def ended():
        run = rig.read_log(log)
        on = np.flatnonzero(run["enabled"][since:]) + since
        return len(on) and on[-1] < len(run) - 1 and (run["voltage1"][on],)

    (volts,) = until(ended)
    assert volts[-1] > 0.1
    return len(volts) - 1 - np.flatnonzero(np.abs(np.diff(volts)) > 1e-3)[-1]


def rows(log):
    return len(rig.read_log(log))


def children(process):
    listed = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return {int(pid): Path(f"/proc/{pid}/cmdline").read_text() for pid in listed}


def fault_of(process):
    out, _ = process.communicate(timeout=120)
    assert process.returncode == 3
    return json.loads(out)["fault"]


def test_killing_all_of_ours_leaves_it_to_the_watchdog(twin, tmp_path):
    port, log = twin
    since = rows(log)
    with running(port, tmp_path) as process:
        for pid in (*children(process), process.pid):
            os.kill(pid, signal.SIGKILL)
    assert WATCHDOG - 2 <= ticks_left_on(log, since) <= WATCHDOG + 2


def test_a_frozen_loop_is_cut_off_and_does_not_restart_on_waking(twin, tmp_path):
    port, log = twin
    since = rows(log)
    with running(port, tmp_path) as process:
        with pytest.raises(rig.RigError, match="is busy"):  # two programs cannot drive one port
            open_link(port, 500_000)
        process.send_signal(signal.SIGSTOP)
        assert ticks_left_on(log, since) <= WATCHDOG + 2
        since = rows(log)
        process.send_signal(signal.SIGCONT)
        assert fault_of(process) in ("watchdog", "controller-hung", "link-lost")
    until(lambda: rows(log) > since + 25)
    assert not rig.read_log(log)["enabled"][since:].any()


def test_a_hung_controller_is_cut_off_and_named(twin, tmp_path):
    port, log = twin
    since = rows(log)
    with running(port, tmp_path, hang="true") as process:
        assert fault_of(process) == "controller-hung"
    assert ticks_left_on(log, since) <= WATCHDOG + 2
    assert rig.read_log(tmp_path / "run.mcap").fault.name == "controller-hung"


def test_a_request_to_terminate_does_not_wait_for_the_watchdog(twin, tmp_path):
    port, log = twin
    since = rows(log)
    with running(port, tmp_path) as process:
        process.terminate()
        assert json.loads(process.communicate(timeout=120)[0])["status"] == "stopped"
    assert ticks_left_on(log, since) < WATCHDOG - 2


def test_a_dead_recorder_stops_the_run(twin, tmp_path):
    port, log = twin
    since = rows(log)
    with running(port, tmp_path) as process:
        (pid,) = (pid for pid, command in children(process).items() if "recorder" in command)
        os.kill(pid, signal.SIGKILL)
        assert fault_of(process) == "recorder"
    assert ticks_left_on(log, since) < WATCHDOG - 2


def test_an_unhomed_rig_does_not_arm_even_with_yes(twin, tmp_path):
    port, log = twin
    since = rows(log)
    manual = ("--set=safety.as_hardware=true", "--set=joint.1.encoder.home=manual")
    done = rig_command("run", *RIG_FILE, *manual, "--port", port, "--yes", cwd=tmp_path)
    assert done.returncode == 2 and "not homed" in done.stderr
    assert not rig.read_log(log)["enabled"][since:].any()


def test_an_unplugged_port_is_named_and_the_log_is_kept(tmp_path):
    with serving(tmp_path, "--fault", "unplug@0.5") as (port, log):
        with running(port, tmp_path) as process:
            assert fault_of(process) == "link-lost"
        assert WATCHDOG - 2 <= ticks_left_on(log, 0) <= WATCHDOG + 2
    assert rig.read_log(tmp_path / "run.mcap").fault.name == "link-lost"


@pytest.mark.parametrize("call", ["read", "write"])
def test_a_hang_up_in_any_call_is_a_lost_link(call):
    ours, theirs = os.openpty()
    link = open_link(os.ttyname(theirs), 115200)
    os.close(ours)
    os.close(theirs)
    with pytest.raises(rig.Fault, match="link-lost"):
        link.read(time.perf_counter() + 1) if call == "read" else link.write(b"x")
    link.close()
