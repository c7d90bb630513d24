"""Lower bounds on the distance from a block of queries to every leaf, by matrix product.

Queries and points are mapped to float32 vectors whose dot product is at most their squared
distance. With q and y centred and scaled, an attribute takes these columns:

| attribute | the query's | the point's |
|---|---|---|
| numeric | -2q | y, with q² and y² in the two constant columns |
| numeric with gaps | three, so that the product is the missing cost where either is missing |
| nominal | minus its one-hot code | its one-hot code, with 1 in the constant |

Categories share `_BUCKETS` columns; two in one bucket count as equal, which only lowers the bound.
So does a range that is wider than the true one: that is how running ranges are handled.
"""

import numpy as np

from ibl_core.arrays import Flags, Floats, Singles
from ibl_core.compiled import blas_kernel
from ibl_core.metric import Metric
from ibl_core.search.layout import LEAF

_BUCKETS = 16
_TILE = 16 * LEAF
"""Points in one product, so that its result stays in cache until it is reduced."""
_REACH = 1e6
"""Queries are pulled in to this many ranges, to keep their squares within float32."""


class Embedding:
    """The mapping to vectors, for points like `sample` and with gaps only in `gapped`."""

    def __init__(self, metric: Metric, sample: Floats, gapped: Flags) -> None:
        self.metric, self.gapped = metric, gapped
        counts = metric.weight > 0
        self._plain = np.flatnonzero(counts & ~metric.nominal & ~gapped)
        self._gaps = np.flatnonzero(counts & ~metric.nominal & gapped)
        self._nominal = np.flatnonzero(counts & metric.nominal)
        codes = np.maximum(metric.high[self._nominal], 0) + 1
        self._buckets = np.minimum(codes, _BUCKETS).astype(np.int64)
        self._numeric_width = 2 + len(self._plain) + 3 * len(self._gaps)
        self._first_bucket = self._numeric_width + np.cumsum(self._buckets) - self._buckets
        self.width = self._numeric_width + int(self._buckets.sum())
        # Rounding grows with the distance from the centre, so centre where most points are.
        sample = sample[:: len(sample) // 64 + 1]
        present = ~np.isnan(sample)
        self._centre = sample.sum(axis=0, where=present) / np.maximum(present.sum(axis=0), 1)
        self._factor = metric.scale * np.sqrt(metric.weight)

    def of_points(self, rows: Floats) -> Singles:
        return self._embed(rows, are_queries=False)

    def of_queries(self, rows: Floats) -> Singles:
        return self._embed(rows, are_queries=True)

    def _embed(self, rows: Floats, are_queries: bool) -> Singles:
        out = np.zeros((len(rows), self.width), np.float32)
        plain = self._scaled(rows, self._plain)
        constant = np.einsum("ij,ij->i", plain, plain)
        gaps_start = 2 + len(self._plain)
        np.multiply(plain, -2 if are_queries else 1, out=out[:, 2:gaps_start], casting="same_kind")
        if len(self._gaps):
            columns, missing_cost = self._gap_columns(rows, are_queries)
            out[:, gaps_start : self._numeric_width] = np.hstack(columns)
            constant += missing_cost
        if len(self._nominal):
            codes, weight = rows[:, self._nominal], self.metric.weight[self._nominal]
            known = codes >= 0
            bucket = np.where(known, codes, 0).astype(np.int64) % self._buckets
            hot = known * np.sqrt(weight) * (-1 if are_queries else 1)
            np.put_along_axis(out, self._first_bucket + bucket, hot, axis=1)
            constant += weight.sum() * are_queries
        # A float32 dot product of n terms errs by under n·2⁻²⁴·Σ|q·y|, and Σ|q·y| is at most the
        # constants plus half of both squared lengths. Each side gives up its share beforehand.
        size = constant + 0.5 * np.einsum("ij,ij->i", out, out)
        slack = (self.width + 8) * 2.0**-23 * size + 1e-30
        out[:, int(are_queries)] = constant - slack
        out[:, int(not are_queries)] = 1
        return out

    def _scaled(self, rows: Floats, attributes: np.ndarray) -> Floats:
        every = len(attributes) == rows.shape[1]
        scaled: Floats = (rows if every else rows[:, attributes]) - self._centre[attributes]
        with np.errstate(over="ignore"):
            scaled *= self._factor[attributes]
        return np.clip(scaled, -_REACH, _REACH, out=scaled)

    def _gap_columns(self, rows: Floats, are_queries: bool) -> tuple[list[Floats], Floats]:
        """With p for presence, the term is c + p_q·p_y·((q − y)² − c), for a missing cost c."""
        value = self._scaled(rows, self._gaps)
        present = ~np.isnan(value)
        value[~present] = 0
        weight = self.metric.weight[self._gaps]
        cost = weight * (0.25 if self.metric.farthest else 1.0)
        unit = present * np.sqrt(weight)
        square = value * value / np.sqrt(weight)
        if are_queries:
            columns = [-2 * value, square - present * cost / np.sqrt(weight), unit]
            # A query that is missing costs at least c whatever the point holds.
            return columns, np.full(len(rows), cost.sum())
        return [value, unit, square], np.zeros(len(rows))


def leaf_bounds(queries: Singles, points: Singles, out: Singles) -> None:
    """For each query, the least product with each full leaf of `points`."""
    products = np.empty((min(_TILE, len(points)), len(queries)), np.float32)
    by_column = np.ascontiguousarray(queries.T)
    _reduce_tiles(by_column, points, products, products.view(np.int32), out.view(np.int32))


@blas_kernel
def _reduce_tiles(
    queries: Singles, points: Singles, products: Singles, bits: np.ndarray, out: np.ndarray
) -> None:
    """Positive floats order as their bits do, and an integer minimum vectorises. Among negative
    ones any will do, since no distance is below zero."""
    least = np.empty((len(products) // LEAF, len(out)), np.int32)
    for first in range(0, len(points), _TILE):
        tile = points[first : first + _TILE]
        np.dot(tile, queries, products[: len(tile)])
        for leaf in range(len(tile) // LEAF):
            rows, lowest = bits[leaf * LEAF :], least[leaf]
            for query in range(len(out)):
                value = rows[0, query]
                for slot in range(1, LEAF):
                    value = min(value, rows[slot, query])
                lowest[query] = value
        for query in range(len(out)):
            row = out[query, first // LEAF :]
            for leaf in range(len(tile) // LEAF):
                row[leaf] = least[leaf, query]
