"""Mixed rows as plain vectors, for learners that add rows up or map them linearly."""

import numpy as np

from ibl_core.arrays import Floats
from ibl_core.metric import Metric

_MOST_CATEGORIES = 32
_ONE_HOT = np.sqrt(0.5)
"""Two categories differ in two columns, which then add up to a squared distance of 1."""
_REACH = 1e100


class Flattening:
    """Numbers scaled to their range and the commonest categories one-hot, centred on `rows`.

    A vector's numbers add up to one such column. A missing value becomes the centre.
    """

    def __init__(self, metric: Metric, rows: Floats) -> None:
        self._metric, self._factor = metric, metric.scale * np.sqrt(metric.share)
        categories = [
            _commonest(column) if is_nominal else np.array([np.nan])
            for column, is_nominal in zip(rows.T, metric.nominal, strict=True)
        ]
        self.attribute = np.repeat(np.arange(len(categories)), [len(c) for c in categories])
        """The attribute behind each column."""
        self._category = np.concatenate(categories)
        self._is_number = np.isnan(self._category)
        self._low = np.where(np.isfinite(metric.low), metric.low, 0)[self.attribute]
        flat = self._uncentred(rows)
        present = ~np.isnan(flat)
        self._centre = flat.sum(axis=0, where=present) / np.maximum(present.sum(axis=0), 1)

    def apply(self, rows: Floats) -> Floats:
        centred: Floats = self._uncentred(rows) - self._centre
        centred[np.isnan(centred)] = 0
        return centred

    def invert(self, vectors: Floats) -> Floats:
        """The nearest thing to each vector that is a row within the ranges."""
        metric, flat = self._metric, vectors + self._centre
        rows = np.full((len(vectors), len(metric.scale)), np.nan)
        for attribute in np.flatnonzero(metric.low <= metric.high):
            own = self.attribute == attribute
            low, high = metric.low[attribute], metric.high[attribute]
            if metric.nominal[attribute]:
                rows[:, attribute] = self._category[own][flat[:, own].argmax(axis=1)]
            else:
                factor = self._factor[attribute]
                unit = 1 / factor if metric.length[attribute] and factor else high - low
                rows[:, attribute] = np.clip(low + flat[:, own][:, 0] * unit, low, high)
        return rows

    def _uncentred(self, rows: Floats) -> Floats:
        cells = rows.take(self.attribute, axis=1)
        with np.errstate(over="ignore"):
            scaled = (cells - self._low) * self._factor[self.attribute]
        flat: Floats = np.clip(scaled, -_REACH, _REACH, out=scaled)
        is_hot = ~self._is_number & ~np.isnan(cells)
        np.copyto(flat, _ONE_HOT * (cells == self._category), where=is_hot)
        return flat


def plain_metric(vectors: Floats) -> Metric:
    """The Euclidean metric, for searching `vectors`."""
    return Metric.blank(np.zeros(vectors.shape[1], bool), False).widened(vectors).unscaled()


def _commonest(codes: Floats) -> Floats:
    found, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    return (
        found[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]] if len(found) else np.zeros(1)
    )
