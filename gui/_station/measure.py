"""The process that runs `rig measure` for the window, on one unit or on a batch."""

import contextlib
import time
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np

from gui._report.batch import write_batch
from gui._report.datasheet import write_datasheet
from gui._station.attendant import Attendant
from rig._child import Parent
from rig._device.driver import Device
from rig._file.bench import Bench, load
from rig._loop.session import new_log_name
from rig._procedures.batch import read_batch
from rig._procedures.datasheet import Datasheet, Finding, Measured
from rig._procedures.display import sentence, title_of
from rig._procedures.job import Job
from rig._procedures.procedure import Plot
from rig._procedures.sequence import Live, Operator
from sim._twin.process import running_twin

_SHOW_EVERY = 0.08  # s
_POINTS = 1000  # of a curve, at most


class Measuring:
    def __init__(self, attendant: Attendant) -> None:
        self._attendant, self._window, self._order = attendant, attendant.window, attendant.order
        self._unshown: deque[Live] = deque()  # the loop must not wait for the window
        self._shown = 0.0
        attendant.meanwhile = self._show_live

    def run(self) -> None:
        order, attendant = self._order, self._attendant
        bench = load(order["path"], order["changes"])
        operator = Operator(
            attendant.tell,
            attendant.ask,
            order["consent"],
            order["operator"],
            self._unshown.append,
            lambda: attendant.stopped,
            self._found,
            self._connected,
        )
        with contextlib.ExitStack() as stack:
            port = order["port"]
            if order["target"] == "twin":
                port = stack.enter_context(running_twin(bench))
            elif order["target"] == "plant":
                bench = _off_the_bench(bench)
            job = Job(bench, write_datasheet, order["tests"], port, order["changes"])
            folder = Path(order["folder"])
            if order["batch"]:
                self._batch(job, operator, folder / order["batch"])
            else:
                folder = new_log_name(bench, folder, "")
                self._conclude(job.measure(operator, folder, order["serial"]))

    def _batch(self, job: Job, operator: Operator, folder: Path) -> None:
        def next_serial() -> str | None:
            answer = self._attendant.wait_for("serial")
            return answer if isinstance(answer, str) else None

        batch = None
        for sheet in job.batch(operator, folder, next_serial):
            self._conclude(sheet)
            batch = read_batch([folder])
            units = [(unit.label, unit.verdict, " ".join(unit.reasons)) for unit in batch.units]
            self._window.say("batch", headline=batch.headline(), units=units[::-1])
        if batch:
            write_batch(page := new_log_name("batch", folder, ".html"), batch)
            self._window.say("report", path=str(page))

    def _show_live(self, now: bool = False) -> None:
        if self._unshown and (now or time.monotonic() - self._shown > _SHOW_EVERY):
            self._shown, rows = time.monotonic(), []
            with contextlib.suppress(IndexError):
                while True:
                    rows.append(self._unshown.popleft()._asdict() | {"read": None})
            self._window.say("live", rows=rows)

    def _connected(self, device: Device) -> None:
        self._window.say("device", description=device.description, simulated=device.simulated)

    def _found(self, finding: Finding) -> None:
        self._show_live(now=True)
        rows = [_row(result, "", None) for result in finding.results]
        self._window.say("found", test=finding.test, status=finding.status, results=rows)

    def _conclude(self, sheet: Datasheet) -> None:
        self._show_live(now=True)
        results, limits, findings = sheet.results, sheet.limits, sheet.findings
        rows = [
            _row(result, str(limit), limit.passes(result))
            if (result := results.get(limit.name))
            else (title_of(limit.name), "not measured", str(limit), False)
            for limit in limits
        ]
        limited = {limit.name for limit in limits}
        rows += [_row(result, "", None) for name, result in results.items() if name not in limited]
        plots = sorted((p for f in findings for p in f.plots), key=lambda plot: -plot.rank)
        self._window.say(
            "sheet",
            summary=sheet.summary(),
            erred=any(f.status == "error" for f in findings),
            reasons=[
                f"{title_of(f.test)}: {f.status}. {sentence(f.reason)}"
                for f in findings
                if f.status != "done"
            ],
            results=rows,
            plots=[_plain_plot(plot) for plot in plots],
        )


def _off_the_bench(bench: Bench) -> Bench:
    """A device that the rig file names must stay shut while the window says SIMULATION."""
    return bench.replace({"driver": {"kind": "sim"}})


def _row(result: Measured, limit: str, passed: bool | None) -> tuple[str, str, str, bool | None]:
    return title_of(result.name), f"{result}{', estimated' * result.estimated}", limit, passed


def _plain_plot(plot: Plot) -> dict[str, Any]:
    series = {
        name: np.array(xy)[:, :: 1 if plot.shades else len(xy[0]) // _POINTS + 1]
        for name, xy in plot.series.items()
    }
    kinds = {"dots": plot.points, "log": plot.log, "bars": plot.bars, "shades": plot.shades}
    return {
        "title": f"{plot.title}: {plot.y}".lstrip(": "),
        "across": plot.x,
        "series": series,
        **kinds,
    }


def serve(window: Parent) -> None:
    attendant = Attendant(window)
    attendant.carry_out(lambda: Measuring(attendant).run())
