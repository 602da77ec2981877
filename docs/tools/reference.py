"""Write docs/reference from the source: `python -m docs.tools.reference`."""

from collections.abc import Iterator
from pathlib import Path

import typer

from docs.tools import keys, names
from docs.tools.markdown import sentence, table
from rig._log import meanings
from rig.cli._main import application

FOLDER = Path(__file__).parents[1] / "reference"
NOTICE = "<!-- Made from the source by `python -m docs.tools.reference`. Do not edit. -->"


def commands() -> Iterator[str]:
    top = typer.main.get_command(application())
    shown = {name: command for name, command in top.commands.items() if not command.hidden}
    yield "# Commands"
    yield (
        "`rig COMMAND --help` prints the same text. Results go to standard output, and all else to "
        "standard error. [First run](../first-run.md#exit-status-and-output) has the exit statuses."
    )
    rows = [(f"[`rig {n}`](#rig-{n})", c.help.split("\n\n")[0]) for n, c in shown.items()]
    yield table(("Command", "What it does"), rows)
    for name, command in shown.items():
        yield f"## `rig {name}`"
        yield f"```console\nrig {name} {' '.join(command.collect_usage_pieces(None))}\n```"
        yield command.help
        yield table(("Argument", "Meaning"), map(_argument, command.params))


def _argument(parameter) -> tuple[str, str]:
    words, text = [parameter.metavar], sentence(parameter.help or "")
    if parameter.param_type_name == "option":
        words = [", ".join(parameter.opts), *words * (not parameter.is_flag)]
        if parameter.required:
            text += " Required."
        elif type(parameter.default) in (int, float):
            text += f" The default is {parameter.default:g}."
    return f"`{' '.join(filter(None, words))}`", text


def channels() -> Iterator[str]:
    yield "# Log channels"
    yield (
        "Each row of a [log](../log.md) holds the state at its time, and the effort applied "
        "from then on. *N* is the joint's number, so `qN` is `q1`, `q2` and so on. On a sliding "
        "joint, read m for rad and N for N m."
    )
    yield (
        "A run has a channel only if the rig has what the channel describes. While a motor's "
        "constants are unknown, the channels that need them are NaN. Each [sensor](../sensors.md) "
        "adds a channel under its own name, and a force sensor adds one for each axis."
    )
    sections = {
        "Time and motion": (meanings.MOTION, ""),
        "Torque, voltage and current": (
            meanings.EFFORT,
            "[The model](../model.md#torque-and-where-it-is-taken) shows where each torque acts.",
        ),
        "Energy": (meanings.ENERGY, "These make up the [ledger](../model.md#the-energy-ledger)."),
        "From controllers": (
            meanings.CONTROLLERS,
            "The [list of laws](controllers.md) says which law logs which.",
        ),
        "The load motor": (meanings.LOAD_MOTOR, "These are of a [load motor](../dynamometer.md)."),
        "From devices": (meanings.DEVICES, "A device adds whichever of these it can measure."),
        "From the simulated plant": (
            meanings.PLANT,
            "A simulation also logs the plant's own state, mean efforts and ledger, with `true_` "
            "before the usual name, as in `true_q1` and `true_work_external`. These are its alone:",
        ),
    }
    for title, (listed, introduction) in sections.items():
        yield from filter(None, (f"## {title}", introduction))
        rows = [(f"`{name}`", keys.unit(unit), text) for name, (unit, text) in listed.items()]
        yield table(("Channel", "Unit", "Meaning"), rows)


def pages() -> dict[Path, str]:
    makers = {
        "commands": commands,
        "rig-file": keys.rig_file,
        "controllers": keys.controllers,
        "drivers": keys.drivers,
        "tests": keys.procedures,
        "channels": channels,
        "python": names.python,
        "analysis": names.analysis,
    }
    made = {}
    for name, make in makers.items():
        title, *blocks = make()
        made[FOLDER / f"{name}.md"] = "\n\n".join([title, NOTICE, *blocks]) + "\n"
    return made


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
