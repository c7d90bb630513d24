"""Terminal output: results on standard output, and notes and progress on standard error."""

import re
import shutil
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import click

from iblearn import Progress
from iblearn.formatting.blocks import UNLIMITED_WIDTH, Block, Note, Table, Text

COMMAND = "iblearn.command"
READS_TOML = "iblearn.reads_toml"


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
            return [*option.secondary_opts, f"--no-{option.name}"][0]
        return option.opts[0] + ("" if value == "True" else f" {value}")

    return re.sub(r"`(\w+)(?:=([^`]+))?`", flag, message)


def show(blocks: Iterable[Block]) -> None:
    for block in blocks:
        if isinstance(block, Table):
            block.write(sys.stdout)
        else:
            for line in replace(block, text=with_flags(block.text)).lines():
                click.echo(line, err=isinstance(block, Note))


def say(line: str = "") -> None:
    """Print a line of results."""
    show([Text(line)])


def note(line: str) -> None:
    """Print a line for the person, on standard error."""
    show([Note(line)])


@contextmanager
def progress_bars() -> Iterator[Callable[[Progress], None]]:
    """A callback that prints messages and, on a terminal, shows bars that leave nothing behind."""
    with ExitStack() as stack:
        bars: dict[str, Any] = {}

        def report(progress: Progress) -> None:
            if progress.total is None:
                note(progress.text)
            elif sys.stderr.isatty():
                if not progress.done:
                    stack.close()
                    bars[progress.text] = stack.enter_context(_bar(progress))
                bars[progress.text](progress.done)

        yield report


@contextmanager
def _bar(first: Progress) -> Iterator[Callable[[int], None]]:
    from rich import console, progress

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), first.text
    with progress.Progress(
        *columns, progress.TimeElapsedColumn(), console=console.Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task("", total=first.total)
        yield lambda done: bar.update(task, completed=done)


def print_wide_table(
    columns: Sequence[str], rows: Sequence[Sequence[object]], *, right: Collection[str] = ()
) -> None:
    """Print a table of any width. Too wide for the terminal, it comes in parts with row numbers."""
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else UNLIMITED_WIDTH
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
        show([Table(columns, rows, right=right)])
        return
    for part in parts:
        numbered = [[number, *(row[i] for i in part)] for number, row in enumerate(rows, 1)]
        show([Table(["#", *(columns[i] for i in part)], numbered, right={"#", *right})])
        say()
