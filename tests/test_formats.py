"""What users stored with a release opens, whole, in every later one.

run-1.mcap is a simulation of rig-1.toml, as release 1.0 wrote it.
"""

import json
import math
import tomllib
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader

import rig
from gui._report.logs import write_report
from rig._file.paths import leaves

STORED = Path(__file__).with_name("formats")


def stored_log():
    """The header and the rows, by the mcap library alone."""
    with (STORED / "run-1.mcap").open("rb") as file:
        reader = make_reader(file)
        header = json.loads(next(reader.iter_metadata()).metadata["header"])
        ticks = [message.data[4:] for _, _, message in reader.iter_messages(["/rig"])]
    return header, np.array([np.frombuffer(tick, "<f8") for tick in ticks])


def flat(tables):
    return dict(leaves(tables | {"joint": dict(enumerate(tables["joint"]))}))


def test_a_rig_file_of_format_1_means_what_it_meant():
    bench = rig.load(STORED / "rig-1.toml")
    motor = bench.joint[0].motor
    assert (bench.joint[0].mass, bench.plant.joint[0].mass) == pytest.approx((0.3, 0.33))
    assert (motor.torque_constant, motor.backlash) == pytest.approx((0.012, math.radians(1)))
    assert (bench.loop.rate, motor.thermal_time_constant) == (500, 120)
    run = rig.simulate(bench, duration=1)
    then, now = flat(stored_log()[0]["rig"]), flat(run.bench._resolved())
    assert {key: now[key] for key in then} == then  # its defaults too
    assert run.fault.name == "speed"


def test_a_log_of_format_1_opens_whole(tmp_path):
    (header, rows), run = stored_log(), rig.read_log(STORED / "run-1.mcap")
    assert len(run) == len(rows) > 25
    for column, channel in zip(rows.T, header["channels"], strict=True):
        np.testing.assert_array_equal(run[channel["name"]], column)
        assert run.channels[channel["name"]]._asdict() == channel
    assert [event["kind"] for event in run.events] == ["arm", "fault", "end"]
    assert (run.status, run.fault.name, run.fault.joint) == ("fault", "speed", 2)
    assert run.bench.name == "Format 1"
    write_report(tmp_path / "page.html", [run], False)
    assert "Format 1" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_rig_file_of_a_newer_format_is_refused(tmp_path):
    text = (STORED / "rig-1.toml").read_text(encoding="utf-8")
    newer = text.replace("\nformat = 1\n", "\nformat = 2\nnovelty = true\n")
    assert tomllib.loads(newer)["format"] == 2
    (tmp_path / "rig.toml").write_text(newer, encoding="utf-8")
    with pytest.raises(rig.RigError, match=r"rig\.toml: format: 2 is newer.*Upgrade"):
        rig.load(tmp_path / "rig.toml")
