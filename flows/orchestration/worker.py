"""A process that computes batches for its parent, and ends the moment that its parent does.

`multiprocessing` would import the user's main script again, and its pools outlive a killed parent.
"""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..experiments.batches import Batch, BatchResult

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "POLARS_MAX_THREADS",
)


class WorkerLostError(Exception):
    """The worker has ended, perhaps for want of memory."""


class Worker:
    """The parent's end."""

    def __init__(self, threads: int) -> None:
        # With -P, a `flows.py` in the user's folder is not taken for this package. In a session
        # of its own, the worker leaves Ctrl-C to its parent.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict.fromkeys(_THREAD_LIMITS, str(threads)),
            start_new_session=True,
        )

    def wait_until_ready(self) -> None:
        self._exchange(None)

    def compute(self, batch: "Batch") -> "BatchResult":
        answer: BatchResult | Exception = self._exchange(batch)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        """Call this once no thread uses the worker."""
        with suppress(BrokenPipeError), self._process:
            self.kill()

    def _exchange(self, request: "Batch | None") -> Any:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests is not None
        assert answers is not None
        try:
            pickle.dump(request, requests)
            requests.flush()
            return pickle.load(answers)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError) as error:
            raise WorkerLostError from error


def _serve() -> None:
    requests: SimpleQueue[Batch | None] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)  # The pipe closes with the parent, even in the middle of a batch.

    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints stays out of the answers.
    threading.Thread(target=listen, daemon=True).start()
    import ibl_core.learners.base  # noqa: F401  (slow to load, so done before a batch is taken)

    from ..experiments.batches import compute

    while True:
        batch = requests.get()
        try:
            answer: object = batch and compute(batch)
        except OSError as error:
            answer = error
        try:
            pickle.dump(answer, answers)
            answers.flush()
        except BrokenPipeError:
            os._exit(0)


if __name__ == "__main__":
    _serve()
