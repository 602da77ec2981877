"""The reference of the Python names, from their signatures and Google-style docstrings."""

import inspect
import textwrap
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import griffe

import rig
from docs.tools.markdown import table
from rig._procedures.shaft import Shaft
from sim._pytest.runner import Runner

SHAPES = (
    "Values are in SI, and n is the number of joints. On a sliding joint, read m for rad and N for "
    "N m. Joints count from 1 in keys and channels, and from 0 in arrays."
)
GROUPS = {
    "Loading and running": ("load", "Bench", "simulate", "run", "connect", "Session"),
    "Writing a controller": (
        *("Controller", "State", "Reference", "Model", "parameter", "signal", "compiled"),
    ),
    "Runs and logs": ("Run", "Channel", "read_log", "replay"),
    "Fitting and learning": ("fit", "Fit", "make_env", "make_vector_env"),
    "Writing a driver": ("Driver", "Device", "Sample", "Twin", "DriverTests"),
    "Writing a bench test": ("Procedure",),
    "Errors": ("RigError", "Fault"),
}
# Users are handed these, or derive from them, so their constructors are not shown.
NOT_CALLED = (
    *("Bench", "Session", "Run", "Fit", "Result", "RigError", "State", "Reference", "Shaft"),
    *("Controller", "Driver", "Procedure", "DriverTests"),
)


def sections(value: Any) -> list[griffe.DocstringSection]:
    return griffe.Docstring(inspect.getdoc(value) or "").parse("google", warnings=False)


def members(kind: type) -> dict[str, Any]:
    """Its public methods and properties, in the order of the source."""
    ours = [base for base in kind.__mro__[::-1] if base.__module__.startswith(("rig", "sim"))]
    return {
        name: value
        for base in ours
        for name, value in vars(base).items()
        if not name.startswith(("_", "test_", "model_"))
        if inspect.isfunction(value) or isinstance(value, property | cached_property)
    }


def _call(name: str, value: Any) -> str:
    given = inspect.signature(value).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in given if p.name != "self"]
    text = str(inspect.Signature(bare)).replace("=Ellipsis", "=...")
    call = textwrap.fill(f"{name}{text}", 80, subsequent_indent="    ")
    return f"```py\n{call}\n```"


def _text(value: Any, properties: list[tuple[str, str]] | None = None) -> Iterator[str]:
    attributes = []
    for section in sections(value):
        match section.kind.value:
            case "text":
                yield section.value
            case "parameters":
                rows = [(f"`{each.name}`", each.description) for each in section.value]
                yield table(("Argument", "Meaning"), rows)
            case "attributes":
                attributes = [(f"`{each.name}`", each.description) for each in section.value]
            case "raises":
                yield from (f"**Raises** `{e.annotation}`. {e.description}" for e in section.value)
            case kind:
                lines = [": ".join(filter(None, (e.name, e.description))) for e in section.value]
                yield f"**{kind.capitalize()}:** {' '.join(lines)}"
    if attributes or properties:
        yield table(("Attribute", "Meaning"), attributes + (properties or []))


def _entry(name: str, value: Any, level: str = "###") -> Iterator[str]:
    yield f"{level} `{name}`"
    if value.__name__ not in NOT_CALLED:
        yield _call(name, value)
    own = members(value) if inspect.isclass(value) else {}
    methods = {key: member for key, member in own.items() if inspect.isfunction(member)}
    properties = [(f"`{key}`", inspect.getdoc(own[key])) for key in own if key not in methods]
    yield from _text(value, properties)
    for key, method in methods.items():
        yield from _entry(f"{name.rpartition('.')[2]}.{key}", method, f"{level}#")


def python() -> Iterator[str]:
    yield "# Python names"
    yield (
        "`import rig` gives all of these. [Using it from Python](../api.md) shows how they fit "
        "together, and `rig.analysis` has [its own page](analysis.md)."
    )
    yield SHAPES
    listed = {name for group in GROUPS.values() for name in group} | {"analysis"}
    others = {"Other names": tuple(name for name in rig.__all__ if name not in listed)}
    for title, group in (GROUPS | others).items():
        yield from [f"## {title}"] * bool(group)
        for name in group:
            yield from _entry(f"rig.{name}", getattr(rig, name))
        if "Procedure" in group:
            yield from _entry("shaft", Shaft)
    yield "## The pytest fixture"
    yield from _entry("run_rig", Runner.__call__)


def analysis() -> Iterator[str]:
    yield "# `rig.analysis`"
    yield (
        "Each function returns a [`Result`](#result), and raises `rig.RigError` with the reason if "
        "the answer is undefined. [Analysis](../analysis.md) helps you choose among them."
    )
    yield f"{SHAPES} A state may also be one number for all joints, or text with a unit."
    for name in rig.analysis.__all__:
        yield from _entry(name, getattr(rig.analysis, name), "##")
