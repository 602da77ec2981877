"""The arguments that several commands share, and how the help shows them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from rig.cli._terminal import warn

if TYPE_CHECKING:
    from rig._file.bench import Bench

Rig = Annotated[
    Path, typer.Argument(metavar="RIG", help="The rig file, or a URDF.", show_default=False)
]
Port = Annotated[
    str | None,
    typer.Option(
        "--port",
        metavar="PORT",
        help="The serial port, or several with commas between. By default, the rig file's.",
    ),
]
Duration = Annotated[
    float | None,
    typer.Option(
        "--duration", metavar="SECONDS", help="How long to run, not counting the time to park."
    ),
]
Log = Annotated[
    Path | None, typer.Option("--log", metavar="FILE", help="Record to this new MCAP file.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Arm without asking.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]
FromFit = Annotated[
    bool, typer.Option("--from-fit", help="Draw plants from the uncertainty that `rig fit` wrote.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a key of the rig file, as in `joint.1.mass=0.3`. Repeatable.",
    ),
]


def _untyped(parameters: list[Any]) -> list[Any]:
    """Typer would show a Python type, such as <bool> or <path>, beside each flag and argument."""
    for parameter in parameters:
        if parameter.param_type_name == "argument" or parameter.is_flag:
            parameter.display_type_rich = lambda ctx: None
    return parameters


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _untyped(super().get_params(ctx))

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """Each metavar has its own brackets and dots already."""
        arguments = [p for p in self.params if p.param_type_name == "argument"]
        return [*(str(argument.metavar) for argument in arguments), "[OPTIONS]"]


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _untyped(super().get_params(ctx))


def load_rig(path: Path, settings: list[str] | None) -> "Bench":
    from rig._file.bench import load
    from rig._file.paths import parse_settings
    from rig._file.warnings import warnings_for

    bench = load(path, parse_settings(settings or ()))
    for warning in warnings_for(bench):
        warn(warning)
    return bench
