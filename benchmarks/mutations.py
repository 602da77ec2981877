"""Breaks each check in the safety code, one at a time, and sees that a test fails.

    python benchmarks/mutations.py [MODULE...]

No file is changed: each mutant replaces one function's code in a forked process. The tests of
the tick run it as plain Python, so nothing is compiled again. It needs `fork`, and so not Windows.
"""

import ast
import copy
import importlib
import inspect
import os
import signal
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LIMITS, PLAUSIBILITY, SUPERVISION = (
    f"tests/rig/safety/test_{name}.py" for name in ("limits", "plausibility", "supervision")
)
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
    "rig._tick.steps": [LIMITS],
    "rig._loop.connection": [SUPERVISION],
    "rig._loop.loop": [SUPERVISION],
    "rig._commission.ready": [HOMING, CHECK],
    "rig._commission.link": [CHECK],
    "rig._commission.dialogue": [HOMING],
    "rig._commission.moves": [HOMING],
    "rig._commission.homing": [HOMING],
}
CALLS = {
    *("narrow", "brake", "limit", "feasible", "supervise", "require_finite", "cut"),
    *("permit", "stop", "_stop", "_doubt", "_watch", "_check_in", "_recall_heat"),
    *("_check_modes", "_check_hardware", "_check_suits", "_check_bounds", "consent", "home"),
}
PATIENCE = 120  # s; a mutant that hangs a test has failed it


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
                found = getattr(found, "py_func", getattr(found, "fget", found))
                yield inspect.unwrap(found), tree


def mutants(module, whole):
    for function, tree in functions(module):
        for node in ast.walk(tree):
            for words, replacement in breaks(node, whole):
                broken = copy.deepcopy(tree, {id(node): replacement})
                line = getattr(node, "lineno", None) or node.pattern.lineno
                yield f"{module.__name__}:{line}: {words}", function, code_of(broken, function)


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


def test(files):
    chosen = ["-k", "not rig_check and not test_ports"]  # another process would not see the mutant
    return pytest.main(["-x", "-p", "no:terminal", "-p", "no:cacheprovider", *chosen, *files])


def survives(function, code, files):
    if not (child := os.fork()):
        signal.alarm(PATIENCE)
        function.__code__ = code
        os._exit(test(files))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status > pytest.ExitCode.INTERRUPTED:
        raise RuntimeError(f"pytest itself failed, with status {status}")
    return status == 0


def main(*names):
    os.chdir(ROOT)
    chosen = {k: v for k, v in (WHOLE | GUARDS).items() if not names or k.endswith(names)}
    if test(sorted({file for files in chosen.values() for file in files})):  # also warms up
        sys.exit("The tests fail with no mutation.")
    total = survivors = 0
    for name, files in chosen.items():
        for words, function, code in mutants(importlib.import_module(name), name in WHOLE):
            total += 1
            if survives(function, code, files):
                survivors += 1
                print(f"survived: {words}", flush=True)
    verdict = "MISSED" if survivors else "met"
    print(f"{survivors} of {total} broken checks failed no test (target 0): {verdict}")
    return survivors


if __name__ == "__main__":
    sys.exit(bool(main(*sys.argv[1:])))
