"""Terminal output, in which users' text is neither markup nor a control sequence."""

import re
import shutil
import sys
from collections.abc import Collection, Iterable, Sequence

import click

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNLIMITED_WIDTH = 1_000_000
COMMAND = "iblearn.command"
READS_TOML = "iblearn.reads_toml"


def visible(text: str) -> str:
    """The text with its control characters spelled out, as in `\\x1b`."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def with_flags(message: str) -> str:
    """The library names an option as `name` or `name=value`. Here those become the command's flags.

    An experiment file has keys and not flags, so its messages stay as they are.
    """
    context = click.get_current_context(silent=True)
    if context is None or context.meta.get(READS_TOML):
        return message
    command = context.meta.get(COMMAND, context.command)
    options = {option.name: option for option in command.params if isinstance(option, click.Option)}

    def flag(found: re.Match[str]) -> str:
        option, value = options.get(found[1]), (found[2] or "True").strip("'")
        if option is None:
            return found[0]
        if value == "False":
            return option.secondary_opts[0]
        return option.opts[0] + ("" if value == "True" else f" {value}")

    return re.sub(r"`(\w+)(?:=([^`]+))?`", flag, message)


def say(line: str = "") -> None:
    """Print a line of results."""
    click.echo(visible(line))


def note(line: str) -> None:
    """Print a line for the person, on standard error."""
    click.echo(visible(with_flags(line)), err=True)


def print_table(
    columns: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    title: str | None = None,
    right: Collection[str] = (),
) -> None:
    """Print a table of results. `right` names the right-aligned columns; None is a blank cell.

    Cells fold to fit a terminal and are never cut. In a pipe or file, a row is one line.
    """
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in columns:
        header = Text(visible(name))
        table.add_column(header, justify="right" if name in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else visible(str(cell))) for cell in row))
    if title:
        say(title)
    Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH).print(table)


def print_wide_table(
    columns: Sequence[str], rows: Sequence[Sequence[object]], *, right: Collection[str] = ()
) -> None:
    """Print a table of any width. Too wide for the terminal, it comes in parts with row numbers."""
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else _UNLIMITED_WIDTH
    parts: list[list[int]] = []
    free = 0
    for position, name in enumerate(columns):
        width = 2 + max(len(str(cell)) for cell in [name, *(row[position] for row in rows)])
        if width > free:
            parts.append([])
            free = room - len(str(len(rows)))
        parts[-1].append(position)
        free -= width
    if len(parts) == 1:
        print_table(columns, rows, right=right)
        return
    for part in parts:
        numbered = [[number, *(row[i] for i in part)] for number, row in enumerate(rows, 1)]
        print_table(["#", *(columns[i] for i in part)], numbered, right={"#", *right})
        say()
