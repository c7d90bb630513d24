"""How far a model's predictions are from the reference's, and which rows would close the gap."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from ibl_core.arrays import Floats, Ints
from ibl_core.selectors.coreset.reference import Leaves, out_of_fold
from ibl_core.selectors.coreset.students import Scores

_SMOOTHING = 0.4
"""The part of a row's residual that is taken from the rows like it."""
_TRUST_POWER = 6
_GAIN_POWER = 2.5
_SHARE_POWER = 3
_UNDERPREDICTED = 1.2
_USUALLY_UNLEARNED = 0.2
_CALIBRATION_ROWS = 2000
_TINY = 1e-12


class Gap(NamedTuple):
    """Of one fitted model."""

    loss: float
    """The mean squared distance from the reference."""
    gain: Floats
    """By row: how much it is wanted in the training set."""
    pull: Floats
    """By row: positive if more weight on it would bring the rows like it nearer the reference."""
    shortfall: Floats
    """By stratum: its share over the model's mean probability for it."""


class Objective(Protocol):
    strata: Ints
    shares: Floats
    """By stratum: the mean probability that the model should give it."""
    leaves: Leaves
    trust: Floats
    """By row: from 1, down to 0 for a target that looks like noise."""

    def gap(self, scores: Scores) -> Gap: ...


class ForClasses:
    def __init__(
        self, matrix: Floats, labels: Ints, class_weights: Floats | None, rng: np.random.Generator
    ) -> None:
        self.strata, self._own = labels, (np.arange(len(labels)), labels)
        targets = np.zeros((len(labels), labels.max() + 1))
        targets[self._own] = 1
        reference = out_of_fold(matrix, labels, targets, rng) + _TINY
        if class_weights is not None:  # Such a model is meant to overrate some classes.
            reference *= class_weights + _TINY
        self._reference = reference / reference.sum(axis=1, keepdims=True)
        self.shares = (targets if class_weights is None else self._reference).mean(axis=0)
        self.leaves = Leaves(matrix, labels, labels, rng)
        self.trust = (reference[self._own] / reference.max(axis=1)) ** _TRUST_POWER
        self._some = rng.permutation(len(labels))[:_CALIBRATION_ROWS]

    def gap(self, scores: Scores) -> Gap:
        calibrated = self._calibrated(scores)
        residuals = self._reference - calibrated
        pull = self.leaves.smoothed(residuals)[self._own]
        lack = (1 - _SMOOTHING) * residuals[self._own] + _SMOOTHING * pull
        mean = (scores.values if scores.are_probabilities else calibrated).mean(axis=0)
        return Gap(
            float((residuals**2).sum(axis=1).mean()),
            np.maximum(lack, 0) ** _GAIN_POWER,
            pull,
            self.shares / (mean + _TINY),
        )

    def _calibrated(self, scores: Scores) -> Floats:
        """At the temperature that fits best, or a timid model would seem wrong on every row.

        Probabilities are only ever sharpened: overconfidence is a fault that rows can mend.
        """
        logits = np.log(scores.values + 1e-3) if scores.are_probabilities else scores.values
        some, wanted = logits[self._some], self._reference[self._some]
        best = minimize_scalar(
            lambda power: ((softmax(np.exp(power) * some, axis=1) - wanted) ** 2).sum(),
            bounds=(0 if scores.are_probabilities else -3, 3),
            options={"xatol": 0.05},
        )
        return np.asarray(softmax(np.exp(best.x) * logits, axis=1))


class ForNumbers:
    def __init__(self, matrix: Floats, y: Floats, rng: np.random.Generator) -> None:
        self.strata, self.shares = np.zeros(len(y), np.int64), np.ones(1)
        size = np.abs(y).max() or 1  # Or the squares could overflow.
        self._centre, self._unit = (y / size).mean() * size, (y / size).std() * size or 1
        self._y = (y - self._centre) / self._unit
        self._reference = out_of_fold(matrix, self._y, self._y[:, None], rng)
        self.leaves = Leaves(matrix, self._y, self.strata, rng)
        noise = (self._y[:, None] - self._reference) ** 2
        self.trust = np.exp(-noise / (self.leaves.smoothed(noise) + _TINY))[:, 0]

    def gap(self, scores: Scores) -> Gap:
        predicted = (scores.values - self._centre) / self._unit
        residuals, error = self._reference - predicted, self._y - predicted[:, 0]
        around = self.leaves.smoothed(residuals)[:, 0]
        lack = (1 - _SMOOTHING) * residuals[:, 0] + _SMOOTHING * around
        loss, gain = float((residuals**2).mean()), np.maximum(lack * error, 0)
        return Gap(loss, gain, around * np.sign(error), np.ones(1))


def first_chances(objective: Objective) -> Floats:
    """By row, summing to 1: trusted rows, from each class in proportion."""
    return _shared_out(objective.trust, objective.strata, objective.shares)


def next_chances(objective: Objective, gap: Gap, kept: Ints, goal: int) -> Floats:
    """By row, summing to 1, for the picks that bring `kept` up to `goal` rows.

    Classes that the model underrates get more, and at least what would set their mean right if it
    rose in proportion to their rows. A rare class may have no trusted row, and would get none.
    """
    strata, count = objective.strata, len(objective.shares)
    chances = (gap.gain + 1e-9) * objective.trust + 1e-100
    chances[kept] = 0
    shortfall = np.clip(gap.shortfall, 1 / 3, 3)
    shares = np.bincount(strata, chances, count) * shortfall**_SHARE_POWER
    have = np.bincount(strata[kept], minlength=count)
    due = have * shortfall * goal / (have @ shortfall) - have
    least = np.where(shortfall > _UNDERPREDICTED, due / (goal - len(kept)), 0)
    chances = _shared_out(chances, strata, np.maximum(shares / shares.sum(), least))
    # A model that still misses the rows it was trained on is too simple to gain by more like them.
    unlearned = gap.gain[kept] @ objective.trust[kept] / len(kept) / (gap.gain @ chances + _TINY)
    typical = np.clip(2 * (unlearned - _USUALLY_UNLEARNED), 0, 0.8)
    return np.asarray((1 - typical) * chances + typical * first_chances(objective))


def _shared_out(chances: Floats, strata: Ints, shares: Floats) -> Floats:
    shared = chances / (np.bincount(strata, chances) + 1e-300)[strata] * shares[strata]
    return np.asarray(shared / shared.sum())
