"""One view of whatever a caller passes as X: an array, dense or sparse, or a dataframe."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.utils import check_array

from ibl_core.errors import InputError

MOST_SPARSE_CELLS = 100_000_000


@dataclass(frozen=True)
class Columns:
    """A table's columns, each converted only when it is asked for."""

    source: Any
    names: list[str] | None

    @classmethod
    def of(cls, X: Any) -> "Columns":
        if hasattr(X, "iloc") and X.ndim == 2:
            named = all(isinstance(name, str) for name in X.columns)
            columns = cls(X, list(X.columns) if named else None)
        elif hasattr(X, "columns") and hasattr(X, "__arrow_c_stream__"):
            table = X if isinstance(X, pa.Table) else pa.table(X)
            columns = cls(table, table.column_names)
        else:
            return cls(_as_matrix(X), None)
        if not columns.width:
            raise InputError("The table has no attribute to learn from.")
        return columns

    @property
    def rows(self) -> int:
        return int(self.source.shape[0])

    @property
    def width(self) -> int:
        return int(self.source.shape[1])

    @property
    def is_number_matrix(self) -> bool:
        return isinstance(self.source, np.ndarray) and self.source.dtype.kind in "iuf"

    def column(self, position: int, name: str) -> pa.Array:
        if isinstance(self.source, pa.Table):
            return as_arrow(self.source.column(position), name)
        cells = self.source if isinstance(self.source, np.ndarray) else self.source.iloc
        return as_arrow(cells[:, position], name)


class MixedTypes(InputError, TypeError):
    """A column holds values that have no type in common."""


def as_arrow(column: Any, name: str) -> pa.Array:
    """One column as a single Arrow array."""
    try:
        if not isinstance(column, pa.Array | pa.ChunkedArray):
            column = pa.array(column, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise MixedTypes(
            f"Column {name!r} mixes types: each column of the argument must be all strings or "
            f"all numbers, with None or NaN for missing ({error})."
        ) from None
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def undictionaried(column: pa.Array) -> pa.Array:
    """A categorical column as its values, since its dictionary may list ones that no row has."""
    if not pa.types.is_dictionary(column.type):
        return column
    values = column.dictionary
    if pa.types.is_string_view(values.type):  # As polars has them; Arrow cannot `take` from these.
        values = values.cast(pa.large_string())
    return values.take(column.indices)


def _dense(X: Any) -> Any:
    if (cells := math.prod(X.shape)) > MOST_SPARSE_CELLS:
        raise InputError(
            f"A sparse X is made dense, and this one of shape {X.shape} would take "
            f"{cells * 8 / 1e9:,.1f} GB. The limit is {MOST_SPARSE_CELLS:,} cells. Pass categories "
            "as they are, without one-hot encoding, or reduce the columns, as TruncatedSVD does."
        )
    return X.toarray()


def _as_matrix(X: Any) -> Any:
    if sparse.issparse(X):
        X = _dense(X)
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "iuf":
        return X  # check_array would cost more than a single query does.
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), None, X.data)  # type: ignore[call-overload]
    elif isinstance(X, list | tuple):
        X = np.array(X, dtype=object)  # Else one text cell would turn the numbers into text.
    return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
