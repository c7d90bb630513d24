"""Sharing batches among this machine's cores, when that pays.

Small trials hold the interpreter's lock, so only more processes speed them up, and a process takes
seconds to start. Large trials may keep every core busy with threads. So the run begins alone,
watches itself, and calls in workers once there is enough work left and cores stand idle.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from itertools import groupby
from pathlib import Path

from ..experiments.batches import Batch, BatchResult, Compute, compute
from .worker import Worker, WorkerLostError

WORTH_SHARING_SECONDS = 8.0
_BUSY_SHARE = 0.8
_PROCESS_BYTES = 400_000_000
_CELL_BYTES = 100
_CONTAINER_MEMORY = Path("/sys/fs/cgroup/memory.max")

Step = Callable[[Batch, Compute], BatchResult]


def share_out(batches: list[Batch], step: Step, collect: Callable[[BatchResult], None]) -> None:
    """Collect `step(batch, compute)` of every batch, where `compute` runs here or in a worker."""
    # A large data set is judged by itself, since it needs more memory and can use more threads.
    for _, alike in groupby(batches, lambda batch: batch.is_large and batch.dataset):
        _Queue(deque(alike), step, collect).finish()


class _Queue:
    def __init__(
        self, waiting: deque[Batch], step: Step, collect: Callable[[BatchResult], None]
    ) -> None:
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
        except WorkerLostError:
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
        from threadpoolctl import threadpool_limits

        cores = _cores()
        each = _PROCESS_BYTES + _CELL_BYTES * max(batch.cells for batch in self._waiting)
        processes = max(min(cores, len(self._waiting), _memory() // 2 // each), 1)
        threads = cores // processes
        prepared: set[Worker] = set()

        def feed(worker: Worker) -> None:
            with suppress(WorkerLostError):
                worker.wait_until_ready()
                prepared.add(worker)
                self._run_all(worker.compute)

        with ExitStack() as stack:
            stack.enter_context(threadpool_limits(threads))
            workers = [Worker(threads) for _ in range(processes - 1)]
            for worker in workers:
                stack.callback(worker.close)
            pool = stack.enter_context(ThreadPoolExecutor(processes))
            for worker in workers:
                stack.callback(worker.kill)
            feeding = [pool.submit(copy_context().run, feed, worker) for worker in workers]
            yield
            for latecomer in set(workers) - prepared:
                latecomer.kill()
            for finished in wait(feeding).done:
                finished.result()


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
