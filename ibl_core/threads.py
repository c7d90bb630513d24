"""Work spread over as many threads as BLAS is allowed, with BLAS itself held to one.

Our matrix products are cache-sized, too small for BLAS to share out well. Taking the count from
BLAS makes `OMP_NUM_THREADS`, `threadpoolctl` and joblib's workers limit us too.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads the BLAS that compiled code calls)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


class _BlasHold:
    """The limit is the whole process's, so the first caller in sets it and the last lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._allowed: list[int] = []

    def __enter__(self) -> int:
        with self._lock:
            if not self._holders:
                self._allowed = [library.num_threads for library in _blas().lib_controllers]
                for library in _blas().lib_controllers:
                    library.set_num_threads(1)
            self._holders += 1
            return min(self._allowed, default=1)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                for library, count in zip(_blas().lib_controllers, self._allowed, strict=True):
                    library.set_num_threads(count)


_hold = _BlasHold()


class Team:
    """Threads that share out a list of jobs. The caller is one of them, so it sees Ctrl-C."""

    def __init__(self, size: int, pool: ThreadPoolExecutor) -> None:
        self.size = size
        self._pool = pool

    def run(self, job: Callable[[Item], object], items: Sequence[Item]) -> None:
        waiting = iter(items)

        def work() -> None:
            try:
                for item in waiting:
                    job(item)
            finally:
                for _ in waiting:  # After a failure, leave the others nothing to start.
                    pass

        others = [self._pool.submit(work) for _ in range(min(self.size, len(items)) - 1)]
        work()
        for other in others:
            if not other.cancel():
                other.result()


@contextmanager
def team() -> Iterator[Team]:
    """A team for the length of one fit or search. Its threads start only when they are needed."""
    with _hold as size, ThreadPoolExecutor(max(size - 1, 1)) as pool:
        yield Team(size, pool)


def blocks(count: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `count` rows."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
