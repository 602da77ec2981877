"""Many units, their serial numbers, and the report of them all."""

import csv
import json
import signal
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from typer.testing import CliRunner

import rig
from rig._procedures.batch import read_batch
from rig._procedures.job import Job
from rig._procedures.sequence import Operator
from rig.cli._main import application
from tests.gui.test_report_of_runs import Page
from tests.support.actuators import GEARMOTOR

INSPECTION = """
[measure]
tests = ["resistance"]
resistance.steps = 20
limits.resistance = ["2100 mohm", "2700 mohm"]
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    Path("rig.toml").write_text(GEARMOTOR.replace("rate = 200", "rate = 100") + INSPECTION)


def command(*arguments, typed=None):
    return CliRunner().invoke(application(), arguments, input=typed, catch_exceptions=False)


def rows(path):
    with Path(path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def inspect(units, operator=None, draw=lambda *_: None):
    """A batch in the folder `lot`. Each unit is a serial number, and its true resistance."""
    job, waiting = Job(rig.load("rig.toml"), draw), iter(enumerate(units))

    def fit_next():
        for seed, (serial, ohms) in waiting:
            changes = {"sim.joint.1.motor.resistance": ohms, "sim.seed": seed}
            job.bench = job.bench.replace(changes)
            return serial
        return None

    return list(job.batch(operator or Operator(), Path("lot"), fit_next))


def test_exactly_the_two_bad_units_of_twenty_fail():
    ohms = np.random.default_rng(1).uniform(2.36, 2.44, 20)
    ohms[[4, 16, 9]] = 2.74, 2.06, 2.65  # the third is odd, but within its limits
    inspect([(f"SN{k}", float(each)) for k, each in enumerate(ohms)])
    done = command("report", "lot")
    table = rows("lot/batch.csv")
    assert done.exit_code == 0 and "18 of 20 passed: a yield of 90.0 %" in done.stdout
    assert [row["serial"] for row in table if row["verdict"] != "passed"] == ["SN4", "SN16"]
    assert [row["serial"] for row in table if row["outlying"]] == ["SN4", "SN9", "SN16"]
    assert [float(row["resistance (ohm)"]) for row in table] == pytest.approx(ohms, rel=0.01)
    capability = (2.7 - ohms.mean()) / (3 * ohms.std(ddof=1))
    assert read_batch([Path("lot")]).spreads[0].capability == pytest.approx(capability, rel=0.05)
    assert "2100 to 2700 mohm" in Page(Path("lot/batch.html")).text
    with pytest.raises(rig.RigError, match="already exists"):
        command("report", "lot")


def test_a_retest_is_kept_apart_and_counts_in_place_of_the_first():
    inspect([("A", 2.9), ("B", 2.4)])
    first, said = Path("lot/001-A/datasheet.json").read_text(), []
    inspect([("A", 2.4)], Operator(said.append))
    assert Path("lot/001-A/datasheet.json").read_text() == first and "tested before" in said[0]
    batch = read_batch([Path("lot")])
    assert [(x.serial, x.attempt, x.verdict) for x in batch.units] == [
        ("A", 2, "passed"),
        ("B", 1, "passed"),
    ]
    assert batch.headline() == "2 of 2 passed: a yield of 100.0 %, and 50.0 % at the first try."


@pytest.mark.parametrize("moment", ["turning", "saving"])
def test_ctrl_c_loses_no_finished_unit(moment):
    def interrupt(when):
        if when == moment and Path("lot/002-B").exists():
            signal.raise_signal(signal.SIGINT)

    operator = Operator(live=lambda live: live.t > 1 and interrupt("turning"))
    inspect([("A", 2.4), ("B", 2.4), ("C", 2.4)], operator, lambda *_: interrupt("saving"))
    batch = read_batch([Path("lot")])
    assert [x.verdict for x in batch.tests] == [
        "passed",
        "passed" if moment == "saving" else "unfinished",
    ]
    assert len(batch.units) == batch.passed and Path("lot/002-B/rig.toml").exists()


def test_scanned_serial_numbers_stay_text():
    typed = f"=1+1\r\n\n{'9' * 300}\n../x<script>\ndone\nlate\n"
    done = command("measure", "rig.toml", "--batch=lot", "--operator=@Åsa", typed=typed)
    assert done.exit_code == 0 and "Give at most 200" in done.stderr
    assert sorted(path.name for path in Path("..").glob("*")) == ["work"]
    assert sorted(path.name for path in Path().glob("*")) == ["lot", "rig.toml"]
    (page,), (table,) = Path("lot").glob("*.html"), Path("lot").glob("*.csv")
    assert [(row["serial"], row["operator"]) for row in rows(table)] == [
        ("'=1+1", "'@Åsa"),
        ("../x<script>", "'@Åsa"),
    ]
    assert "../x<script>" in Page(page).text and "script" not in Page(page).tags

    # The logs alone give the same table.
    command("report", *map(str, Path("lot").glob("*/*.mcap")), "--out=again.html")
    assert rows("again.csv") == rows(table)


def test_every_file_says_which_unit_it_is_of():
    arguments = "--serial", 'S/N "7"', "--operator=Åsa", "--junit=one.xml", "--logs=one"
    command("measure", "rig.toml", *arguments, '--set=sim.sensors=["effort", "supply"]')
    record = json.loads(Path("one/datasheet.json").read_text())
    assert (record["serial"], record["operator"]) == ('S/N "7"', "Åsa")
    assert (record["supply_voltage"], record["supply_measured"]) == (12, True)
    assert (record["temperature"], record["temperature_measured"]) == (25, False)
    facts = {x.get("name"): x.get("value") for x in ElementTree.parse("one.xml").iter("property")}
    assert (facts["serial"], facts["date"]) == ('S/N "7"', record["date"])
    command("report", "one", "--out=again.html")  # from its log
    pages = [Page(Path(name)).text for name in ("one/datasheet.html", "again.html")]
    for text in (*pages, Path("one/rig.toml").read_text(encoding="utf-8")):
        for fact in ('S/N "7"', "Åsa", record["date"][:10], "12 V, measured", "25 °C", "rig.toml"):
            assert fact in text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["measure", "rig.toml", "--batch=lot", "--serial=1"], "--serial is for one unit"),
        (["measure", "rig.toml", "--batch=lot"], "No unit was tested"),
        (["report", "."], "holds no datasheet.json"),
        (["report", "other.json"], "other.json is not a record"),
    ],
)
def test_bad_input(arguments, words):
    Path("other.json").write_text("[1, 2]")
    with pytest.raises(rig.RigError, match=words):
        command(*arguments)
