"""What the paths given to `rig report` stand for: some logs, or a batch of units."""

from collections.abc import Sequence
from pathlib import Path

from rig._errors import RigError
from rig._log.opening import read_opening
from rig._log.reader import read_log
from rig._procedures.batch import RECORD, Batch, batch_of, read_record, records_in, tested
from rig._procedures.findings import from_logs


def gather(paths: Sequence[Path]) -> list[Path] | Batch:
    """One unit's folder stands for its logs. Each folder of bench tests' logs is one unit."""
    if len(paths) == 1 and (paths[0] / RECORD).is_file() and any(paths[0].glob("*.mcap")):
        return sorted(paths[0].glob("*.mcap"))
    logs = [path for path in paths if not (path.is_dir() or path.suffix.lower() == ".json")]
    records = {
        record.resolve(): record
        for path in paths
        if path not in logs
        for record in records_in(path)
    }
    units: dict[Path, list[Path]] = {}
    for log in filter(_of_a_bench_test, logs):
        units.setdefault(log.resolve().parent, []).append(log)
    if not records and len(units) < 2:
        return logs
    if others := set(logs) - {log for own in units.values() for log in own}:
        raise RigError(f"{min(others)} is not from `rig measure`. Report it apart from the units.")
    tests = [read_record(record) for record in records.values()]
    recorded = {record.parent for record in records}
    for own in [own for folder, own in units.items() if folder not in recorded]:
        tests.append(tested(from_logs([read_log(log) for log in own]).summary(), own[0].parent))
    return batch_of(tests)


def _of_a_bench_test(log: Path) -> bool:
    try:
        with log.open("rb") as file:
            return "held" in read_opening(file, log)[0].rig.get("controller", {})
    except OSError as error:
        raise RigError(f"{log}: {error.strerror}. Check the path.") from None
