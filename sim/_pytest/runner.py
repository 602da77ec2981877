"""What the `run_rig` fixture hands to a test."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytest

from rig._control.controller import Controller
from rig._errors import RigError
from rig._file.bench import Bench
from rig._file.warnings import load
from rig._log.run import Rows, Run
from rig._loop.session import new_log_name
from sim._pytest.places import Place


class _Run(Run):
    """Skips a test that looks for hidden state where there is none."""

    def __getitem__(self, name: str) -> Rows:
        __tracebackhide__ = True
        if str(name).startswith("true_") and "true_q1" not in self:
            pytest.skip(f"only the simulated plant logs {name}")
        return super().__getitem__(name)


class Runner:
    def __init__(self, place: Place, test: pytest.Item) -> None:
        self._place, self._test = place, test
        self.runs: list[Run] = []

    def __call__(
        self,
        rig: str | os.PathLike[str] | Bench = "rig.toml",
        controller: Controller | None = None,
        *,
        duration: float = 10.0,
        changes: Mapping[str, Any] | None = None,
        allow_fault: bool = False,
    ) -> Run:
        """Run a controller in a test: in simulation, on a twin or on the bench, as pytest is told.

        Args:
            rig: A rig file, relative to the test's file, or a `Bench`.
            controller: The control law. The default is the rig file's.
            duration: How long to run, in s.
            changes: Dotted keys and their new values, as `--set` takes them.
            allow_fault: A fault fails the test unless this is true. Then see `Run.fault`.

        Returns:
            The run.
        """
        __tracebackhide__ = True
        try:
            if isinstance(rig, Bench):
                bench = rig.replace(changes or {})
            else:
                bench = load(self._test.path.parent / rig, changes)
            self._place.admit(bench, changes or {})
            outcome = self._place.run(bench, controller, duration, self._log_name)
            if outcome.interrupted:
                raise KeyboardInterrupt
            made = outcome.read()
        except RigError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        run = _Run(made._header, made._data, made.events, made.path)
        self.runs.append(run)
        if outcome.fault and not allow_fault:
            self._place.halt(f"the fault '{outcome.fault.name}' stopped {self._test.name}")
            pytest.fail(f"The run ended in a fault. {outcome.fault}")
        return run

    def keep_logs(self) -> list[str]:
        """Write the runs that are only in memory, and say where each is."""
        said = []
        for run in self.runs:
            try:
                if run.path is None:
                    run.export(path := self._log_name())
                    run.path = path
                said.append(str(run.path))
            except RigError as error:
                said.append(f"Not kept. {error}")
        return said

    def _log_name(self) -> Path:
        stem = re.sub(r"[^\w.]+", "-", self._test.name, flags=re.ASCII).strip("-")[:80]
        return new_log_name(stem, self._test.config.rootpath / "runs")
