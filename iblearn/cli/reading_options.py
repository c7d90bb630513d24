"""The flags that override how a file is read."""

import csv
from collections.abc import Callable
from typing import Any

import click


def _columns(name: str, description: str) -> Any:
    def split(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[str]:
        return [
            cell.strip()
            for text in given
            for row in csv.reader([text.replace("\n", " ")])
            for cell in row
        ]

    return click.option(name, multiple=True, metavar="A,B,…", callback=split, help=description)


def _label_pairs(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    """Split at the middle `=`, since labels such as <=50K have their own."""
    labels = {}
    for pair in given:
        signs = [at for at, sign in enumerate(pair) if sign == "=" and pair[at - 1] not in "<>"]
        if len(signs) != 1 or signs[0] in (0, len(pair) - 1):
            raise click.BadParameter(f"{pair!r} is not OLD=NEW.")
        labels[pair[: signs[0]].strip()] = pair[signs[0] + 1 :].strip()
    return labels


_FLAGS = [
    click.option(
        "--target",
        metavar="COLUMN",
        help="The column to predict: a name, or a position (0 is the first, -1 the last).",
    ),
    click.option("--delimiter", help="One character, or comma, semicolon, tab, pipe or space."),
    click.option("--header/--no-header", default=None, help="Whether a line names the columns."),
    click.option("--encoding", help="The text encoding, such as utf-8 or cp1251."),
    click.option("--skip", type=int, metavar="LINES", help="Lines to pass over at the top."),
    _columns("--names", "Names for all the columns."),
    click.option(
        "--multiline/--no-multiline", default=None, help="Whether a quoted cell may span lines."
    ),
    click.option("--sheet", help="The sheet of a workbook, by name or position."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option(
        "--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="How to read 01/02/03."
    ),
    click.option(
        "--missing", multiple=True, metavar="TOKEN", help="One more way to write a missing value."
    ),
    _columns("--numeric", "Columns to use as numbers."),
    _columns("--nominal", "Columns to use as categories."),
    _columns("--ignore", "Columns to keep but not use."),
    _columns("--verbatim", "Columns whose every spelling, NA included, is a value of its own."),
    click.option(
        "--label",
        "labels",
        multiple=True,
        metavar="OLD=NEW",
        callback=_label_pairs,
        help="Rename a class, or merge it into another.",
    ),
    click.option(
        "--max-rejected",
        type=float,
        metavar="SHARE",
        help="The share of lines that may be rejected. [default: 0.05]",
    ),
]


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading flags."""
    for flag in reversed(_FLAGS):
        command = flag(command)
    return command
