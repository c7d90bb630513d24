"""How well predicted classes match the true ones."""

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
