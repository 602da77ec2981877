"""Finding tests by name, and checking all that the rig file says of them."""

from collections.abc import Sequence
from pathlib import Path

from rig._errors import RigError, suggest
from rig._file.bench import Bench
from rig._file.plugins import configure, entry_points, find, load_entry, user_failure
from rig._file.section import plain
from rig._procedures.datasheet import Limit, read_limits
from rig._procedures.evidence import PROBES
from rig._procedures.posture import hanging
from rig._procedures.procedure import Procedure
from rig._procedures.shaft import EFFORT_UNITS

_FREE = ("speed", "torque", "response", "breakaway", "envelope", "swing", "endurance")
_PLAIN = (*_FREE, "resistance", "backlash", "heat")
_DYNAMOMETER = ("map", "curve", "ripple", "backdrive", "torque-response")
BUILT_IN = (*_PLAIN, *_DYNAMOMETER, "calibrate")


def installed() -> dict[str, type[Procedure]]:
    names = [*BUILT_IN, *sorted(set(entry_points("procedures")) - set(BUILT_IN))]
    return {name: load_entry("procedures", name) for name in names}


def unit_of(bench: Bench, template: str) -> str:
    j = bench.measure.joint - 1
    motor = bench.joint[j].motor
    return bench._unit(
        template.replace("{effort}", EFFORT_UNITS[motor.mode if motor else "torque"]), j
    )


def listed_tests(bench: Bench) -> dict[str, type[Procedure]]:
    """Those that run unless others are named: the rig file's, or else the usual ones."""
    known, listed = installed(), dict[str, type[Procedure]]()
    usual = _DYNAMOMETER if _loaded(bench) else [name for name in _PLAIN if not known[name]._long]
    for name in bench.measure.tests or usual:
        listed |= _named(bench, name, known, "measure.tests")
    return listed


def choose_tests(bench: Bench, names: Sequence[str]) -> tuple[dict[str, Procedure], list[Limit]]:
    """The named tests, or else the rig file's, with the limits that apply to them."""
    if bench.measure.joint > len(bench.joint):
        raise bench._error("measure.joint", f"must be from 1 to {len(bench.joint)}.")
    if bench.load_motor and bench.load_motor.emulate:
        problem = "makes the tests measure a link that is not there. Pass --set load_motor.emulate="
        raise bench._error("load_motor.emulate", f"{problem}false, and describe what really turns.")
    hanging(bench)  # which refuses a rig that would fall out of its travel
    known, listed = installed(), listed_tests(bench)
    wanted = {} if names else listed
    for name in names:
        file, colon, label = name.rpartition(":")  # typed here, a file is found from here too
        name = f"{Path(file).resolve()}:{label}" if colon and Path(file).is_file() else name
        wanted |= _named(bench, name, known, "TEST")
    if "calibrate" in wanted and len(wanted) > 1:
        raise RigError("Run calibrate by itself, and then the tests with the rig file it writes.")
    known |= listed | wanted
    tables = {plain(name): table for name, table in (bench.measure.model_extra or {}).items()}
    for name in set(tables) - {plain(name) for name in known}:
        raise bench._error(f"measure.{name}", f"there is no such test. {suggest(name, known)}")
    tests = {}
    for name, kind in known.items():
        if name in wanted or plain(name) in tables:
            try:
                tests[name] = kind()
            except BaseException as error:
                raise RigError(f"{kind.__name__}() failed:\n{user_failure(error)}") from None
            configure(tests[name], bench, f"measure.{name}", tables.get(plain(name), {}))
    units = {k: unit_of(bench, unit) for kind in known.values() for k, unit in kind.gives.items()}
    limits = read_limits(bench, units)
    if names:
        limits = [x for x in limits if any(x.name in kind.gives for kind in wanted.values())]
    return {name: tests[name] for name in wanted}, limits


def _loaded(bench: Bench) -> bool:
    return bool(bench.load_motor and bench.load_motor.joint == bench.measure.joint)


def _named(
    bench: Bench, name: str, known: dict[str, type[Procedure]], where: str
) -> dict[str, type[Procedure]]:
    if plain(name) == "all":
        return {each: known[each] for each in (*_PLAIN, *_DYNAMOMETER * _loaded(bench))}
    if ".py" in name:
        try:
            kind = find(bench, "procedure", Procedure, name)
        except RigError as error:
            raise RigError(str(error).replace("procedure.kind", where)) from None
        label = kind.__name__.lower()
        if label in known or label in PROBES:
            raise RigError(f"{name}: there is a test called {label} already. Rename the class.")
        return {label: kind}
    for label, kind in known.items():
        if plain(label) == plain(name):
            return {label: kind}
    own = 'For your own, write "my_file.py:MyClass".'
    problem = f"there is no test '{name}'. {suggest(name, [*known, 'all'])} {own}"
    raise (
        RigError(problem[0].upper() + problem[1:])
        if where == "TEST"
        else bench._error(where, problem)
    )
