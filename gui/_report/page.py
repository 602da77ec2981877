"""One HTML page from sections of text, tables and figures. All text is escaped."""

import base64
import io
import math
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import jinja2
from matplotlib.figure import Figure

from rig._file.output import new_file


@dataclass(frozen=True)
class Verdict:
    """A table cell, or a paragraph, that stands out."""

    text: str
    tone: Literal["good", "bad", "note"] = "note"


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]  # none, for a list of facts
    rows: Sequence[Sequence[Any]]  # floats are shown to four figures, and None as a dash


@dataclass(frozen=True)
class Tile:
    name: str
    text: str
    tone: Literal["good", "bad"] | None = None


@dataclass(frozen=True)
class Tiles:
    """Headline figures side by side, or if `small`, facts."""

    tiles: Sequence[Tile]
    small: bool = False


Part = str | Verdict | Table | Tiles | Figure


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part] = field(default_factory=list)
    new_page: bool = False  # in print


def write_page(
    path: str | os.PathLike[str], title: str, sections: Sequence[Section], overwrite: bool = False
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    environment.filters |= {"cell": _cell, "image": _image, "kind": lambda x: type(x).__name__}
    page = environment.get_template("page.html").render(
        title=title, sections=sections, version=version("torquebench")
    )
    with new_file(path, overwrite) as draft:
        draft.write_text(page, encoding="utf-8")


def _cell(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "–"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e7 else f"{value:.4g}"
    return value.text if isinstance(value, Verdict) else str(value)


def _image(figure: Figure) -> str:
    """As an image, nothing in a figure can run or reach outside the page."""
    svg = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a user's name in a script the font lacks
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
