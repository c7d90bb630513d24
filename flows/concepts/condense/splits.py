"""The held-out splits of a condensation: their trials, and the scores and intervals of those."""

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
from ...experiments.grouping import Grouped
from ...experiments.plan import trial_of
from ...experiments.scoring import scores_of
from ...experiments.studies import Alteration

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
    seconds: float
    """The mean time to fit, without that of a selector which chose its rows."""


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


class Splits:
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
        self.mean_train_rows = float(np.mean([len(train) for train, _ in self.sides]))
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
            causes = {failure.partition(": ")[2]: failure for failure in reversed(failures)}
            raise InputError("\n".join(sorted(causes.values())))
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
        seconds = float(np.mean([row.get("fit_seconds", 0) for row in own]))
        return Line(float(np.mean(sizes)) if sizes else None, scores, gaps, recall, ids, seconds)
