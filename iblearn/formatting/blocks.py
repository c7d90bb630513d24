"""What a result is shown as, in a terminal and in a notebook. Users' text stays text in both."""

import html
import io
import re
import textwrap
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TextIO

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
UNLIMITED_WIDTH = 1_000_000
_PARAGRAPH_WIDTH = 79


def visible(text: str) -> str:
    """The text with its control characters spelled out, as in `\\x1b`."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


@dataclass(frozen=True)
class Text:
    """A line of the result or, with an `indent` for its later lines, a paragraph."""

    text: str = ""
    indent: str | None = None

    def lines(self) -> list[str]:
        if self.indent is None:
            return [visible(self.text)]
        style = {"subsequent_indent": self.indent, "break_on_hyphens": False}
        return textwrap.wrap(visible(self.text), _PARAGRAPH_WIDTH, **style)  # type: ignore[arg-type]


class Note(Text):
    """A line about the result, which a command keeps off standard output."""


@dataclass(frozen=True)
class Table:
    """`right` names the right-aligned columns, and None is a blank cell."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    right: Collection[str] = ()

    def cells(self) -> list[list[str]]:
        """The header, and then the rows."""
        rows = [self.columns, *self.rows]
        return [["" if cell is None else visible(str(cell)) for cell in row] for row in rows]

    def write(self, file: TextIO) -> None:
        """Cells fold to fit a terminal and are never cut. Elsewhere, a row is one line."""
        from rich import box, console, table, text

        grid = table.Table(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
        )
        header, *rows = self.cells()
        for name, shown in zip(self.columns, header, strict=True):
            is_right = name in self.right
            grid.add_column(
                text.Text(shown), justify="right" if is_right else "left", overflow="fold"
            )
        for row in rows:
            grid.add_row(*map(text.Text, row))
        width = None if file.isatty() else UNLIMITED_WIDTH
        console.Console(file=file, width=width, force_jupyter=False).print(grid)

    def as_html(self) -> str:
        sides = ["right" if name in self.right else "left" for name in self.columns]

        def row(tag: str, cells: list[str]) -> str:
            pairs = zip(sides, map(html.escape, cells), strict=True)
            return "".join(f'<{tag} style="text-align:{s}">{c}</{tag}>' for s, c in pairs)

        header, *rows = self.cells()
        body = "".join(f"<tr>{row('td', cells)}</tr>" for cells in rows)
        return f"<table><thead><tr>{row('th', header)}</tr></thead><tbody>{body}</tbody></table>"


Block = Text | Table


class Displayed:
    """A result that shows as its `blocks`."""

    def blocks(self) -> Iterator[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        out = io.StringIO()
        for block in self.blocks():
            if isinstance(block, Table):
                block.write(out)
            else:
                out.writelines(f"{line}\n" for line in block.lines())
        return out.getvalue().strip("\n")

    def _repr_html_(self) -> str:
        parts = (
            block.as_html() if isinstance(block, Table) else f"<p>{html.escape(block.text)}</p>"
            for block in self.blocks()
            if isinstance(block, Table) or block.text
        )
        # The classes keep a notebook from taking a user's dollar signs for mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
