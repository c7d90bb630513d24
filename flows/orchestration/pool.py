"""Sharing batches among this machine's cores, when that pays.

Small trials hold the interpreter's lock, so only more processes speed them up, and a process takes
seconds to start. Large trials may keep every core busy with threads. So the run begins alone,
watches itself, and calls in workers once there is enough work left and cores stand idle.
"""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

from ..experiments.batches import Batch, BatchResult, Collect, Compute, compute

WORTH_SHARING_SECONDS = 8.0
_BUSY_SHARE = 0.8
_PROCESS_BYTES = 400_000_000
_CELL_BYTES = 100
_CONTAINER_MEMORY = Path("/sys/fs/cgroup/memory.max")
_THREAD_LIMITS = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "POLARS_MAX")

T = TypeVar("T")
Step = Callable[[Batch, Compute], BatchResult]


def share_out(
    batches: list[Batch], collect: Collect, step: Step = lambda batch, compute: compute(batch)
) -> None:
    """Collect `step(batch, compute)` of every batch. `compute` runs here or in a worker."""
    # A large data set is judged by itself, since it needs more memory and can use more threads.
    for _, alike in groupby(batches, lambda batch: batch.is_large and batch.dataset):
        _Queue(deque(alike), step, collect).finish()


class Direct:
    """The steps of a run as plain calls, on this machine's cores."""

    share_out = staticmethod(share_out)

    def call(self, kind: str, label: str, work: Callable[[], T]) -> T:
        return work()


def end_after(wait: Callable[[], object]) -> None:
    """End this process as soon as `wait` returns, whatever it is doing."""

    def watch() -> None:
        wait()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class _Queue:
    def __init__(self, waiting: deque[Batch], step: Step, collect: Collect) -> None:
        self._waiting, self._step, self._collect = waiting, step, collect
        self._unreadable: dict[str, OSError] = {}

    def finish(self) -> None:
        self._run_next(compute)  # Not timed, because it loads the compiled code.
        began, cpu_began, done = time.monotonic(), time.process_time(), 0
        while self._run_next(compute):
            done += 1
            elapsed = time.monotonic() - began
            if elapsed / done * len(self._waiting) > WORTH_SHARING_SECONDS:
                if (time.process_time() - cpu_began) / elapsed < _BUSY_SHARE * _cores():
                    with self._workers():
                        self._run_all(compute)
                break
        self._run_all(compute)  # Also what a lost worker has handed back.

    def _run_all(self, compute: Compute) -> None:
        while self._run_next(compute):
            pass

    def _run_next(self, compute: Compute) -> bool:
        try:
            batch = self._waiting.popleft()
        except IndexError:
            return False
        if batch.dataset in self._unreadable:  # Or each of its batches would be retried in turn.
            self._collect(batch.failed(self._unreadable[batch.dataset]))
            return True
        try:
            done = self._step(batch, compute)
        except BrokenExecutor:
            self._waiting.appendleft(batch)
            raise
        except OSError as error:
            self._unreadable[batch.dataset] = error
            done = batch.failed(error)
        self._collect(done)
        return True

    @contextmanager
    def _workers(self) -> Iterator[None]:
        """Workers take from the queue too, for the length of the block."""
        from joblib.externals.loky.process_executor import ShutdownExecutorError
        from threadpoolctl import threadpool_limits

        cores = _cores()
        each = _PROCESS_BYTES + _CELL_BYTES * max(batch.cells for batch in self._waiting)
        processes = max(min(cores, len(self._waiting), _memory() // 2 // each), 1)
        threads = cores // processes
        started: list[Any] = []

        def feed(worker: Any) -> None:
            # It has died, perhaps for want of memory, or was stopped before it was ready.
            with suppress(BrokenExecutor, ShutdownExecutorError):
                # The learners are slow to load, so that is done before a batch is taken.
                worker.submit(_load_learners).result()
                started.append(worker)
                self._run_all(lambda batch: worker.submit(compute, batch).result())

        with ExitStack() as stack:
            stack.enter_context(threadpool_limits(threads))
            workers = [_worker(threads) for _ in range(processes - 1)]
            feeders = stack.enter_context(ThreadPoolExecutor(processes))
            for worker in workers:
                stack.callback(worker.shutdown, kill_workers=True)
            feeding = [feeders.submit(copy_context().run, feed, worker) for worker in workers]
            yield
            for late in set(workers) - set(started):
                late.shutdown(kill_workers=True)
            for finished in wait(feeding).done:
                finished.result()


def _worker(threads: int) -> Any:
    """A pool for each process, so that the death of one leaves the others at work."""
    from joblib.externals.loky import ProcessPoolExecutor

    limits = {f"{library}_THREADS": str(threads) for library in _THREAD_LIMITS}
    # With the safe path, no module in the user's folder stands in for a library.
    environment = limits | {"PYTHONSAFEPATH": "1"}
    return ProcessPoolExecutor(1, initializer=_start, initargs=(os.getpid(),), env=environment)


def _start(parent: int) -> None:
    def while_parent_lives() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to act on.
    end_after(while_parent_lives)


def _load_learners() -> None:
    import_module("ibl_core.learners.base")


def _cores() -> int:
    """As many as BLAS is allowed, within a container's quota."""
    from joblib import cpu_count

    from ibl_core.threads import team

    with team() as allowed:
        return min(allowed.size, int(cpu_count()))


def _memory() -> int:
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):
        return min(physical, int(_CONTAINER_MEMORY.read_text()))
    return physical
