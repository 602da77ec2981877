"""The error that a user can mend, and help in wording it."""

import difflib
from collections.abc import Iterable


class RigError(Exception):
    """Bad input or no device. The message names the cause and the remedy."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of the known names, or else all of them."""
    names = list(known)
    near = difflib.get_close_matches(name.lower(), names, n=1)
    if near:
        return f"Did you mean '{near[0]}'?"
    return f"Choose from: {', '.join(names)}." if names else "Remove it."
