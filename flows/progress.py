"""The progress bar. It shows on a terminal only, and leaves nothing behind."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn


@contextmanager
def progress_bar(unit: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show a bar for the length of the block. Call what it yields with each amount done."""
    with Progress(
        BarColumn(),
        MofNCompleteColumn(),
        unit,
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    ) as bar:
        task = bar.add_task(unit, total=total)
        yield lambda done: bar.advance(task, done)
