"""What `rig check` last found of a rig, kept beside its rig file for arming to look up."""

from pathlib import Path
from typing import Any

import pydantic

from rig._commission.findings import Report
from rig._device.driver import Device
from rig._file.bench import Bench
from rig._file.output import new_file
from rig._file.paths import leaves

# What a check proves. Other keys, such as gains and masses, may change without a new one.
_OF_A_JOINT = (
    *("encoder.counts_per_rev", "encoder.on", "encoder.sign"),
    *("motor.mode", "motor.sign", "motor.gear_ratio"),
)


class _Record(pydantic.BaseModel):
    passed: bool
    simulated: bool
    counts_confirmed: list[int]  # joints, from 1
    settings: dict[str, Any]


def _settings(bench: Bench) -> dict[str, Any]:
    tables = bench._resolved()
    drives = {f"joint.{number}.": joint for number, joint in enumerate(tables["joint"], 1)}
    settings: dict[str, Any] = {}
    for path, table in (
        {"": tables} | drives | {"load_motor.": tables.get("load_motor", {})}
    ).items():
        driver = table.get("driver", {}).items()
        kept = {k: v for k, v in driver if k not in ("port", "baud", "watchdog")}
        settings |= dict(leaves(kept, f"{path}driver."))
        settings |= {path + k: v for k, v in leaves(table) if k in _OF_A_JOINT}
    return settings


def record_path(rig: Path) -> Path:
    return rig.with_name(f"{rig.name}.checked")


def remember(bench: Bench, report: Report) -> None:
    """A check of a twin never replaces one of the bench."""
    last, simulated = _recall(bench), report.simulated
    if not bench._path or (last and simulated and not last.simulated):
        return
    settings, confirmed = _settings(bench), set(report.counts_confirmed)
    if last and last.passed and (last.settings, last.simulated) == (settings, simulated):
        confirmed |= set(last.counts_confirmed)
    record = _Record(
        passed=report.passed,
        simulated=simulated,
        counts_confirmed=sorted(confirmed),
        settings=settings,
    )
    with new_file(record_path(bench._path), overwrite=True) as draft:
        draft.write_text(record.model_dump_json(indent=2) + "\n", encoding="utf-8")


def _recall(bench: Bench) -> _Record | None:
    if not bench._path:
        return None
    try:
        return _Record.model_validate_json(record_path(bench._path).read_bytes())
    except (OSError, ValueError):
        return None


def why_unchecked(bench: Bench, device: Device) -> str | None:
    last, now = _recall(bench), _settings(bench)
    risk = "With a wrong sign or count, a joint can pass its travel limit unseen."
    if last is None or (last.simulated and not device.simulated):
        return f"This rig has never passed `rig check`. {risk} Run it first."
    if not last.passed:
        return f"This rig failed its last `rig check`. {risk} Run it until it passes."
    if changed := [key for key in now | last.settings if now.get(key) != last.settings.get(key)]:
        return f"This rig has not passed `rig check` since {changed[0]} changed. Run it again."
    if unconfirmed := [
        j + 1 for j in range(len(bench.joint)) if j + 1 not in last.counts_confirmed
    ]:
        joints = " and ".join(f"joint {number}" for number in unconfirmed)
        return (
            f"`rig check` could not confirm the counts of {joints}. Run it without --yes, and "
            "move each joint by hand."
        )
    return None
