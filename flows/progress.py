"""How a job tells its caller what it is doing: through a callback, or not at all."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from threading import Lock


@dataclass(frozen=True)
class Progress:
    """`done` of `total` of what `text` names. Without a total, `text` is a message."""

    text: str
    done: int = 0
    total: int | None = None


Callback = Callable[[Progress], object]
_callback: ContextVar[Callback | None] = ContextVar("progress", default=None)


@contextmanager
def reporting_to(callback: Callback | None) -> Iterator[None]:
    """Send the block's progress to the callback."""
    outer = _callback.set(callback)
    try:
        yield
    finally:
        _callback.reset(outer)


def announce(message: str) -> None:
    if callback := _callback.get():
        callback(Progress(message))


def counter(unit: str, total: int) -> Callable[[int], None]:
    """Start counting. Call the result, from any thread, with each amount done."""
    callback, lock, done = _callback.get(), Lock(), 0

    def advance(amount: int) -> None:
        nonlocal done
        with lock:
            done += amount
            if callback and total:
                callback(Progress(unit, done, total))

    advance(0)
    return advance
