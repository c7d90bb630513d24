"""Lower bounds on the distance from a block of queries to every leaf, by matrix product.

Queries and points are mapped to float32 vectors whose dot product is at most their squared
distance. With q and y centred and scaled, an attribute takes these columns:

| attribute | the query's | the point's |
|---|---|---|
| numeric | -2q | y, with q² and y² in the two constant columns |
| numeric with gaps | three, which give the missing cost where either value is missing | three |
| nominal | minus its one-hot code, with 1 in the constant | its one-hot code |
| nominal with many categories | none, with 1 in the constant | none |

The last kind is thus taken to differ, and its 1 is given back to leaves that hold the query's
category. Ranges wider than the true ones only lower a bound: that is how running ranges work.
"""

import numpy as np
from scipy import sparse

from ibl_core.arrays import Flags, Floats, Singles
from ibl_core.compiled import blas_kernel
from ibl_core.metric import Metric
from ibl_core.search.layout import LEAF

MOST_ONE_HOT = 16
_TILE = 8 * LEAF
"""Points in one product, so that its result stays in cache until it is reduced."""
_REACH = 1e6
"""Queries are pulled in to this many ranges, to keep their squares within float32."""


class Embedding:
    """The mapping to vectors, for points like `sample` and with gaps only in `gapped`.

    It holds for any ranges between those of `narrowest` and those of `metric`.
    """

    def __init__(self, metric: Metric, narrowest: Metric, sample: Floats, gapped: Flags) -> None:
        self.metric, self._narrowest, self.gapped = metric, narrowest, gapped
        counts = metric.weight > 0
        many = metric.high >= MOST_ONE_HOT
        self._plain = np.flatnonzero(counts & ~metric.nominal & ~gapped)
        self._gaps = np.flatnonzero(counts & ~metric.nominal & gapped)
        self._few = np.flatnonzero(counts & metric.nominal & ~many)
        self._many = np.flatnonzero(counts & metric.nominal & many)
        self._codes = (np.maximum(metric.high[self._few], 0) + 1).astype(np.int64)
        self._numeric_width = 2 + len(self._plain) + 3 * len(self._gaps)
        self._first_code = self._numeric_width + np.cumsum(self._codes) - self._codes
        self.width = self._numeric_width + int(self._codes.sum())
        # Rounding grows with the distance from the centre, so centre where most points are.
        sample = sample[:: len(sample) // 64 + 1]
        present = ~np.isnan(sample)
        self._centre = sample.sum(axis=0, where=present) / np.maximum(present.sum(axis=0), 1)
        self._factor = metric.scale * np.sqrt(metric.weight)

    def of_points(self, rows: Floats) -> Singles:
        return self._embed(rows, are_queries=False)

    def of_queries(self, rows: Floats) -> Singles:
        return self._embed(rows, are_queries=True)

    def refunds(self, columns: Floats) -> list[sparse.csr_array]:
        """For each attribute with many categories: its weight, by category and leaf holding it."""
        tables = []
        for attribute in self._many:
            leaf, slot = np.nonzero(columns[:, attribute] >= 0)
            code = columns[leaf, attribute, slot].astype(np.int64)
            # The last row stays empty, for queries that match nothing.
            shape = (int(self.metric.high[attribute]) + 2, len(columns))
            holds = sparse.csr_array((np.ones(len(leaf), bool), (code, leaf)), shape)
            tables.append(holds * np.float32(self.metric.weight[attribute]))
        return tables

    def apply_refunds(self, tables: list[sparse.csr_array], queries: Floats, out: Singles) -> None:
        for attribute, table in zip(self._many, tables, strict=True):
            codes = queries[:, attribute]
            known = (codes >= 0) & (codes <= self.metric.high[attribute])
            out -= table[np.where(known, codes, -1).astype(np.int64)].toarray()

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
        if len(self._few):
            codes = rows[:, self._few]
            known = (codes >= 0) & (codes < self._codes)
            place = self._first_code + np.where(known, codes, 0).astype(np.int64)
            hot = known * np.sqrt(self.metric.weight[self._few]) * (-1 if are_queries else 1)
            np.put_along_axis(out, place, hot, axis=1)
        if are_queries:
            constant += self.metric.weight[self.metric.nominal].sum()
        # A float32 dot product of n terms errs by under n·2⁻²⁴·Σ|q·y|, and Σ|q·y| is at most the
        # constants plus half of both squared lengths. Each side gives up its share beforehand.
        size = constant + 0.5 * np.einsum("ij,ij->i", out, out)
        slack = (self.width + len(self._many) + 8) * 2.0**-23 * size + 1e-30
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
        """With p for presence, and c for what a value costs against a missing one, the term is
        c(y) + p_q·(c(q) + p_y·(q² − c(q)) + p_y·y² − c(y)) − 2·q·y, where c(missing) = 1."""
        value = self._scaled(rows, self._gaps)
        present = ~np.isnan(value)
        value[~present] = 0
        root = np.sqrt(self.metric.weight[self._gaps])
        cost = np.broadcast_to(root * root, value.shape)
        if self.metric.farthest:
            raw, low, high = rows[:, self._gaps], self._narrowest.low, self._narrowest.high
            with np.errstate(over="ignore", invalid="ignore"):
                far = np.maximum(raw - low[self._gaps], high[self._gaps] - raw)
                far = np.fmax(far * self.metric.scale[self._gaps], 0.5)
            is_number = self.metric.length[self._gaps] == 0
            cost = cost * np.where(present & is_number, np.minimum(far, _REACH) ** 2, 1)
        if are_queries:
            cost = cost * present
            return [-2 * value, (value * value - cost) / root, present * root], cost.sum(axis=1)
        return [value, present * root, (value * value - cost) / root], cost.sum(axis=1)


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
