"""Confidence intervals for figures from splits whose training rows overlap."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

LEVEL = 0.95


class Estimate(NamedTuple):
    """A mean and its confidence interval."""

    mean: float
    low: float
    high: float


def overlap(train: float, test: float) -> float:
    """r / (1 - r), where r is the correlation of two splits that each take these shares of rows.

    Nadeau and Bengio take r to be `test`, the chance that a row tested in one split is tested in
    the other. But a score also depends on pairs of a test row and a training row near it. Such a
    pair is parted again, either way round, with the chance 2 * `train` * `test`. The correlation is
    a mixture of the two, so this takes the greater.

    >>> round(overlap(0.7, 0.3), 3), round(overlap(0.5, 0.2), 3)
    (0.724, 0.25)
    """
    correlation = test * max(1, 2 * train)
    return correlation / (1 - correlation)


def corrected(values: Sequence[float], test_to_train: float, level: float = LEVEL) -> Estimate:
    """The corrected resampled t interval (Nadeau and Bengio, 2003), with the `overlap` above.

    `values` has a score, or a paired difference of scores, for each split, and `test_to_train` is
    a split's test rows over its training rows, which are all the others. One value gives an endless
    interval.

    >>> [round(bound, 3) for bound in corrected([0.80, 0.84, 0.82, 0.78, 0.86], 1 / 4)]
    [0.82, 0.748, 0.892]
    """
    splits, mean = len(values), float(np.mean(values))
    if splits < 2:
        return Estimate(mean, -math.inf, math.inf)
    train = 1 / (1 + test_to_train)
    variance = float(np.var(values, ddof=1)) * (1 / splits + overlap(train, 1 - train))
    reach = float(stdtrit(splits - 1, (1 + level) / 2)) * math.sqrt(variance)
    return Estimate(mean, mean - reach, mean + reach)


def corrected_share(
    values: Sequence[float], test_to_train: float, rows: int, level: float = LEVEL
) -> Estimate:
    """`corrected`, for shares of `rows` tested rows, and never tighter than Wilson's interval.

    A few splits may agree by luck, and then alone would claim certainty.
    """
    mean, low, high = corrected(values, test_to_train, level)
    pull = float(ndtri((1 + level) / 2)) ** 2 / rows
    centre = (mean + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * mean * (1 - mean) + pull**2 / 4) / (1 + pull)
    return Estimate(mean, max(min(low, centre - reach), 0), min(max(high, centre + reach), 1))
