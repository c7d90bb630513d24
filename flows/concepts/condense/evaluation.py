"""What condensing costs: the whole procedure, repeated without the rows that it is tested on."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ibl_core import registry
from ibl_core.errors import InputError
from ibl_core.evaluation.intervals import Estimate, corrected, corrected_share
from ibl_core.evaluation.scores import ClassScores
from ibl_core.evaluation.splits import Protocol, StratifiedFolds

from ....warehouse.datasets import Dataset
from ....warehouse.datasets.labelled_rows import LabelledRows
from ....warehouse.results import recording, views
from ...experiments import trials
from .models import predict_with
from .size import ALL_ROWS, CondenseOptions, choose

_BASELINE = "random"
_FLOOR = "majority"
_FEWEST_ROWS = 4
_SMALL_TABLE = 1000
_MOST_TEST_ROWS = 20_000


@dataclass(frozen=True)
class Line:
    """One way to classify. `rows` is its mean size, and `gap` the concept's lead in accuracy."""

    rows: float | None
    accuracy: Estimate
    balanced_accuracy: Estimate
    gap: Estimate
    recall: dict[str, float]
    trial_ids: list[str]


@dataclass(frozen=True)
class Evaluation:
    """`unweighted` is plain 1-NN on the kept rows, where the concept itself is more than that.

    `model` has the further model's lines for the kept, all and random rows, with gaps of its own.
    """

    splits: int
    train_rows: int
    tested_rows: int
    condensed: Line
    full: Line
    random: Line
    majority: Line
    unweighted: Line
    model: dict[str, Line]


@dataclass(frozen=True)
class _Result:
    scores: ClassScores
    rows: int | None = None
    trial_id: str | None = None


def protocol_for(rows: int, splits: int | None) -> tuple[Protocol, int]:
    """Stratified folds, and how many to run. Of a large table's many folds, a few are enough."""
    if rows < _FEWEST_ROWS:
        raise InputError(f"{rows} labelled rows are too few to condense and to test the result.")
    if rows <= _SMALL_TABLE:
        folds = min(10, rows)
        return StratifiedFolds(folds), splits or folds
    folds = max(5, rows // _MOST_TEST_ROWS)
    return StratifiedFolds(folds), splits or (5 if folds == 5 else 3)


def draw_up(
    run: recording.Run,
    dataset: Dataset,
    choice: CondenseOptions,
    protocol: Protocol,
    splits: int,
    split_done: Callable[[], None],
) -> Evaluation:
    """Run the trials that are not yet recorded, add them to the run, and sum up all of them."""
    labelled = trials.load_labelled(run.workspace, dataset.version)
    found = defaultdict(list)
    tested = np.zeros(len(labelled), bool)
    for repetition in range(splits):
        split = _Split(run, dataset, protocol, choice.seed, repetition)
        for key, result in split.results(choice).items():
            found[key].append(result)
        tested[split.tested] = True
        split_done()
    labels = labelled.classes.to_pylist()
    ratio, rows = len(split.test) / len(split.train), int(tested.sum())

    def line(key: str, lead: str) -> Line:
        return _line(found[key], found[lead], labels, ratio, rows)

    plain = ("condensed", "full", "random", "majority", "unweighted")
    return Evaluation(
        splits=splits,
        train_rows=len(split.train),
        tested_rows=rows,
        model={k: line(f"model {k}", "model condensed") for k in plain if f"model {k}" in found},
        **{key: line(key, "condensed") for key in plain},
    )


class _Split:
    def __init__(
        self, run: recording.Run, dataset: Dataset, protocol: Protocol, seed: int, repetition: int
    ) -> None:
        labelled = trials.load_labelled(run.workspace, dataset.version)
        train, tested = protocol.split(labelled.codes, seed, repetition)
        assert tested is not None
        self.train, self.test, self.tested = labelled.take(train), labelled.take(tested), tested
        self._run, self._seed = run, seed
        self._shared: dict[str, Any] = {
            "dataset_version": dataset.version,
            "test_version": None,
            "protocol": protocol.to_json(),
            "repetition": repetition,
            "seed": seed,
        }

    def results(self, choice: CondenseOptions) -> dict[str, _Result]:
        condensed, kept = self._trial(choice.learner, choose(choice, self.train))
        random, at_random = self._trial(_BASELINE, {"keep": len(kept)})
        plain = registry.build(ALL_ROWS, seed=self._seed).fit(kept.attributes, kept.labels)
        found = {
            "condensed": condensed,
            "full": self._trial(ALL_ROWS, {})[0],
            "random": random,
            "majority": self._trial(_FLOOR, {})[0],
            "unweighted": self._scored(self._codes(plain.predict(self.test.attributes)), len(kept)),
        }
        if choice.model:
            for key, rows in {"condensed": kept, "full": self.train, "random": at_random}.items():
                predicted = predict_with(choice.model, rows, self.test, self._seed)
                found[f"model {key}"] = self._scored(predicted, len(rows))
        return found

    def _trial(self, learner: str, params: Mapping[str, Any]) -> tuple[_Result, LabelledRows]:
        """A trial's result, from the warehouse if it is there, and the rows that it retained."""
        workspace = self._run.workspace
        trial = trials.Trial(
            learner=learner,
            learner_version=registry.LEARNERS[learner].version,
            params=trials.params_json(learner, params),
            **self._shared,
        )
        if trial.id in self._run.recorded():
            row = views.trial(workspace, trial.id)
        else:
            table = trials.run_trials(workspace, [trial])
            self._run.add(table)
            row = table.to_pylist()[0]
        labels, rows, hits = zip(*(score.values() for score in row["classes"]), strict=True)
        scores = ClassScores(self._codes(labels), np.array(rows), np.array(hits))
        kept = self.train.take(np.searchsorted(self.train.row_ids, row["retained_ids"] or []))
        return _Result(scores, row["n_retained"], trial.id), kept

    def _codes(self, labels: Any) -> Any:
        classes = self.test.classes
        return pc.index_in(pa.array(labels, classes.type), classes).to_numpy()

    def _scored(self, predicted: Any, rows: int | None = None) -> _Result:
        return _Result(ClassScores.of(self.test.codes, predicted), rows)


def _line(
    own: list[_Result], lead: list[_Result], labels: list[str], ratio: float, tested: int
) -> Line:
    rows, hits = np.zeros((2, len(labels)))
    for result in own:
        rows[result.scores.classes] += result.scores.rows
        hits[result.scores.classes] += result.scores.hits
    sizes = [result.rows for result in own if result.rows is not None]
    gaps = [a.scores.accuracy - b.scores.accuracy for a, b in zip(lead, own, strict=True)]
    return Line(
        rows=float(np.mean(sizes)) if sizes else None,
        accuracy=corrected_share([r.scores.accuracy for r in own], ratio, tested),
        balanced_accuracy=corrected_share([r.scores.balanced_accuracy for r in own], ratio, tested),
        gap=Estimate(*np.clip(corrected(gaps, ratio), -1, 1).tolist()),
        recall={labels[code]: float(hits[code] / rows[code]) for code in np.flatnonzero(rows)},
        trial_ids=[result.trial_id for result in own if result.trial_id],
    )
