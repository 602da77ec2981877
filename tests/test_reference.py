"""The source describes everything that is public, and the reference is made from it."""

import re
from pathlib import Path

import pytest

import rig
from docs.tools import keys, reference
from rig._control.controller import signals_of
from rig._file.units import joint_unit
from rig._log.meanings import MEANINGS
from tests.support.rigs import preset

PROMISED = (Path(__file__).parent / "surface.txt").read_text(encoding="utf-8").splitlines()


@pytest.fixture(scope="module")
def pages():
    return {path.stem: text for path, text in reference.pages().items()}


def entries(page):
    """The text under each heading that is a name."""
    parts = re.split(r"(?m)^#+ `(?:rig\.)?([\w.]+)`$", page)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def test_the_pages_are_those_of_the_present_source(pages):
    kept = {path.stem: path.read_text(encoding="utf-8") for path in reference.FOLDER.glob("*.md")}
    stale = [name for name in pages.keys() | kept.keys() if pages.get(name) != kept.get(name)]
    assert stale == [], "Run: python -m docs.tools.reference"


def test_every_python_name_and_argument_is_described(pages):
    found = entries(pages["python"]) | entries(pages["analysis"])
    keys_of_the_file = {f"Bench.{name}" for name in rig.Bench.model_fields}

    def has_row(owner, name):
        return re.search(rf"(?m)^\| `\**{name}` \| \S.* \|$", found.get(owner, ""))

    def is_described(line):
        name, *rest = line.removeprefix("rig.").removeprefix("analysis.").split()
        if rest:
            return has_row(name, rest[-1])
        prose = re.sub(r"(?s)```.*?```", "", found.get(name, "")).strip()
        return prose or name in keys_of_the_file or has_row(*name.rpartition(".")[::2])

    lines = [line for line in PROMISED if line.startswith(("rig.", "shaft.", "run_rig"))]
    assert [line for line in lines if not is_described(line)] == []


@pytest.mark.parametrize("name", ["commands", "rig-file", "controllers", "drivers", "tests"])
def test_every_flag_and_key_is_described(pages, name):
    rows = re.findall(r"(?m)^\| `.*", pages[name])
    assert rows and [row for row in rows if re.search(r"\| +(Choices: [^|]*)?\|$", row)] == []


def test_every_channel_is_described_with_its_unit():
    rich = {
        "guard.budget": 10,
        "joint.1.motor.thermal_resistance": 5,
        "joint.1.motor.thermal_time_constant": 60,
        "sim.sensors": ["effort", "supply", "temperature", "load"],
        "sim.wall": {"point": [1, 0], "normal": [-1, 0]},
    }
    run = rig.simulate(preset("elastic", rich), duration=0.01)
    sensors = {sensor.name for sensor in run.bench.sensor}
    units = {c.name: c.unit for c in run.channels.values() if c.name not in sensors}
    units |= dict(re.findall(r"(?m)^channel (\w+) \[(.*)\]", "\n".join(PROMISED)))
    for law in keys.plug_ins("controllers").values():
        for name, signal in signals_of(law).items():
            units[name + "1" * signal.per_joint] = joint_unit(signal.unit, sliding=False)

    def described(name):
        name = re.sub(r"\d$", "N", name)
        return MEANINGS.get(name, MEANINGS.get(name.removeprefix("true_"), [None]))[0]

    assert {name: unit for name, unit in units.items() if described(name) != unit} == {}
