"""Breaks each check in the safety code, one at a time, and sees that a test fails.

    python -m benchmarks.mutations [MODULE...]

No file is changed: each mutant replaces one function's code in a forked process. The tests of
the tick run it as plain Python, so nothing is compiled again, and a mutant meets only the tests
that reach its line, quickest first. It needs `fork`, and so not Windows.
"""

import ast
import collections
import copy
import importlib
import inspect
import os
import signal
import sys
import time
import types

import pytest

from benchmarks.targets import verdict

LIMITS, PLAUSIBILITY, SUPERVISION = (
    f"tests/rig/safety/test_{name}.py" for name in ("limits", "plausibility", "supervision")
)
BEFORE_ARMING = "tests/rig/safety/test_before_arming.py"
STEPPING = "tests/rig/loop/test_stepping.py"
HOMING, CHECK = (f"tests/rig/commission/test_{name}.py" for name in ("homing", "check"))
# Here every condition, each of its clauses and every clamp is a check.
WHOLE = {
    "rig._safety.supervisor": [LIMITS],
    "rig._safety.limits": [LIMITS],
    "rig._safety.braking": [LIMITS],
    "rig._safety.plausibility": [PLAUSIBILITY],
    "rig._safety.stages": [SUPERVISION],
}
# Here a check is a condition that raises, or one of the calls below.
GUARDS = {
    "rig._tick.tick": [LIMITS, PLAUSIBILITY],
    "rig._tick.interface": [LIMITS],
    "rig._loop.connection": [SUPERVISION, BEFORE_ARMING],
    "rig._loop.loop": [SUPERVISION],
    "rig._loop.exchange": [SUPERVISION],
    "sim._session": [STEPPING],
    "rig._commission.ready": [HOMING, CHECK],
    "rig._commission.link": [CHECK],
    "rig._commission.dialogue": [HOMING],
    "rig._commission.moves": [HOMING],
    "rig._commission.homing": [HOMING],
    "rig._commission.hanging": [HOMING],
    "rig._loop.travel": [BEFORE_ARMING],
}
CALLS = {
    *("narrow", "brake", "limit", "feasible", "require_finite", "cut", "trip"),
    *("check_sample", "check_plausible", "check_command", "_end", "_disarm"),
    *("permit", "stop", "_stop", "_check_in", "_recall_heat"),
    *("check_modes", "_check_hardware", "_check_suits", "_check_bounds", "consent", "home"),
}
# These only save time, or repeat what is checked elsewhere: without them each result is the same.
HARMLESS = {
    (
        "check_plausible",
        "never not (settings.checks_jump or settings.checks_stall or settings.checks_runaway)",
    ): "each check has its own switch",
    ("feasible", "without the clause m.supply_current < np.inf"): "the bounds are then infinite",
    (
        "brake",
        "never inertia * spare > (asked - holding - p.static) * within",
    ): "the bound is then beyond the request",
    ("_check_load_stall", "without the clause most > 0"): "0 over 0 is NaN, which is no effort",
    ("supply_draw", "never p.mode == PASSIVE"): "its supply is infinite, so its draw is 0",
    ("_supply_share", "never m.supply_current == np.inf"): "the search then gives the most",
    ("_supply_share", "never low == most"): "the search then stays there",
    ("_effort", "without the clause p.known"): "only a voltage law may drive an unknown motor",
}
LONGEST = 20  # s of CPU time; a mutant that hangs a test has failed it


def name_of(call):
    return getattr(call.func, "attr", getattr(call.func, "id", ""))


def breaks(node, whole):
    """Each way to break one node: words for it, and what takes its place."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        if name_of(node.value) in CALLS:
            yield f"without {ast.unparse(node)}", ast.Pass()
    elif isinstance(node, ast.If):
        if whole or any(isinstance(line, ast.Raise) for line in node.body):
            never = ast.If(ast.Constant(False), node.body, node.orelse)
            yield f"never {ast.unparse(node.test)}", never
    elif isinstance(node, ast.match_case) and isinstance(node.body[0], ast.Raise):
        never = ast.match_case(node.pattern, ast.Constant(False), node.body)
        yield f"never {ast.unparse(node.pattern)}", never
    elif isinstance(node, ast.BoolOp) and whole:
        for clause in node.values:
            rest = [value for value in node.values if value is not clause]
            shorter = ast.BoolOp(node.op, rest) if len(rest) > 1 else rest[0]
            yield f"without the clause {ast.unparse(clause)}", shorter
    elif isinstance(node, ast.Call) and whole and name_of(node) == "clip":
        yield f"without {ast.unparse(node)}", node.args[0]


def functions(module):
    """Each function and method of a module, as plain Python, with its syntax."""
    for node in ast.parse(inspect.getsource(module)).body:
        owner = getattr(module, node.name) if isinstance(node, ast.ClassDef) else module
        for tree in node.body if isinstance(node, ast.ClassDef) else [node]:
            if isinstance(tree, ast.FunctionDef):
                found = vars(owner)[tree.name]
                found = getattr(found, "function", getattr(found, "fget", found))
                yield inspect.unwrap(found), tree


def mutants(module, whole):
    for function, tree in functions(module):
        for node in ast.walk(tree):
            for words, replacement in breaks(node, whole):
                broken = copy.deepcopy(tree, {id(node): replacement})
                # Only a test that enters a branch can miss it.
                part = node.body[0] if isinstance(node, ast.If | ast.match_case) else node
                lines = {(module.__file__, n) for n in range(part.lineno, part.end_lineno + 1)}
                yield words, lines, function, code_of(broken, function)


def code_of(tree, function):
    tree.decorator_list = []
    holder = ast.ClassDef("Holder", [], [], [tree], [])  # for a method that calls super()
    body = ast.fix_missing_locations(ast.Module([holder], []))
    code = compile(body, function.__code__.co_filename, "exec")
    for name in ("Holder", tree.name):
        code = next(
            c for c in code.co_consts if isinstance(c, types.CodeType) and c.co_name == name
        )
    return code


class Mutations:
    """A pytest plugin. It notes the lines that each test reaches, and then tries each mutant."""

    def __init__(self, chosen):
        self.modules = {importlib.import_module(name): files for name, files in chosen.items()}
        self.files = {module.__file__ for module in self.modules}
        self.reached, self.cost = collections.defaultdict(set), {}
        self.failed = False

    def pytest_runtest_logreport(self, report):
        self.failed |= report.failed

    def passes(self, item):
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
        return not self.failed

    def trace(self, item):
        def line(frame, *_):
            reached.add((frame.f_code.co_filename, frame.f_lineno))
            return line

        reached, began = self.reached[item], time.process_time()
        sys.settrace(lambda frame, *_: line if frame.f_code.co_filename in self.files else None)
        passed = self.passes(item)
        sys.settrace(None)
        self.cost[item] = time.process_time() - began
        if not passed:
            give_up(f"{item.nodeid} fails with no mutation.")

    def survives(self, codes, items):
        if not (child := os.fork()):
            try:
                signal.setitimer(signal.ITIMER_PROF, LONGEST + sum(map(self.cost.get, items)))
                for function, code in codes:
                    function.__code__ = code
                os._exit(not all(map(self.passes, items)))
            finally:
                os._exit(1)  # a test let an interrupt escape
        return os.waitpid(child, 0)[1] == 0

    def pytest_runtestloop(self, session):
        for item in session.items:
            self.trace(item)
        items, counts = sorted(session.items, key=self.cost.get), collections.Counter()
        intact = [(f, code_of(tree, f)) for m in self.modules for f, tree in functions(m)]
        if not self.survives(intact, items):
            give_up("The tests fail in a forked process, with no mutation.")
        for module, files in self.modules.items():
            own = [item for item in items if item.nodeid.startswith(tuple(files))]
            for words, lines, function, code in mutants(module, module.__name__ in WHOLE):
                outcome, why = "caught", HARMLESS.get((function.__name__, words))
                if self.survives([(function, code)], [i for i in own if lines & self.reached[i]]):
                    outcome = "harmless" if why else "survived"
                    place = f"{module.__name__}:{min(lines)[1]}"
                    print(f"{outcome}: {place}: {words}{f' ({why})' if why else ''}", flush=True)
                counts[outcome] += 1
        session.testsfailed = survived = counts["survived"]
        print(
            f"Of {counts.total()} broken checks, {counts['caught']} failed a test, "
            f"{counts['harmless']} change no result, and {survived} went unnoticed (target 0): "
            f"{verdict(not survived)}"
        )
        return True


def give_up(reason):
    print(f"Not measured. {reason}")
    pytest.exit(reason, 1)


def main(*names):
    chosen = {k: v for k, v in (WHOLE | GUARDS).items() if not names or k.endswith(names)}
    files = sorted({file for files in chosen.values() for file in files})
    quiet = ["-s", "-p", "no:terminal", "-p", "no:cacheprovider", "-p", "no:pytest-qt"]
    options = ["-o", "addopts=--import-mode=importlib", "-W", "ignore"]
    in_process = ["-k", "not rig_check"]  # another would not see the mutant
    return pytest.main([*quiet, *options, *in_process, *files], plugins=[Mutations(chosen)])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
