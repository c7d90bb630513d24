"""Telling work in progress from what a dead process left behind.

A marker is a file that its process keeps locked. The system lifts the lock however the process
ends, so no process IDs or clocks are compared, and it works between machines.
"""

import fcntl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def alive(path: Path) -> Iterator[None]:
    """Hold a new marker. Its file stays, to be found abandoned, unless the block removes it."""
    while True:
        with path.open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if path.exists():  # Else it was taken for abandoned before we had the lock.
                yield
                return


def abandoned(paths: Iterable[Path]) -> Iterator[Path]:
    """The markers that nobody holds. Each is removed once the caller has cleaned up after it."""
    for path in paths:
        try:
            file = path.open("r+b")
        except OSError:  # Gone already, or not ours to change.
            continue
        with file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            if path.exists():
                yield path
                path.unlink(missing_ok=True)
