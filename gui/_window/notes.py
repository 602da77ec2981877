"""A run's name and note. They are kept in a text file beside its log, which is never changed."""

from pathlib import Path
from typing import NamedTuple, Self

from rig._file.output import new_file


class Note(NamedTuple):
    name: str = ""
    text: str = ""

    @classmethod
    def of(cls, log: Path) -> Self:
        try:
            content = _beside(log).read_text("utf-8-sig", "replace")
        except OSError:
            return cls()
        name, _, text = content.partition("\n")
        return cls(name.strip(), text.strip())

    def save(self, log: Path) -> None:
        with new_file(_beside(log), overwrite=True) as draft:
            draft.write_text(f"{self.name}\n{self.text}\n", encoding="utf-8")


def _beside(log: Path) -> Path:
    return log.with_suffix(".note.txt")
