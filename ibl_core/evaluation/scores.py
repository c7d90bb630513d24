"""How well predictions match the truth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class ClassScores:
    """For each class code that occurs among the test rows: its rows, and those predicted right."""

    classes: NDArray[np.intp]
    rows: NDArray[np.intp]
    hits: NDArray[np.intp]

    @classmethod
    def of(cls, truth: NDArray[np.integer], predicted: NDArray[np.integer]) -> "ClassScores":
        rows = np.bincount(truth)
        hits = np.bincount(truth[truth == predicted], minlength=len(rows))
        classes = np.flatnonzero(rows)
        return cls(classes, rows[classes], hits[classes])

    @property
    def accuracy(self) -> float:
        return float(self.hits.sum() / self.rows.sum())

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the classes' recalls."""
        return float(np.mean(self.hits / self.rows))


@dataclass(frozen=True)
class Errors:
    """Sums over predicted numbers. Those of two batches add up to those of both.

    >>> errors = Errors.of(np.array([1.0, 3.0]), np.array([2.0, 3.0]))
    >>> (errors + Errors.of(np.array([5.0]), np.array([7.0]))).scores
    {'rmse': 1.2909944487358056, 'mae': 1.0, 'r2': 0.375}
    """

    rows: int = 0
    squared: float = 0.0
    absolute: float = 0.0
    mean: float = 0.0
    """Of the true values, as is `spread`, their squared distances from it."""
    spread: float = 0.0

    @classmethod
    def of(cls, truth: NDArray[np.floating], predicted: NDArray[np.floating]) -> "Errors":
        if not len(truth):
            return cls()
        # From the first value, so that a constant target has no spread from rounding.
        gaps, offsets = np.abs(predicted - truth), truth - truth[0]
        sums = (gaps**2).sum(), gaps.sum(), truth[0] + offsets.mean(), offsets.var() * len(truth)
        return cls(len(truth), *map(float, sums))

    def __add__(self, later: "Errors") -> "Errors":
        rows, shift = self.rows + later.rows, later.mean - self.mean
        share = later.rows / (rows or 1)
        return Errors(
            rows,
            self.squared + later.squared,
            self.absolute + later.absolute,
            self.mean + shift * share,
            self.spread + later.spread + self.rows * share * shift * shift,
        )

    @property
    def scores(self) -> dict[str, float | None]:
        """R² is None where the true values are all alike."""
        return {
            "rmse": (self.squared / self.rows) ** 0.5,
            "mae": self.absolute / self.rows,
            "r2": 1 - self.squared / self.spread if self.spread else None,
        }
