"""What a page is made of, and its HTML. Only a chart's SVG enters it unescaped."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path

import jinja2
from markupsafe import Markup

from iblearn.formatting.figures import NOTHING, plain

_SIGNATURE = b'<meta name="generator" content="iblearn'
_LONGEST_TEXT = 1500


@dataclass(frozen=True)
class Key:
    """An entry of a legend: `marker` is matplotlib's name for the shape that `glyph` shows."""

    label: str
    colour: str
    marker: str
    glyph: str


@dataclass(frozen=True)
class Chart:
    title: str
    svg: Markup


@dataclass(frozen=True)
class Shaded:
    """A table's cell, tinted by a share from 0 to 1."""

    text: str
    share: float


@dataclass(frozen=True)
class Table:
    """The first `names` columns hold text, and the others figures."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str | Shaded]]
    names: int = 1

    @classmethod
    def of(cls, rows: Sequence[dict[str, str]], names: int = 1) -> "Table":
        """Without the columns that are empty in every row."""
        columns = [key for key in rows[0] if any(row[key] not in ("", NOTHING) for row in rows)]
        names = len(set(list(rows[0])[:names]) & set(columns))
        return cls(columns, [[row[key] for key in columns] for row in rows], names)


@dataclass(frozen=True)
class Part:
    """A heading and its caption, over charts, a table or both. `notes` say what is left out."""

    heading: str
    caption: str
    table: Table | None = None
    charts: Sequence[Chart] = ()
    legend: Sequence[Key] = ()
    notes: Sequence[str] = ()
    folded: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    about: str
    parts: Sequence[Part]

    @property
    def size(self) -> int:
        """The bytes of a page that holds only this."""
        return len(render("", [self], []).encode())


@cache
def _template() -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: plain(value, _LONGEST_TEXT) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["cut"] = plain
    return templates.get_template("page.html")


def render(scope: str, sections: Sequence[Section], left_out: Sequence[str]) -> str:
    return _template().render(
        scope=scope,
        sections=sections,
        left_out=left_out,
        version=version("iblearn"),
        written=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
    )


def is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return _SIGNATURE in file.read(200)
