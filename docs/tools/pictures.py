"""Make docs/pictures again: `python -m docs.tools.pictures [examples] [questions] [tutorial]`.

The tutorial is followed as it is written, on a twin in real time. That takes about six minutes and
needs Chromium. It prints what each command said, to compare with the page.
"""

import contextlib
import re
import runpy
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

import rig
from rig._presets.project import preset_path

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"(?:^`([\w.]+)`:\n\n)?^```(\w*)\n(.*?)^```", re.M | re.S)
PORT = "/dev/pts/3"  # as the tutorial shows it


def keep(file, name=None, box=None):
    """With few colours, a plot takes a third of the space."""
    with Image.open(file) as image:
        small = image.crop(box).convert("RGB").quantize(96, Image.Quantize.FASTOCTREE)
    small.save(ROOT / "docs/pictures" / (name or file), optimize=True)


def examples():
    for script in sorted(ROOT.glob("examples/*.py")):
        if script.stem != "train_policy":  # which takes minutes
            runpy.run_path(str(script), run_name="__main__")
            keep(f"{script.stem}.png")


def questions():
    fast = rig.load(preset_path("pendulum"), {"reference.frequency": 3.2})
    run = rig.simulate(fast, duration=2.2)
    figure, (angle, torque) = plt.subplots(2, sharex=True, figsize=(7, 4), layout="constrained")
    t = run["t"]
    angle.plot(t, run["q_ref1"], "k:", label="reference")
    angle.plot(t, run["q1"], label="joint")
    torque.fill_between(t, run["tau_min1"], run["tau_max1"], alpha=0.15, label="feasible")
    torque.plot(t, run["tau_sent1"], "C0", label="sent")
    angle.set(ylabel="angle (rad)")
    torque.set(xlabel="time (s)", ylabel="torque (N m)", xlim=(0.5, 2.2))
    angle.legend(loc="upper left")
    torque.legend(loc="upper left")
    figure.savefig("too_fast.png")
    keep("too_fast.png")

    stiff = {"sim.joint.1.friction": {"coulomb": 0.12, "static": 0.13}}
    run = rig.simulate(rig.load(preset_path("gearmotor"), stiff), duration=8)
    figure, (angle, energy) = plt.subplots(2, sharex=True, figsize=(7, 4), layout="constrained")
    angle.plot(run["t"], run["q1"])
    angle.set(ylabel="angle (rad)")
    energy.plot(run["t"], run["energy_residual"], label="mechanical")
    energy.plot(run["t"], run["electrical_residual"], label="electrical")
    energy.set(xlabel="time (s)", ylabel="residual (J)")
    energy.legend()
    figure.savefig("residual.png")
    keep("residual.png")


def tutorial():
    with contextlib.ExitStack() as stack:
        port = PORT
        for file, _, block in BLOCK.findall((ROOT / "docs/tutorial.md").read_text("utf-8")):
            if file:
                Path(file).write_text(block, encoding="utf-8")
            for line in re.findall(r"(?m)^\$ (.*)", block):
                print(f"$ {line}", flush=True)
                words = shlex.split(line.replace(PORT, port))
                if words[1] == "twin":
                    twin = subprocess.Popen(words, stdout=subprocess.PIPE, text=True)
                    stack.enter_context(twin)
                    stack.callback(twin.terminate)
                    port = twin.stdout.readline().strip()
                elif words[1] == "gui":  # a screenshot never arms what is behind a port
                    subprocess.run([*words[:-2], "--screenshot", "window.png"], check=True)
                else:
                    subprocess.run(words, input="y\n", text=True, check=False)
    page = Path("measurements/datasheet.html").resolve().as_uri()
    shot = ["--headless", "--no-sandbox", "--hide-scrollbars", "--window-size=900,900"]
    subprocess.run(["chromium", *shot, "--screenshot=datasheet.png", page], check=True)
    # Their edges show the temporary folder's name.
    boxes = {"datasheet": (0, 270, 900, 870), "window": (0, 0, 1366, 778), "compare": None}
    for name, box in boxes.items():
        keep(f"{name}.png", f"tutorial-{name}.png", box)


if __name__ == "__main__":
    parts = {"examples": examples, "questions": questions, "tutorial": tutorial}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            parts[part]()
