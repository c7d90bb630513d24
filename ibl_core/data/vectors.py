"""Columns of equal-length lists of numbers, such as embeddings, to and from matrices."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ibl_core.arrays import Floats
from ibl_core.errors import InputError


def is_number_list(kind: pa.DataType) -> bool:
    lists = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(test(kind) for test in lists) and (
        pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)
    )


def as_matrix(column: pa.Array, name: str, length: int = 0) -> Floats:
    """A row for each list, of `length` numbers if that is known. Some list must not be null."""
    found = sorted(pc.list_value_length(column).drop_null().unique().to_pylist())
    if length and found != [length]:
        raise InputError(
            f"Column {name!r} had {length:,} numbers in each row in training, but now has a row "
            f"of {next(other for other in found if other != length):,}."
        )
    if len(found) > 1 or not found[0]:
        lengths = " and ".join(f"{other:,}" for other in found[:2])
        raise InputError(
            f"Column {name!r} holds lists of {lengths} numbers. A vector's lists have one length, "
            "of at least 1, and a missing vector is null."
        )
    matrix = np.full((len(column), found[0]), np.nan)
    numbers = column.flatten().to_numpy(zero_copy_only=False)
    matrix[column.is_valid().to_numpy(zero_copy_only=False)] = numbers.reshape(-1, found[0])
    return matrix


def pooled(spreads: Floats, vectors: Iterable[slice]) -> Floats:
    """Each vector's spreads replaced by their root mean square. NaN counts as 0."""
    spreads = np.nan_to_num(spreads)
    for part in vectors:
        spreads[part] = np.hypot.reduce(spreads[part]) / np.sqrt(len(spreads[part]))
    return spreads


def as_lists(matrix: Floats) -> pa.Array:
    """The rows, in single precision if that loses nothing. One without any number is null."""
    missing = np.isnan(matrix).all(axis=1)
    numbers = matrix[~missing].ravel()
    with np.errstate(over="ignore"):
        singles = numbers.astype(np.float32)
    exact = singles if np.array_equal(singles, numbers, equal_nan=True) else numbers
    offsets = np.append(0, np.cumsum(~missing)) * matrix.shape[1]
    return pa.LargeListArray.from_arrays(
        offsets, pa.array(exact, from_pandas=True), mask=pa.array(missing)
    )
