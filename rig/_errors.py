"""The error that a user can mend, and help in wording it."""

import difflib
import importlib.util
import sys
from collections.abc import Iterable
from pathlib import Path

PACKAGES = ("rig", "gui", "sim", "controllers", "drivers")
ROOT = Path(__file__).parents[1]  # the folder that holds them


class RigError(Exception):
    """Bad input or no device, before anything moves. Its message gives the cause and remedy."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the known names, or else all of them."""
    names = list(known)
    folded = {each.lower(): each for each in names}
    if near := difflib.get_close_matches(name.lower(), folded, n=1):
        return f"Did you mean '{folded[near[0]]}'?"
    return f"Choose from: {', '.join(names)}." if names else "Remove it."


def refuse_shadows(package: str) -> None:
    """Say so if a user's file, such as their own sim.py, stands in the place of our package."""
    if package not in PACKAGES:
        return
    module = sys.modules.get(package)
    spec = module.__spec__ if module else importlib.util.find_spec(package)
    if spec and spec.origin and Path(spec.origin).parents[1].resolve() != ROOT.resolve():
        raise RigError(
            f"{spec.origin} hides torquebench's own '{package}' package from Python. "
            f"Rename it, for instance to my_{package}."
        )
