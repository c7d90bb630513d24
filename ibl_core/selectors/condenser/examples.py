"""Rows as training sees them, for classes and numeric targets alike."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from ibl_core.arrays import Floats, Ints, Singles


class Examples(NamedTuple):
    slots: Floats
    targets: Singles
    """A probability for each class, or one standardised number."""
    weights: Floats
    is_numeric: bool

    def take(self, rows: Ints) -> "Examples":
        return Examples(self.slots[rows], self.targets[rows], self.weights[rows], self.is_numeric)

    def followed_by(self, later: "Examples") -> "Examples":
        return Examples(
            np.concatenate([self.slots, later.slots]),
            np.concatenate([self.targets, later.targets]),
            np.concatenate([self.weights, later.weights]),
            self.is_numeric,
        )

    def labels(self) -> Ints:
        """Each row's likeliest class. Numeric targets are all of one."""
        labels: Ints = self.targets.argmax(axis=1)
        return labels

    def mean_target(self) -> Floats:
        mean: Floats = self.weights @ self.targets / self.weights.sum()
        return mean

    def expected(self, scores: Any) -> Any:
        """The targets that scores predict. Less the true ones, they are the gradient of `loss`."""
        return scores if self.is_numeric else softmax(scores, axis=1)

    def loss(self, scores: Any) -> float:
        """The weighted sum of log losses, or of half the squared errors."""
        if self.is_numeric:
            return float(self.weights @ np.square(scores - self.targets)[:, 0] / 2)
        shifted = scores - scores.max(axis=1, keepdims=True)
        losses = np.log(np.exp(shifted).sum(axis=1)) - (shifted * self.targets).sum(axis=1)
        return float(self.weights @ losses)

    def draw(self, count: int, rng: np.random.Generator) -> Ints:
        """Rows in proportion to their weights, each as near its due as can be, shuffled."""
        reach = self.weights.cumsum()
        marks = (np.arange(count) + rng.random()) * (reach[-1] / count)
        return rng.permutation(np.searchsorted(reach[:-1], marks, "right"))

    def batches(self, size: int, rng: np.random.Generator) -> Iterator[Ints]:
        while True:
            count = len(self.weights) // size + 1
            yield from self.draw(count * size, rng).reshape(count, size)
