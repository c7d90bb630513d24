"""Work spread over as many threads as BLAS is allowed, with BLAS itself held to one.

Our matrix products are cache-sized, too small for BLAS to share out well. Taking the count from
BLAS makes `OMP_NUM_THREADS`, `threadpoolctl` and joblib's workers limit us too.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads the BLAS that compiled code calls)
import sklearn  # noqa: F401  (loads OpenMP)
from joblib import cpu_count
from threadpoolctl import OpenBLASController, ThreadpoolController

Item = TypeVar("Item")


@cache
def _libraries() -> tuple[Any, Any, Any]:
    """BLAS libraries with one limit for the process, those with one for each thread, and OpenMP."""
    loaded = ThreadpoolController()
    blas = loaded.select(user_api="blas")
    per_thread = blas.select(internal_api="mkl", threading_layer="openmp")
    shared = [lib.filepath for lib in blas.lib_controllers if lib not in per_thread.lib_controllers]
    return blas.select(filepath=shared), per_thread, loaded.select(user_api="openmp")


def _counts(libraries: Any) -> list[int]:
    return [library.num_threads for library in libraries.lib_controllers]


class _BlasHold:
    """A limit for the whole process, which the first caller in sets and the last lifts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._allowed: list[int] = []

    def __enter__(self) -> list[int]:
        with self._lock:
            if not self._holders:
                self._allowed = _counts(_libraries()[0])
                self._set([1] * len(self._allowed))
            self._holders += 1
            return self._allowed

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._set(self._allowed)

    def _set(self, counts: list[int]) -> None:
        for library, count in zip(_libraries()[0].lib_controllers, counts, strict=True):
            library.set_num_threads(count)
        # threadpoolctl ignores every other thread until the one that has set a count lets go.
        OpenBLASController.clear_controlling_thread()


_hold = _BlasHold()
_size = ContextVar("size", default=0)
"""Of the team that this thread is in, inside which BLAS no longer shows the user's limit."""


class Team:
    """Threads that share out a list of jobs. The caller is one of them, so it sees Ctrl-C."""

    def __init__(self, size: int, pool: ThreadPoolExecutor) -> None:
        self.size = size
        self._pool = pool

    def run(self, job: Callable[[Item], object], items: Sequence[Item]) -> None:
        waiting = iter(items)

        def work() -> None:
            try:
                with _libraries()[1].limit(limits=1):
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
    _, per_thread, openmp = _libraries()
    with _hold as shared:
        # threadpoolctl sees no BLAS where that is Apple's Accelerate.
        size = _size.get() or min(shared + _counts(per_thread) or _counts(openmp) or [cpu_count()])
        outer = _size.set(size)
        try:
            with per_thread.limit(limits=1), ThreadPoolExecutor(max(size - 1, 1)) as pool:
                yield Team(size, pool)
        finally:
            _size.reset(outer)


def one_openmp_thread() -> Any:
    """A context in which scikit-learn's loops, when this thread calls them, start no others."""
    return _libraries()[2].limit(limits=1)


def blocks(count: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `count` rows."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
