"""What commands say and ask. Results go to standard output, and all else to standard error."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import typer

from rig._errors import RigError

if TYPE_CHECKING:
    from rig._file.bench import Bench
    from rig._loop.session import Outcome


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class StatusLine:
    """One line, rewritten in place until it is given "". A file gets only its first wording."""

    def __init__(self) -> None:
        self._shown = ""

    def __call__(self, text: str) -> None:
        if not sys.stderr.isatty():
            if text and not self._shown:
                say(text)
        elif text or self._shown:
            print(f"\r{' ' * len(self._shown)}\r{text}", end="", file=sys.stderr, flush=True)
        self._shown = text


def warn(text: str) -> None:
    say(f"Warning: {text}")


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, allow_nan=False))


def confirm(question: str, otherwise: str = "Pass --yes to arm without being asked.") -> bool:
    """Ask yes or no. With nobody to answer, refuse and say `otherwise`."""
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline() if sys.stdin else ""):
        say("")
        raise RigError(f"There is no terminal to answer from. {otherwise}")
    return answer.strip().lower() in ("y", "yes")


@contextlib.contextmanager
def progress_bar(label: str, total: float = 1.0) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the work done so far. It draws only on a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done)


def conclude(outcome: "Outcome", bench: "Bench", as_json: bool) -> None:
    """Print a run's closing summary, and exit with its status."""
    from rig._loop.summary import describe

    if as_json:
        print_json(outcome.summary)
    else:
        print(describe(outcome.summary, bench))
    if outcome.fault:
        say(f"Fault: {outcome.fault}")
        raise typer.Exit(3)
