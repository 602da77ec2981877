from html.parser import HTMLParser

import numpy as np

import rig
from gui._report.logs import write_report
from gui._report.plots import peaks
from tests.support.rigs import preset
from tests.support.runs import rig_command


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_a_report_is_self_contained_and_a_name_stays_text(tmp_path):
    name = "<script>alert(1)</script> $\\x{"
    bench = preset("two-link", {"name": name, "joint.1.motor.max_current": 1.2})
    run = rig.simulate(bench, duration=2, log=tmp_path / "a$_{.mcap")
    assert rig_command("report", run.path, run.path, "--out", tmp_path / "a.html").returncode == 0
    page = Page(tmp_path / "a.html")
    assert "script" not in page.tags and name in page.text
    assert page.tags.count("img") >= 7 and all(
        link.startswith(("#", "data:")) for link in page.links
    )
    assert f"{np.count_nonzero(run['limit1']) / 1000:.4g}" in page.text
    assert f"{run.summary['rms_error'][0]:.4g}" in page.text


def test_a_run_that_faulted_at_once_still_has_a_page(tmp_path):
    run = rig.simulate(preset("pendulum", {"sim.position": 6}))
    write_report(tmp_path / "a.html", [run], False)
    assert "Fault: travel" in Page(tmp_path / "a.html").text


def test_a_one_sample_spike_survives_in_a_long_trace():
    y = np.zeros(1_000_003)
    y[[777_777, -2]] = 1, -1
    assert len(peaks(y)) < 4000 and {777_777, 1_000_001} <= set(peaks(y))
