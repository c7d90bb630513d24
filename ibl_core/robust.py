"""Robust scaling: a `Scaling` from each column's quantiles. docs/algorithms.md has the rule.

A column's range, less its outliers, goes to 0..1: linearly if the column is well-behaved, and by
normal scores if it is skewed or heavy-tailed. Incremental learners estimate it from a `Sample`.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ibl_core.arrays import Flags, Floats, Ints
from ibl_core.compiled import kernel, step
from ibl_core.metric import Metric
from ibl_core.scaling import Scaling

SAMPLE_SIZE = 1024
_FEWEST_TO_TRIM = 8
_FEWEST_FOR_SHAPE = 20
_FENCE = 4.0
_QUANTILES = ndtr(np.linspace(-2.45, 2.45, 15))
_TAIL = np.array([1.0, 16.0, 256.0])
"""Distances beyond the range, in ranges, at each of which the level has risen by one more step."""
_KNOTS = len(_QUANTILES) + 2 * len(_TAIL) + 2


class Sample(NamedTuple):
    """What is needed to go on estimating, whatever the batches in which rows come."""

    columns: Floats
    """Under `SAMPLE_SIZE` values of each attribute. Each is sorted by itself, NaN last, so that
    nothing tells which values came from one row. Categories and vectors have only NaN."""
    checkpoint: Scaling
    """The estimate when the rows last numbered a power of two. Training measures by it."""

    @classmethod
    def blank(cls, width: int) -> "Sample":
        return cls(np.empty((width, 0)), Scaling(*np.zeros((2, width, _KNOTS))))

    def extended(self, rows: Floats, seen: int, metric: Metric) -> "Sample":
        """The sample after `rows`, which follow `seen` others that have the ranges of `metric`."""
        columns, checkpoint = self
        start, end = seen, seen + len(rows)
        while start < end:
            stop = min(next_checkpoint(start), end)
            chosen = rows[_sampled(start, stop) - seen]
            columns = sorted_columns(np.vstack([columns.T, chosen]), metric.unmapped)
            if stop == next_checkpoint(start):
                if stop >= SAMPLE_SIZE:
                    # Odd and even ranks by turns, so that the quantiles do not drift.
                    columns = columns[:, stop.bit_length() % 2 :: 2].copy()
                if next_checkpoint(stop) > end:
                    checkpoint = _estimate(columns, metric.widened(rows[: stop - seen]), True)
            start = stop
        return Sample(columns, checkpoint)


def next_checkpoint(seen: int) -> int:
    return 1 << seen.bit_length()


def sorted_columns(rows: Floats, unmapped: Flags) -> Floats:
    columns = np.array(rows.T, order="C")
    columns[unmapped] = np.nan
    columns.sort()
    return columns


def estimate(columns: Floats, metric: Metric) -> Scaling:
    """From `sorted_columns` of the rows that gave `metric` its ranges, or of a sample of them."""
    return _estimate(columns, metric, False).leaving(metric.unmapped)


def _estimate(columns: Floats, metric: Metric, may_vary: bool) -> Scaling:
    """With `may_vary`, a column that has been constant is not ignored: more rows are to come."""
    scaling = Scaling(*np.zeros((2, len(columns), _KNOTS)))
    _estimate_all(columns, (columns == columns).sum(axis=1), metric, may_vary, scaling)
    return scaling


def _sampled(start: int, stop: int) -> Ints:
    """One row from each run of `stride`, at an offset that varies lest the data has a period."""
    stride = max(next_checkpoint(start) // SAMPLE_SIZE, 1)
    runs = np.arange(start // stride, (stop - 1) // stride + 1)
    chosen = runs * stride + (runs * 40503 % 65536) * stride // 65536
    return chosen[(chosen >= start) & (chosen < stop)]


@kernel
def _estimate_all(
    columns: Floats, present: Ints, metric: Metric, may_vary: bool, out: Scaling
) -> None:
    for at in range(len(columns)):
        values, knots, levels = columns[at, : present[at]], out.knots[at], out.levels[at]
        least, greatest = metric.low[at], metric.high[at]
        if len(values) and values[0] < values[-1]:
            _place_knots(values, least, greatest, knots, levels)
        elif len(values):
            # No unit is known, so any other value is one unit away.
            for knot in range(_KNOTS):
                side = min(knot - 1, 1) if may_vary or least < greatest else 0
                knots[knot] = values[0] + side * max(abs(values[0]) * 1e-15, 1e-300)
                levels[knot] = side


@step
def _place_knots(
    values: Floats, least: float, greatest: float, knots: Floats, levels: Floats
) -> None:
    lower, upper = _fences(values)
    low = least if least >= lower else values[_count_below(values, lower)]
    high = greatest if greatest <= upper else values[_count_up_to(values, upper) - 1]
    blend = _share_of_normal_scores(values)
    first, last = len(_TAIL), _KNOTS - len(_TAIL) - 1
    lowest, highest = _normal_score(values, low), _normal_score(values, high)
    knots[first], levels[first] = low, 0.0
    for at in range(first + 1, last + 1):
        knots[at], levels[at] = high, 1.0
        if blend and at < last:
            knot = min(max(values[int(_QUANTILES[at - first - 1] * len(values))], low), high)
            linear = (knot - low) / (high - low)
            score = (_normal_score(values, knot) - lowest) / (highest - lowest)
            knots[at], levels[at] = knot, min((1 - blend) * linear + blend * score, 1.0)
    for at in range(len(_TAIL)):
        reach, rise = _TAIL[at] * (high - low), (at + 1) * (1 - 0.9 * blend)
        knots[first - 1 - at], levels[first - 1 - at] = low - reach, -rise
        knots[last + 1 + at], levels[last + 1 + at] = high + reach, 1 + rise


@step
def _fences(values: Floats) -> tuple[float, float]:
    if len(values) < _FEWEST_TO_TRIM:
        return -np.inf, np.inf
    low, high = _from_each_end(values, 50)
    if low < high:
        inner_low, inner_high = _from_each_end(values, 10)
        least = (high - low) * (0.15 + 8 / len(values))
        below, above = max(inner_low - low, least), max(high - inner_high, least)
    else:  # Nearly all are equal, so go by the median of the others on each side.
        under, over = _count_below(values, low), len(values) - _count_up_to(values, high)
        below = low - values[under // 2]
        above = values[-1 - over // 2] - high
    return low - _FENCE * below, high + _FENCE * above


@step
def _share_of_normal_scores(values: Floats) -> float:
    """0 unless the median is far off centre, or the middle half is narrow beside the tails."""
    low, high = _from_each_end(values, 50)
    if len(values) < _FEWEST_FOR_SHAPE:
        return 0.0
    if low == high:
        return 1.0
    lower_quartile, upper_quartile = _from_each_end(values, 4)
    lower_median, upper_median = _from_each_end(values, 2)
    skew = abs((lower_median - low) - (high - upper_median)) / (high - low)
    middle = (upper_quartile - lower_quartile) / (high - low)
    by_skew = min((skew - 0.4) / 0.4, (0.33 - middle) / 0.15)
    return min(max(by_skew, (0.1 - middle) / 0.05, 0.0), 1.0)


@step
def _from_each_end(values: Floats, parts: int) -> tuple[float, float]:
    """The values one part in `parts` from each end, and at least one place in."""
    at = min(-(-len(values) // parts), (len(values) - 1) // 2)
    return values[at], values[-1 - at]


@step
def _normal_score(values: Floats, value: float) -> float:
    """Of its mid-rank, up to a factor, by Tukey's lambda approximation."""
    share = (_count_below(values, value) + _count_up_to(values, value) + 1) / (2 * len(values) + 2)
    return float(share**0.14 - (1 - share) ** 0.14)


@step
def _count_up_to(values: Floats, value: float) -> int:
    return _count_below(values, np.nextafter(value, np.inf))


@step
def _count_below(values: Floats, value: float) -> int:
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if values[middle] < value else (low, middle)
    return low
