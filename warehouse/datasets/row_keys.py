"""Which stored rows belong together, and in what order of time. `ids` are the rows asked about.

A tie gives each row the position of the first row that it belongs with, which may be its own.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ibl_core.errors import InputError
from ibl_core.evaluation.splits import NO_TIME, Codes

from .reordering import batch_rows
from .store import Dataset

Ids = NDArray[np.int64]
MANY_VALUES = 20
"""With fewer, an identifier is a category, and a number is a rating or a code."""
# As 2024-03, 2024Q1 and 2024-W07. Of one length, these sort as text.
_YEAR_FIRST = r"^\d{4}[-/. _]?[QWMHqwmh]?\d{1,2}$"


def values_of(dataset: Dataset, column: str, ids: Ids) -> pl.Series:
    with pq.ParquetFile(dataset.parquet) as file:
        return pl.Series(file.read([column]).column(0).take(ids))


def first_with_value(dataset: Dataset, column: str, ids: Ids) -> Codes:
    """The tie of equal values. A missing value ties a row to no other."""
    values = values_of(dataset, column, ids)
    first = _first_equal(values.rank("dense").fill_null(0).to_numpy())
    return np.where(values.is_null().to_numpy(), np.arange(len(ids)), first)


def first_copy(dataset: Dataset, ids: Ids) -> Codes:
    """The tie of equal attributes, whatever the labels, among rows that hold a measurement."""
    own, measured = np.arange(len(ids)), holds_measurement(dataset, ids)
    if not measured.any():
        return own
    return np.where(measured, _first_equal(hashes_of(dataset, dataset.used, ids)), own)


def holds_measurement(dataset: Dataset, ids: Ids) -> NDArray[np.bool_]:
    """For each row. Those of categories, ratings and gaps alone repeat by nature."""
    found = np.zeros(len(ids), dtype=bool)
    for attribute in dataset.attributes:
        if attribute.kind in ("numeric", "vector") and not found.all():
            values = values_of(dataset, attribute.name, ids)
            if values.drop_nulls().n_unique() >= MANY_VALUES:
                found |= values.is_not_null().to_numpy()
    return found


def hashes_of(dataset: Dataset, columns: Sequence[str], ids: Ids) -> NDArray[np.uint64]:
    """Equal for rows that are equal in these columns. They hold only within one process."""
    found = []
    with pq.ParquetFile(dataset.parquet, pre_buffer=False) as file:
        for batch in file.iter_batches(batch_rows(dataset.rows, dataset.width), columns=columns):
            found.append(pl.DataFrame(batch.select(columns)).hash_rows().to_numpy())
    return np.concatenate(found)[ids]


def groups_of(ties: Sequence[Codes]) -> Codes:
    """Codes from 0, in order of first appearance, for the rows that any chain of ties joins."""
    from scipy.sparse import coo_array  # Slow to load, and most tables have no groups.
    from scipy.sparse.csgraph import connected_components

    rows = len(ties[0])
    edges = np.tile(np.arange(rows), len(ties)), np.concatenate(ties)
    graph = coo_array((np.ones(len(edges[0]), dtype=bool), edges), shape=(rows, rows))
    return np.asarray(connected_components(graph, directed=False)[1])


def times_of(dataset: Dataset, column: str, ids: Ids) -> Codes:
    """The rank of each row's time among the distinct times, or `NO_TIME`."""
    values = values_of(dataset, column, ids)
    if values.dtype == pl.String:
        known, numbers = values.drop_nulls(), values.cast(pl.Float64, strict=False)
        if numbers.null_count() == values.null_count():
            values = numbers
        elif not (known.str.contains(_YEAR_FIRST).all() and known.str.len_chars().n_unique() == 1):
            raise InputError(
                f"{column!r} holds text, such as {known[0]!r}, whose order in time is not known. "
                "For `time`, give a column of dates or numbers."
            )
    return values.rank("dense").cast(pl.Int64).fill_null(NO_TIME).to_numpy()


def _first_equal(values: Codes) -> Codes:
    _, first, which = np.unique(values, return_index=True, return_inverse=True)
    return first[which]
