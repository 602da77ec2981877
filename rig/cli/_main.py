"""The entry point. Each module beside this one that has a `command` is a subcommand."""

import gc
import importlib
import io
import pkgutil
import sys
import threading
from pathlib import Path
from typing import Annotated

import typer

from rig._errors import RigError
from rig.cli._options import Command, Group

_ORDER = ("demo", "init", "sim", "run", "gui", "twin")  # in the help; the rest follow by name
_THREADS_GRACE = 3.0  # s that a thread of the user's gets to finish, once the command has


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"torquebench {version('torquebench')}")
        raise typer.Exit


def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Control a DC-motor rig in real time, or test the same controller in simulation.

    Start with `rig demo`. Exit status: 0 done, 1 a check failed, 2 bad input or no device,
    3 a fault stopped the run.
    """


def application() -> typer.Typer:
    app = typer.Typer(
        cls=Group,
        callback=_top,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    names = [module.name[1:] for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    for name in sorted(names, key=lambda n: (_ORDER.index(n) if n in _ORDER else len(_ORDER), n)):
        module = importlib.import_module(f"rig.cli._{name}")
        if hasattr(module, "command"):
            app.command(name, cls=getattr(module, "PARSER", Command))(module.command)
            for alias in getattr(module, "ALIASES", ()):
                app.command(alias, cls=Command, hidden=True)(module.command)
    return app


def main() -> None:
    gc.set_threshold(100_000)  # collecting while the libraries load takes a fifth of start-up
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(errors="backslashreplace")  # redirected on Windows, it has no τ
    status = 1
    try:
        application()(prog_name="rig")
    except RigError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(status := 2)
    except SystemExit as ending:
        status = ending.code if isinstance(ending.code, int) else int(ending.code is not None)
        raise
    finally:
        if _other_threads():
            timer = threading.Timer(_THREADS_GRACE, _leave_threads, [status])
            timer.daemon = True
            timer.start()


def _other_threads() -> list[threading.Thread]:
    """Those that Python waits for before it exits."""
    main = threading.main_thread()
    return [thread for thread in threading.enumerate() if not thread.daemon and thread is not main]


def _leave_threads(status: int) -> None:
    from rig._file.plugins import user_stack
    from rig._platform import exit_now

    frames = sys._current_frames()
    places = [
        f"The thread '{thread.name}' was still running {_THREADS_GRACE:g} s after the command "
        f"finished, and was ended here:\n{user_stack(frames[thread.ident])}"
        for thread in _other_threads()
        if thread.ident in frames
    ]
    if places:
        exit_now(status, "\n".join([*places, "End it sooner, or start it with daemon=True."]))
