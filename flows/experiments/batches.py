"""Batches of trials: the unit of work that a task, a core or a cluster's worker takes."""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass

import pyarrow as pa

from ibl_core.errors import InputError

from ...warehouse.results import recording, schemas
from ...warehouse.workspace import Workspace
from ..progress import counter
from . import trials, user_code
from .plan import Plan
from .trials import Trial

# This much is about a second's work.
_BATCH_ROWS = 200_000
_BATCH_TRIALS = 300
# A learner that goes over its rows many times takes about this much longer than a single pass.
_MANY_PASSES = 15


class Batch:
    """Trials of one data set, each on `rows` rows. The whole data set has `cells` values.

    Not a dataclass, or Prefect and Dask would search every field of every trial for futures.
    """

    def __init__(
        self, workspace: Workspace, dataset: str, trials: list[Trial], rows: int, cells: int
    ) -> None:
        self.workspace, self.dataset, self.trials = workspace, dataset, trials
        self.rows, self.cells = rows, cells
        named = " ".join({trial.learner + trial.params for trial in trials})
        self.user_code = [code for code in user_code.imported() if code.name in named]

    def __str__(self) -> str:
        learners = ", ".join(dict.fromkeys(trial.learner for trial in self.trials))
        first, last = self.trials[0].repetition, self.trials[-1].repetition
        repetitions = f"repetition {first}" if first == last else f"repetitions {first}–{last}"
        return f"{self.dataset}: {learners}, {repetitions}"

    @property
    def is_large(self) -> bool:
        """Whether one trial fills a batch."""
        return 2 * self.rows > _BATCH_ROWS

    def failed(self, error: Exception) -> "BatchResult":
        """The result when the batch as a whole could not be run."""
        return BatchResult(len(self.trials), schemas.trial_table([]), {self.dataset: reason(error)})


@dataclass(frozen=True)
class BatchResult:
    """The rows of the trials that succeeded, and a reason for each learner that did not."""

    attempted: int
    rows: pa.Table
    failures: dict[str, str]


Compute = Callable[[Batch], BatchResult]
Collect = Callable[[BatchResult], None]
ShareOut = Callable[[list[Batch], Collect], None]
"""Has every batch computed and collected, in any order and from any thread."""


def record(
    run: recording.Run, plan: Plan, share_out: ShareOut, predictions: bool = True
) -> tuple[int, list[str]]:
    """Run and commit the planned trials that are not recorded.

    Gives the number that were computed, and why others were not.
    """
    batches = list(_batches(run.workspace, plan, run.recorded()))
    advance = counter("trials", sum(len(batch.trials) for batch in batches))
    computed: list[int] = []
    failures: dict[str, str] = {}

    def collect(result: BatchResult) -> None:
        run.add(result.rows if predictions else schemas.without_predictions(result.rows))
        computed.append(len(result.rows))
        failures.update(result.failures)
        advance(result.attempted)

    share_out(batches, collect)
    run.commit()
    return sum(computed), [f"{what}: {why}" for what, why in sorted(failures.items())]


def _batches(workspace: Workspace, plan: Plan, recorded: Set[str]) -> Iterator[Batch]:
    """The planned trials that are not recorded, each once."""
    taken: set[str] = set()
    for prepared, planned in plan:
        new = [trial for trial in planned if trial.id not in recorded and trial.id not in taken]
        taken.update(trial.id for trial in new)
        test_rows = prepared.test.rows if prepared.test else 0
        rows = prepared.protocol.rows_used(prepared.dataset.rows) + test_rows
        width = len(prepared.dataset.used) + max(study.irrelevant for study in prepared.study)
        cells = (prepared.dataset.rows + test_rows) * width
        size = min(max(_BATCH_ROWS // rows, 1), _BATCH_TRIALS)
        for part in _parts(new, size):
            yield Batch(workspace, prepared.dataset.name, part, rows, cells)


def _parts(planned: list[Trial], size: int) -> Iterator[list[Trial]]:
    """Runs of about `size` single passes. A learning curve is never cut, nor a shared selection."""
    part: list[Trial] = []
    passes = 0
    for trial in planned:
        if passes >= size and not (trial.extends(part[-1]) or trial.shares_selection(part[-1])):
            yield part
            part, passes = [], 0
        part.append(trial)
        passes += 1 if trial.is_incremental else _MANY_PASSES
    if part:
        yield part


def compute(batch: Batch) -> BatchResult:
    """Run a batch in this process. It writes nothing, so it is safe to repeat."""
    rows, failures = [], {}
    last: tuple[Trial, trials.Fitted] | None = None
    for trial in batch.trials:
        try:
            for code in batch.user_code:
                user_code.require(code)
            earlier = last[1] if last and trial.extends(last[0]) else None
            last = None  # Or two large concepts would be in memory at once.
            earlier, row = trials.run(batch.workspace, trial, earlier)
            last = trial, earlier
            rows.append(row)
        except OSError:
            raise  # No fault of the learner's, and worth another try.
        except Exception as error:
            failures[f"{trial.learner} on {batch.dataset}"] = reason(error)
    return BatchResult(len(batch.trials), schemas.trial_table(rows), failures)


def reason(error: Exception) -> str:
    """An error as a line of a run's record."""
    if isinstance(error, InputError | OSError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")
