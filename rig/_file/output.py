"""Creating output files: nothing is overwritten unasked, and no half file is left."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rig._errors import RigError


def cannot_write(path: Path, error: OSError) -> RigError:
    return RigError(f"Cannot write {path}: {error.strerror or error}. Choose another place.")


def refuse_existing(path: str | os.PathLike[str], overwrite: bool = False) -> Path:
    """Return the path if a file can be created there. Call it before any long work."""
    target = Path(path).expanduser()
    folder = target.parent
    try:
        if target.is_dir():
            raise RigError(f"{target} is a folder. Give the name of a file.")
        if not overwrite and os.path.lexists(target):
            raise RigError(f"{target} already exists. Choose another name, or remove it first.")
        if not folder.is_dir():
            raise RigError(f"Cannot write {target}: there is no folder {folder}. Create it first.")
    except OSError as error:
        raise cannot_write(target, error) from None
    if not os.access(folder, os.W_OK | os.X_OK):
        raise RigError(f"Cannot write {target}: its folder is read-only. Choose another place.")
    return target


@contextmanager
def new_file(path: str | os.PathLike[str], overwrite: bool = False) -> Iterator[Path]:
    """Yield an unused name with the same suffix. What is written there becomes `path`."""
    target = refuse_existing(path, overwrite)
    draft = target.with_name(f".partial-{secrets.token_hex(6)}{target.suffix}")
    try:
        yield draft
        refuse_existing(target, overwrite)  # it may have appeared meanwhile
        draft.replace(target)
    except OSError as error:
        raise cannot_write(target, error) from None
    finally:
        draft.unlink(missing_ok=True)
