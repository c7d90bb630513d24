"""Whether an updated concept may serve, by the rows that it predicted before it learned them.

One night's rows may be too few to show anything. So each version carries the tallies of all the
rows since its concept was started or rebuilt, and it is those that must beat the majority class.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import ndtri

from ibl_core.evaluation.intervals import LEVEL, Estimate
from ibl_core.evaluation.measures import is_uneven

from ....warehouse.concepts import store
from ..gaps import short_of_guessing
from ..publishing import worse_than

_FEWEST_ROWS = 50
_MOST_ROWS = 10_000
_GROWTH = 0.1


@dataclass(frozen=True)
class Tallies:
    """By class, the rows that were classified, and those that were got right."""

    tested: Counter[str] = field(default_factory=Counter)
    hits: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, version: store.Version | None) -> "Tallies":
        rows = (version and version.about("tallies")) or []
        return cls(*(Counter({row["label"]: row[n] for row in rows}) for n in ("tested", "hits")))

    def __add__(self, other: "Tallies") -> "Tallies":
        return Tallies(self.tested + other.tested, self.hits + other.hits)

    @property
    def rows(self) -> list[tuple[str, int, int]]:
        return [(label, tested, self.hits[label]) for label, tested in self.tested.items()]

    def score(self, weights: dict[str, float]) -> Estimate:
        """The weighted mean of the classes' recalls."""
        share = np.array(list(weights.values())) / sum(weights.values())
        tested, hits = np.array([(self.tested[label], self.hits[label]) for label in weights]).T
        smoothed = (hits + 2) / (tested + 4)  # Or a few rows that agree would claim certainty.
        variance = share**2 @ (smoothed * (1 - smoothed) / tested)
        mean, reach = float(share @ (hits / tested)), ndtri((1 + LEVEL) / 2) * math.sqrt(variance)
        return Estimate(mean, max(mean - reach, 0), min(mean + reach, 1))


def tested_first(
    learner: Any, batches: Iterable[pa.Table], count: int, tallies: Tallies
) -> Iterator[pa.Table]:
    """The `count` rows in steps for the caller to learn, each tallied before it is handed over.

    This asks `predict`, as users will. What IB3 guesses in training is far worse while few rows are
    acceptable. A concept that starts from nothing learns the first half of its rows untested.
    """
    untested = 0 if hasattr(learner, "concept_") else math.ceil(count / 2)
    stride, done = max(math.ceil((count - untested) / _MOST_ROWS), 1), 0
    for batch in batches:
        while len(batch):
            if done < untested:
                step = batch[: untested - done]
            else:
                step = batch[: math.ceil(_GROWTH * learner.concept_.rows_seen)]
                *attributes, target, _ = step.column_names
                rows = step.take(np.arange(0, len(step), stride))
                truth = rows[target].to_numpy()
                tallies.tested.update(truth)
                tallies.hits.update(truth[learner.predict(rows.select(attributes)) == truth])
            yield step
            batch, done = batch[len(step) :], done + len(step)


def review(
    own: Tallies, serving: store.Version | None, continues: bool
) -> tuple[store.Review, Tallies]:
    """The review, and the tallies for the version to carry.

    One that is clearly worse carries only its own, so that a user who promotes it sets a new level.
    """
    theirs = Tallies.of(serving)
    every = theirs + own if continues else own
    if continues and every.tested.total() < _FEWEST_ROWS:
        return store.Review(None), every
    if not every.tested:
        return store.Review("There are too few rows to score."), every
    by_class = is_uneven(np.array(list(every.tested.values())))
    measure = "balanced_accuracy" if by_class else "accuracy"
    weights = {label: 1.0 if by_class else rows for label, rows in every.tested.items()}
    guess = max(weights.values()) / sum(weights.values())
    lead = Estimate(*(value - guess for value in every.score(weights)))
    rejected = short_of_guessing(lead, measure)

    # Both scores weigh the classes alike, so that another mix, or a new class, is no drop.
    shared = {label: rows for label, rows in own.tested.items() if theirs.tested[label]}
    if serving and sum(shared.values()) >= _FEWEST_ROWS:
        weights = {label: 1.0 if by_class else rows for label, rows in shared.items()}
        if worse := worse_than(serving, theirs.score(weights), own.score(weights), measure):
            return store.Review(rejected or worse), own
    return store.Review(rejected), every
