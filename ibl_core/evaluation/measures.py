"""The measures of a classifier, each as scikit-learn defines it but quick on a few hundred rows.

Those that are for one class against the rest take the rarer of two classes, and otherwise the mean
over the classes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ibl_core.arrays import Floats

Codes = NDArray[np.integer]


@dataclass(frozen=True)
class Predicted:
    """Test rows' true and predicted classes, as positions in `counts`, the rows of each."""

    truth: Codes
    predicted: Codes
    probabilities: Floats | None
    counts: Codes

    @property
    def positive(self) -> int | None:
        return positive_class(self.counts)

    @cached_property
    def tallies(self) -> NDArray[np.intp]:
        """By class: its rows, the rows predicted to be of it, and those that are both."""
        sides = self.truth, self.predicted, self.truth[self.truth == self.predicted]
        return np.array([np.bincount(side, minlength=len(self.counts)) for side in sides])

    @property
    def confusion(self) -> list[tuple[int, int, int]]:
        """Each true and predicted class that occur together, and in how many rows."""
        classes = len(self.counts)
        cells = self.truth.astype(np.int64) * classes + self.predicted
        cells, rows = np.unique(cells, return_counts=True)
        return list(zip(*(c.tolist() for c in (*divmod(cells, classes), rows)), strict=True))

    @cached_property
    def curves(self) -> list[tuple[Codes, Codes]]:
        """For each class that is ranked: true and false positives at each threshold, descending."""
        if self.probabilities is None:
            return []
        rows = self.tallies[0]
        found = []
        for code in np.flatnonzero(rows).tolist() if self.positive is None else [self.positive]:
            if 0 < rows[code] < len(self.truth):
                order = np.argsort(-self.probabilities[:, code])
                ends = np.flatnonzero(np.diff(self.probabilities[order, code], append=-1))
                hits = np.cumsum(self.truth[order] == code)[ends]
                found.append((hits, ends + 1 - hits))
        return found


def positive_class(counts: Codes) -> int | None:
    """The rarer of two classes, and the second where they are level."""
    return int(counts[1] <= counts[0]) if len(counts) == 2 else None


def is_uneven(counts: Codes) -> bool:
    """Whether the commonest class has at least twice the rows of the rarest."""
    return bool(counts.max() >= 2 * counts[counts > 0].min())


def _mean(values: Any) -> float | None:
    return float(np.mean(values)) if len(values) else None


def _accuracy(found: Predicted) -> float:
    return float(found.tallies[2].sum() / len(found.truth))


def _balanced_accuracy(found: Predicted) -> float | None:
    rows, _, hits = found.tallies
    return _mean(hits[rows > 0] / rows[rows > 0])


def _auc(found: Predicted) -> float | None:
    return _mean(
        [
            np.diff(misses, prepend=0)
            @ (hits - np.diff(hits, prepend=0) / 2)
            / hits[-1]
            / misses[-1]
            for hits, misses in found.curves
        ]
    )


def _average_precision(found: Predicted) -> float | None:
    return _mean(
        [
            np.diff(hits, prepend=0) @ (hits / (hits + misses)) / hits[-1]
            for hits, misses in found.curves
        ]
    )


def _log_loss(found: Predicted) -> float | None:
    if found.probabilities is None:
        return None
    own, least = found.probabilities[np.arange(len(found.truth)), found.truth], np.finfo(float).eps
    return _mean(-np.log(np.clip(own, least, 1 - least)))


def _f1(found: Predicted) -> float | None:
    positive = found.positive
    rows, named, hits = found.tallies if positive is None else found.tallies[:, [positive]]
    return _mean(2 * hits[rows + named > 0] / (rows + named)[rows + named > 0])


def _kappa(found: Predicted) -> float | None:
    rows, named, _ = found.tallies / len(found.truth)
    chance = float(rows @ named)
    return (_accuracy(found) - chance) / (1 - chance) if chance < 1 else None


MEASURES: dict[str, Callable[[Predicted], float | None]] = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "auc": _auc,
    "average_precision": _average_precision,
    "log_loss": _log_loss,
    "f1": _f1,
    "kappa": _kappa,
}
"""Each is a column of the `trials` view. It is None where it is not defined."""
