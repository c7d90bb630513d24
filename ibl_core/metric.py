"""The one distance: squared, over numeric and nominal attributes, with missing values.

Nominal codes are whole numbers, so a squared difference capped at 1 is the nominal difference,
and one expression serves both kinds.

A vector's n numbers are n attributes here. They share one scale, from the root mean square of their
ranges, and each has a weight of 1/n. So the diagonal of their bounding box is 1, as a range is.
"""

from typing import NamedTuple

import numpy as np

from ibl_core.arrays import Flags, Floats, Ints
from ibl_core.compiled import kernel, step
from ibl_core.errors import InputError

TIE = 1 + 1e-9
"""Squared distances within this factor of the smallest are tied."""

_HUGE = 1e300


class Metric(NamedTuple):
    """Per attribute: its kind, its range so far, the factor that scales it, and its weight."""

    nominal: Flags
    low: Floats
    high: Floats
    scale: Floats
    weight: Floats
    length: Ints
    """Of the vector whose number it is, or 0."""
    farthest: bool
    """Whether a missing number is as far as it could be from the present one, and not just 1."""
    power: int = 2
    """Of each difference. With 1 the "squared" distance is Manhattan's, and with 0 Hamming's."""
    fixed: bool = False
    """Whether numbers come already scaled, so that their ranges stay as they are."""

    @classmethod
    def of(
        cls,
        nominal: Flags,
        low: Floats,
        high: Floats,
        weight: Floats,
        length: Ints,
        farthest: bool,
        power: int = 2,
        fixed: bool = False,
    ) -> "Metric":
        """A metric on copies of the given ranges. An empty range runs from +inf to -inf."""
        scale = np.zeros(len(low))
        arrays = nominal.copy(), low.copy(), high.copy(), scale, weight.copy(), length.copy()
        metric = cls(*arrays, farthest, power, fixed)
        _set_scales(metric)
        return metric

    @classmethod
    def blank(cls, nominal: Flags, farthest: bool, length: Ints | None = None) -> "Metric":
        """The unweighted metric before any row is seen."""
        low = np.full(len(nominal), np.inf)
        length = np.zeros(len(nominal), np.int64) if length is None else length
        return cls.of(nominal, low, -low, 1 / np.maximum(length, 1), length, farthest)

    @property
    def share(self) -> Floats:
        """What part of a table's column each attribute is."""
        return 1 / np.maximum(self.length, 1)

    @property
    def unmapped(self) -> Flags:
        """The attributes that a `Scaling` leaves as they are."""
        return self.nominal | (self.length > 0)

    def copy(self) -> "Metric":
        arrays = self.nominal, self.low, self.high, self.weight, self.length
        return self.of(*arrays, self.farthest, self.power, self.fixed)

    def for_scaled_values(self) -> "Metric":
        """The metric for rows that a `Scaling` has mapped: each numeric range is 0 to 1."""
        low, high = np.where(self.unmapped, [self.low, self.high], [[0.0], [1.0]])
        return self._replace(low=low, high=high, fixed=True).copy()

    def unscaled(self) -> "Metric":
        """The metric in the attributes' own units. A missing number then costs a whole range."""
        is_flat = ~self.nominal & (self.high == self.low)
        high = np.where(is_flat, self.low + np.maximum(np.abs(self.low), 1), self.high)
        span = np.where(self.nominal | (high < self.low), 1, high - self.low)
        if span.max() > 1e100:
            raise InputError("Values over 1e100 apart cannot be compared without scaling.")
        metric = self._replace(high=high).copy()
        np.divide(1, metric.scale, out=span, where=(self.length > 0) & (metric.scale > 0))
        return metric._replace(weight=span**self.power if self.power else self.share)

    def as_length(self, distance: Floats) -> Floats:
        """What a search returns, as an ordinary distance."""
        return np.sqrt(distance) if self.power == 2 else distance

    def widened(self, rows: Floats) -> "Metric":
        """A copy whose ranges also cover `rows`."""
        metric = self.copy()
        _widen_all(metric, rows)
        return metric


@step
def _set_scale(metric: Metric, attribute: int) -> None:
    span = metric.high[attribute] - metric.low[attribute]
    if metric.nominal[attribute]:
        metric.scale[attribute] = 1.0
    else:
        metric.scale[attribute] = min(1.0 / span, _HUGE) if span > 0 else 0.0


@step
def _set_vector_scales(metric: Metric) -> None:
    start = 0
    while start < len(metric.scale):
        numbers = range(start, start + metric.length[start])
        widest = squares = 0.0
        for at in numbers:
            widest = max(widest, metric.high[at] - metric.low[at])
        for at in numbers:  # As shares of the widest, whose own square could overflow.
            squares += (max(metric.high[at] - metric.low[at], 0.0) / widest) ** 2
        scale = min(np.sqrt(metric.length[start] / squares) / widest, _HUGE) if widest else 0.0
        for at in numbers:
            metric.scale[at] = scale
        start += max(metric.length[start], 1)


@kernel
def _set_scales(metric: Metric) -> None:
    for attribute in range(len(metric.scale)):
        _set_scale(metric, attribute)
    _set_vector_scales(metric)


@step
def widen(metric: Metric, row: Floats) -> None:
    """Widen the ranges, in place, over one row."""
    has_wider_vector = False
    for attribute in range(len(row)):
        value = row[attribute]
        is_outside = value < metric.low[attribute] or value > metric.high[attribute]
        if is_outside and (
            metric.nominal[attribute] or metric.length[attribute] or not metric.fixed
        ):
            metric.low[attribute] = min(metric.low[attribute], value)
            metric.high[attribute] = max(metric.high[attribute], value)
            _set_scale(metric, attribute)
            has_wider_vector |= metric.length[attribute] > 0
    if has_wider_vector:
        _set_vector_scales(metric)


@kernel
def _widen_all(metric: Metric, rows: Floats) -> None:
    for row in range(len(rows)):
        widen(metric, rows[row])


@step
def measure(metric: Metric, query: Floats, columns: Floats, out: Floats) -> None:
    """Squared distances from `query` to the points in `columns`, one row an attribute."""
    for slot in range(len(out)):
        out[slot] = 0.0
    for attribute in range(len(query)):
        weight = metric.weight[attribute]
        if weight:
            _add_squares(metric, attribute, weight, query[attribute], columns[attribute], out)


@step
def _add_squares(
    metric: Metric, attribute: int, weight: float, here: float, column: Floats, out: Floats
) -> None:
    # A missing vector is 1 from any other, which is already as far as it could be.
    scale, farthest = metric.scale[attribute], metric.farthest and metric.length[attribute] == 0
    if not metric.nominal[attribute] and (farthest or metric.power != 2):
        low = metric.low[attribute] if scale > 0 else 0.0
        for slot in range(len(out)):
            gap = (here - column[slot]) * scale
            present = ((here if here == here else column[slot]) - low) * scale
            far = 1.0 - present if present < 0.5 else present
            gap = far if gap != gap and farthest else gap
            out[slot] += weight * (raised(metric, gap) if gap == gap else 1.0)
    else:
        cap = 1.0 if metric.nominal[attribute] else np.inf
        for slot in range(len(out)):
            gap = (here - column[slot]) * scale
            square = gap * gap
            out[slot] += weight * (square if square <= cap else 1.0)  # NaN fails the test.


@step
def raised(metric: Metric, gap: float) -> float:
    """A scaled difference to the metric's power."""
    return gap * gap if metric.power == 2 else abs(gap) if metric.power == 1 else 1.0 * (gap != 0)


def squared_differences(metric: Metric, queries: Floats, rows: Floats, partners: Ints) -> Floats:
    """The unweighted terms of the distance, by attribute, query and partner among `rows`."""
    out = np.zeros((queries.shape[1], *partners.shape))
    partners = np.ascontiguousarray(partners)
    _fill_differences(metric, queries, rows, partners, np.empty(partners.shape[1]), out)
    return out


@kernel
def _fill_differences(
    metric: Metric, queries: Floats, rows: Floats, partners: Ints, column: Floats, out: Floats
) -> None:
    for query in range(len(queries)):
        for attribute in range(queries.shape[1]):
            for slot in range(len(column)):
                column[slot] = rows[partners[query, slot], attribute]
            here = queries[query, attribute]
            _add_squares(metric, attribute, 1.0, here, column, out[attribute, query])


@step
def least_missing_cost(metric: Metric, attribute: int) -> float:
    """The smallest squared difference between a missing value and any other."""
    is_number = not metric.nominal[attribute] and metric.length[attribute] == 0
    return 0.25 if metric.farthest and is_number else 1.0
