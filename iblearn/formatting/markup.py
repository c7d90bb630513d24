"""A table as Markdown or LaTeX, in which users' text stays text."""

import re
from collections.abc import Iterator

from iblearn.formatting.blocks import Table

# An underscore inside a word marks nothing, and columns' names are full of them.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=[/\w+-]+[/:])|(?<=www)\.")
_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    # At the start of a row, these would be read as options of the line break before it.
    "[": "{[}",
    "*": "{*}",
}
_LIGATURE = re.compile(r"([-',])(?=\1)")
_NEGATIVE = re.compile(r"^-(?=\d[\d.e+-]*$)")


def markdown(table: Table) -> Iterator[str]:
    """The lines of a table in GitHub's Markdown."""
    header, *rows = ([_MARKDOWN.sub(r"\\\g<0>", cell) for cell in row] for row in table.cells())
    rule = ["--:" if name in table.right else "---" for name in table.columns]
    return (f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def latex(table: Table) -> Iterator[str]:
    """The lines of a `tabular`, with the rules of the booktabs package."""
    header, *rows = (" & ".join(map(_latex_text, row)) + r" \\" for row in table.cells())
    sides = "".join("r" if name in table.right else "l" for name in table.columns)
    yield from (rf"\begin{{tabular}}{{{sides}}}", r"\toprule", header, r"\midrule")
    yield from (*rows, r"\bottomrule", r"\end{tabular}")


def _latex_text(text: str) -> str:
    escaped = text.translate(str.maketrans(_LATEX))
    return _NEGATIVE.sub("$-$", _LIGATURE.sub(r"\1{}", escaped))
