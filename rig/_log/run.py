"""A recorded run, in memory."""

import json
import os
import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rig._errors import RigError, suggest
from rig._json import to_json
from rig._log.channel import Channel
from rig._safety.faults import Fault

if TYPE_CHECKING:
    import pandas

    from rig._file.bench import Bench

Rows = NDArray[np.float64]
Event = dict[str, Any]


@dataclass(frozen=True)
class Header:
    """What is known of a run before its first tick."""

    channels: tuple[Channel, ...]
    rig: dict[str, Any]  # the resolved rig file, in SI
    info: dict[str, Any]
    started: int = field(default_factory=time.time_ns, compare=False)  # ns since 1970

    def dumps(self) -> str:
        return to_json(vars(self) | {"channels": [c._asdict() for c in self.channels]})

    @classmethod
    def loads(cls, text: str | bytes) -> "Header":
        fields = json.loads(text)
        channels = tuple(Channel(c["name"], c["unit"], c["source"]) for c in fields["channels"])
        return cls(channels, fields["rig"], fields["info"], fields["started"])


class Run:
    """Every tick of a run, from `rig.simulate`, `rig.run` or `rig.read_log`.

    `run["q1"]` is a channel, as a NumPy array in SI with one value for each tick. `"q1" in run`
    says whether the channel exists, and `len(run)` is the number of ticks.

    Attributes:
        channels: The `Channel` of each name, with its unit and source.
        events: What happened during the run, in order. Each is a dictionary with a `kind` and a
            time `t` in s.
        path: The log's file, or None if the run was not recorded.
    """

    def __init__(
        self,
        header: Header,
        data: Rows,
        events: list[Event],
        path: str | os.PathLike[str] | None = None,
    ) -> None:
        self._header = header
        self._data = data
        self._columns = {channel.name: k for k, channel in enumerate(header.channels)}
        self.channels = {channel.name: channel for channel in header.channels}
        self.events = events
        self.path = None if path is None else Path(path)

    def __getitem__(self, name: str) -> Rows:
        if name not in self._columns:
            raise KeyError(f"The run has no channel {name!r}. {suggest(str(name), self._columns)}")
        return self._data[:, self._columns[name]]

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __len__(self) -> int:
        return len(self._data)

    __iter__ = None  # ticks or names? Neither is obvious, so neither is offered

    @property
    def summary(self) -> dict[str, Any]:
        """The closing summary, as `--json` prints it.

        An interrupted run has only `status`, `fault` and `ticks`.
        """
        for event in reversed(self.events):
            if event["kind"] == "end":
                return event["summary"]
        fault = self.fault
        return {"status": "interrupted", "fault": fault and fault.name, "ticks": len(self)}

    @property
    def status(self) -> str:
        """ "completed", "stopped", "fault", or "interrupted" for a log that has no end."""
        return self.summary["status"]

    @property
    def fault(self) -> Fault | None:
        """The `Fault` that stopped the run, or None."""
        for event in self.events:
            if event["kind"] == "fault":
                return Fault(**{key: event[key] for key in Fault("")._fields() if key in event})
        return None

    @property
    def damage(self) -> list[str]:
        """A sentence for each place where the log's file is damaged. A sound log has none."""
        return [event["detail"] for event in self.events if event["kind"] == "damage"]

    @cached_property
    def bench(self) -> "Bench":
        """The rig as it was run, with every override applied."""
        from rig._file.bench import Bench

        return Bench._from_data(self._header.rig)

    @property
    def metrics(self) -> dict[str, float]:
        """Figures such as `run.metrics["overshoot1"]`, in SI. Parking is left out."""
        from rig._log.metrics import metrics_of

        return metrics_of(self, self.bench)

    def require(self, **most: Any) -> None:
        """Assert that the run had no fault, and that no metric is above its limit.

        Args:
            **most: The most that each metric may be, as in `rms_error="1 deg"`. Give one value for
                all joints, or a list. With no arguments, the rig file's `[requirements]` are used.

        Raises:
            AssertionError: With each measured value beside its limit.
        """
        __tracebackhide__ = True
        from rig._log.metrics import shortfall

        if report := shortfall(self, most):
            raise AssertionError(report)

    def export(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the run to a file, for other programs.

        Args:
            path: The file to write. Its suffix chooses the format: .csv, .mat, .npz or .mcap.
            overwrite: Whether an existing file may be replaced.
        """
        from rig._log.export import export

        export(self, path, overwrite)

    def to_dataframe(self) -> "pandas.DataFrame":
        """Return a pandas copy with a row for each tick and a column for each channel.

        `t` is one of the columns, and `attrs["units"]` gives each column's unit. It needs `pip
        install 'torquebench[pandas]'`.
        """
        try:
            import pandas
        except ImportError:
            remedy = "Install it: pip install 'torquebench[pandas]'"
            raise RigError(f"to_dataframe needs pandas. {remedy}") from None
        frame = pandas.DataFrame(self._data, columns=list(self.channels), copy=True)
        frame.attrs["units"] = {name: channel.unit for name, channel in self.channels.items()}
        return frame

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "bench"}

    def __repr__(self) -> str:
        fault = self.fault
        status = f"{self.status} ({fault.name})" if fault else self.status
        status += ", damaged" * bool(self.damage)
        seconds = self._data[-1, 0] if len(self) else 0
        size = f"{len(self)} ticks to t = {seconds:g} s, {len(self.channels)} channels"
        return f"<Run {status}: {size}{f', {self.path}' if self.path else ''}>"
