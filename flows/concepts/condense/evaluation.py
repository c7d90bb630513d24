"""What condensing costs: the whole procedure, repeated without the rows that it is tested on."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from ibl_core import registry
from ibl_core.errors import InputError
from ibl_core.evaluation.intervals import Estimate, corrected, corrected_share
from ibl_core.evaluation.splits import Protocol, StratifiedFolds

from ....warehouse.results import recording, views
from ...experiments import trials
from ...experiments.batches import ShareOut, record
from ...experiments.datasets import PreparedDataset, checked_splits
from ...experiments.grouping import Grouped, pointer_to_time
from ...experiments.plan import trial_of
from ...experiments.scoring import scores_of
from ...experiments.spec import CondenseSpec
from ...experiments.studies import Alteration
from .size import choose, measure_for, nearest_neighbours

_FEWEST_ROWS = 4
_SMALL_TABLE = 1000
_MOST_TEST_ROWS = 20_000
_MEASURES = ("accuracy", "balanced_accuracy", "auc", "r2")

Row = dict[str, Any]
"""A trial's, as in the `trials` view."""
Setting = tuple[str, dict[str, Any]]


@dataclass(frozen=True)
class Line:
    """One way to predict, from `rows` rows on average. `gaps` are the concept's leads over it.

    Both dictionaries are by measure, and lack any that is not defined on two of the splits.
    """

    rows: float | None
    scores: dict[str, Estimate]
    gaps: dict[str, Estimate]
    recall: dict[str, float]
    trial_ids: list[str]


@dataclass(frozen=True)
class Evaluation:
    """`measure` is the one to go by. `lines` has `condensed`, `boosting`, `full` and `majority`.

    For classes it also has `random`, and `unweighted`, which is plain 1-NN on the kept rows.
    `model` has the further model's lines for the kept, all and random rows, with gaps of its own.
    """

    measure: str
    splits: int
    train_rows: int
    tested_rows: int
    lines: dict[str, Line]
    model: dict[str, Line]
    notes: tuple[str, ...] = ()
    """What the user is to know of the splits."""


def protocol_for(grouping: Grouped, splits: int | None) -> tuple[Protocol, int]:
    """Stratified folds, and how many to run. Of a large table's many folds, a few are enough."""
    rows, keys = len(grouping.rows), grouping.keys
    if rows < _FEWEST_ROWS:
        raise InputError(f"{rows} labelled rows are too few to condense and to test the result.")
    if keys.time:
        chain = grouping.forward_chaining(None, splits)
        if chain.folds < 2:
            raise InputError(f"{keys.time!r} needs three distinct times, to test on two periods.")
        return chain, chain.folds
    if (units := grouping.rows.n_groups or rows) < 2:
        raise InputError("The labelled rows are all one group, which cannot be split.")
    folds = min(10 if rows <= _SMALL_TABLE else max(5, rows // _MOST_TEST_ROWS), units)
    usual = folds if rows <= _SMALL_TABLE or folds <= 5 else 3
    return StratifiedFolds(folds, keys=keys), splits or usual


def evaluate(
    run: recording.Run,
    grouping: Grouped,
    learner: str,
    spec: CondenseSpec,
    seed: int,
    share_out: ShareOut,
) -> Evaluation:
    """Record the trials that are not yet recorded, and sum up all of them."""
    labelled = grouping.rows
    splits = _Splits(run, grouping, spec.trials, seed, share_out)
    chosen = [choose(learner, spec, seed, len(labelled), train) for train, _ in splits.sides]
    rivals = {"boosting": "boosting", "full": nearest_neighbours(labelled), "majority": "majority"}
    found = splits.recorded(
        {"condensed": [(learner, params) for params in chosen]}
        | {key: [(rival, {})] * len(chosen) for key, rival in rivals.items()}
    )
    model: dict[str, list[Row]] = {}
    if labelled.source.task == "classification":
        usual = {"keep": round(np.mean([row["n_retained"] for row in found["condensed"]]))}
        found |= splits.recorded({"random": [("random", params or usual) for params in chosen]})
        found["unweighted"] = splits.trained_on(found["condensed"], "ib1")
    if spec.evaluate_with:
        sets = [key for key in ("condensed", "full", "random") if key in found]
        model = {key: splits.trained_on(found[key], spec.evaluate_with) for key in sets}
    lines = splits.lines(found)
    measure = measure_for(labelled)
    if measure not in lines["condensed"].scores and "accuracy" in lines["condensed"].scores:
        measure = "accuracy"  # A class is too rare to be in two splits.
    train_rows = len(splits.sides[-1][0])
    notes = (*grouping.notes, *(() if spec.time else pointer_to_time(labelled.source)))
    return Evaluation(
        measure, len(chosen), train_rows, splits.tested, lines, splits.lines(model), notes
    )


class _Splits:
    def __init__(
        self,
        run: recording.Run,
        grouping: Grouped,
        count: int | None,
        seed: int,
        share_out: ShareOut,
    ) -> None:
        self._run, self._seed, self._share_out = run, seed, share_out
        labelled = grouping.rows
        protocol, count = protocol_for(grouping, count)
        self._data = PreparedDataset(
            labelled.source, None, protocol, [], {Alteration(): [None]}, {}
        )
        splits = checked_splits(labelled, protocol, seed, count)
        self.sides = [
            (labelled.take(train), labelled.take(test))
            for train, test in splits
            if test is not None
        ]
        self.tested = len(np.unique(np.concatenate([test.row_ids for _, test in self.sides])))
        groups = [test.groups for _, test in self.sides if test.groups is not None]
        self._independent = len(np.unique(np.concatenate(groups))) if groups else self.tested

    def recorded(self, settings: dict[str, list[Setting]]) -> dict[str, list[Row]]:
        """For each key, the trials of its setting on each split."""
        planned = {
            key: [
                trial_of(self._data, learner, trials.params_json(learner, params), at, self._seed)
                for at, (learner, params) in enumerate(each)
            ]
            for key, each in settings.items()
        }
        every = [trial for split in zip(*planned.values(), strict=True) for trial in split]
        if failures := record(self._run, [(self._data, every)], self._share_out)[1]:
            raise InputError("\n".join(failures))
        rows = views.trials(self._run.workspace, [trial.id for trial in every])
        return {key: [rows[trial.id] for trial in some] for key, some in planned.items()}

    def trained_on(self, selections: list[Row], learner: str) -> list[Row]:
        """The scores of another learner on the rows that each split's trial retained."""
        found = []
        for (train, test), selection in zip(self.sides, selections, strict=True):
            kept = train.take(np.flatnonzero(np.isin(train.row_ids, selection["retained_ids"])))
            model = registry.build(learner, seed=self._seed, task=train.source.task)
            model.fit(kept.attributes, kept.y)
            found.append(scores_of(model, kept, test) | {"n_retained": len(kept)})
        return found

    def lines(self, found: dict[str, list[Row]]) -> dict[str, Line]:
        return {key: self._line(rows, found["condensed"]) for key, rows in found.items()}

    def _line(self, own: list[Row], lead: list[Row]) -> Line:
        train, test = self.sides[-1]
        ratio, scores, gaps = len(test) / len(train), {}, {}
        for measure in _MEASURES:
            pairs = [(a.get(measure), b.get(measure)) for a, b in zip(own, lead, strict=True)]
            if len(known := [(a, b) for a, b in pairs if a is not None and b is not None]) > 1:
                values = [a for a, _ in known]
                gaps[measure] = corrected([b - a for a, b in known], ratio)
                if measure == "r2":
                    scores[measure] = corrected(values, ratio)
                else:
                    scores[measure] = corrected_share(values, ratio, self._independent)
                    gaps[measure] = Estimate(*np.clip(gaps[measure], -1, 1).tolist())
        rows, hits = Counter[str](), Counter[str]()
        for tested in (tested for row in own for tested in row.get("classes") or ()):
            rows[tested["label"]] += tested["n_test"]
            hits[tested["label"]] += tested["hits"]
        sizes = [row["n_retained"] for row in own if row["n_retained"] is not None]
        recall = {label: hits[label] / count for label, count in rows.items()}
        ids = [row["trial_id"] for row in own if "trial_id" in row]
        return Line(float(np.mean(sizes)) if sizes else None, scores, gaps, recall, ids)
