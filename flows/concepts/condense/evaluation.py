"""What condensing costs: the whole procedure, repeated without the rows that it is tested on."""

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
from ...experiments.batches import ShareOut, record
from ...experiments.datasets import PreparedDataset
from ...experiments.plan import trial_of
from ...experiments.spec import CondenseSpec
from ...experiments.studies import Alteration
from .models import predict_with
from .size import ALL_ROWS, choose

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
    kept: LabelledRows
    trial_id: str | None = None

    @classmethod
    def of(cls, trial: dict[str, Any], labelled: LabelledRows) -> "_Result":
        labels, rows, hits = zip(*(score.values() for score in trial["classes"]), strict=True)
        codes = pc.index_in(pa.array(labels, labelled.classes.type), labelled.classes).to_numpy()
        kept = labelled.take(np.searchsorted(labelled.row_ids, trial["retained_ids"] or []))
        return cls(ClassScores(codes, np.array(rows), np.array(hits)), kept, trial["trial_id"])


def protocol_for(rows: int, splits: int | None) -> tuple[Protocol, int]:
    """Stratified folds, and how many to run. Of a large table's many folds, a few are enough."""
    if rows < _FEWEST_ROWS:
        raise InputError(f"{rows} labelled rows are too few to condense and to test the result.")
    if rows <= _SMALL_TABLE:
        folds = min(10, rows)
        return StratifiedFolds(folds), splits or folds
    folds = max(5, rows // _MOST_TEST_ROWS)
    return StratifiedFolds(folds), splits or (5 if folds == 5 else 3)


def evaluate(
    run: recording.Run, dataset: Dataset, spec: CondenseSpec, seed: int, share_out: ShareOut
) -> Evaluation:
    """Record the trials that are not yet recorded, and sum up all of them."""
    labelled = trials.load_labelled(run.workspace, dataset.version)
    protocol, count = protocol_for(len(labelled), spec.trials)
    splits = [protocol.split(labelled.codes, seed, repetition) for repetition in range(count)]
    sides = [
        (labelled.take(train), labelled.take(test)) for train, test in splits if test is not None
    ]
    prepared = PreparedDataset(dataset, None, protocol, [], {Alteration(): [None]}, {})

    def recorded(**settings: list[tuple[str, dict[str, Any]]]) -> dict[str, list[_Result]]:
        """For each key, the results of a learner and its parameters on each split."""
        planned = {
            key: [
                trial_of(prepared, learner, trials.params_json(learner, params), repetition, seed)
                for repetition, (learner, params) in enumerate(each)
            ]
            for key, each in settings.items()
        }
        every = [trial for some in planned.values() for trial in some]
        if failures := record(run, [(prepared, every)], share_out)[1]:
            raise InputError("\n".join(failures))
        rows = views.trials(run.workspace, [trial.id for trial in every])
        return {
            key: [_Result.of(rows[t.id], labelled) for t in some] for key, some in planned.items()
        }

    found = recorded(
        condensed=[(spec.learner, choose(spec, seed, len(labelled), train)) for train, _ in sides],
        full=[(ALL_ROWS, {})] * count,
        majority=[(_FLOOR, {})] * count,
    )
    found |= recorded(random=[(_BASELINE, {"keep": len(r.kept)}) for r in found["condensed"]])
    for (train, test), kept, random in zip(sides, found["condensed"], found["random"], strict=True):
        plain = registry.build(ALL_ROWS, seed=seed).fit(kept.kept.attributes, kept.kept.labels)
        codes = pc.index_in(
            pa.array(plain.predict(test.attributes), test.classes.type), test.classes
        )
        found.setdefault("unweighted", []).append(
            _Result(ClassScores.of(test.codes, codes.to_numpy()), kept.kept)
        )
        if spec.evaluate_with:
            for key, rows in {"condensed": kept.kept, "full": train, "random": random.kept}.items():
                predicted = predict_with(spec.evaluate_with, rows, test, seed)
                found.setdefault(f"model {key}", []).append(
                    _Result(ClassScores.of(test.codes, predicted), rows)
                )
    labels, (train, test) = labelled.classes.to_pylist(), sides[-1]
    tested = len(np.unique(np.concatenate([test.row_ids for _, test in sides])))

    def line(key: str, lead: str) -> Line:
        return _line(found[key], found[lead], labels, len(test) / len(train), tested)

    keys = ("condensed", "full", "random", "majority", "unweighted")
    return Evaluation(
        splits=count,
        train_rows=len(train),
        tested_rows=tested,
        model={k: line(f"model {k}", "model condensed") for k in keys if f"model {k}" in found},
        **{key: line(key, "condensed") for key in keys},
    )


def _line(
    own: list[_Result], lead: list[_Result], labels: list[str], ratio: float, tested: int
) -> Line:
    rows, hits = np.zeros((2, len(labels)))
    for result in own:
        rows[result.scores.classes] += result.scores.rows
        hits[result.scores.classes] += result.scores.hits
    sizes = [len(result.kept) for result in own if len(result.kept)]
    gaps = [a.scores.accuracy - b.scores.accuracy for a, b in zip(lead, own, strict=True)]
    return Line(
        rows=float(np.mean(sizes)) if sizes else None,
        accuracy=corrected_share([r.scores.accuracy for r in own], ratio, tested),
        balanced_accuracy=corrected_share([r.scores.balanced_accuracy for r in own], ratio, tested),
        gap=Estimate(*np.clip(corrected(gaps, ratio), -1, 1).tolist()),
        recall={labels[code]: float(hits[code] / rows[code]) for code in np.flatnonzero(rows)},
        trial_ids=[result.trial_id for result in own if result.trial_id],
    )
