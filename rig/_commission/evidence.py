"""One file to send with a bug report: a check's results, the versions and the link's bytes."""

import importlib.metadata
import json
import platform
import re
import time
import zipfile
from pathlib import Path
from typing import Any

from rig._device.clock import Clock
from rig._device.link import Link, others_of
from rig._file.bench import Bench
from rig._file.output import new_file

_MOST = 500_000  # reads and writes: about four minutes at 1 kHz


class Traffic:
    """Every read and write on a link, with its time. It stays in memory until the end."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._start = clock, clock.now()
        self._entries: list[tuple[float, str, bytes]] = []
        self._dropped = 0

    def note(self, way: str, data: bytes) -> None:
        if len(self._entries) < _MOST:
            self._entries.append((self._clock.now() - self._start, way, bytes(data)))
        else:
            self._dropped += 1

    def text(self) -> str:
        lines = ["# seconds, > to the device or < from it, and the bytes in hexadecimal"]
        lines += [f"{t:.6f} {way} {data.hex()}" for t, way, data in self._entries]
        lines += [f"# {self._dropped} later entries were left out"] * bool(self._dropped)
        return "\n".join(lines) + "\n"


class TappedLink:
    def __init__(self, link: Link, traffic: Traffic, number: str = "") -> None:
        self._link, self._traffic, self._number = link, traffic, number
        self.others = [TappedLink(x, traffic, str(k)) for k, x in enumerate(others_of(link), 2)]

    def read(self, deadline: float) -> bytes:
        if data := self._link.read(deadline):
            self._traffic.note(f"<{self._number}", data)
        return data

    def write(self, data: bytes) -> None:
        self._traffic.note(f">{self._number}", data)
        self._link.write(data)

    def close(self) -> None:
        self._link.close()


def _versions() -> dict[str, str]:
    needs = importlib.metadata.requires("torquebench") or ()
    names = [re.split(r"[^\w.-]", need)[0] for need in needs if ";" not in need]
    packages = {name: importlib.metadata.version(name) for name in ("torquebench", *names)}
    return {"system": platform.platform(), "python": platform.python_version(), **packages}


def write_evidence(path: Path, bench: Bench, results: dict[str, Any], traffic: Traffic) -> None:
    facts = {"time": time.strftime("%Y-%m-%dT%H:%M:%S%z"), "versions": _versions()}
    report = results | facts | {"rig": bench._resolved()}
    with new_file(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("results.json", json.dumps(report, indent=2) + "\n")
        archive.writestr("link.txt", traffic.text())
        if bench._path:
            archive.writestr("rig.toml", bench._path.read_bytes())
