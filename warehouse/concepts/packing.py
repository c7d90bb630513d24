"""Labels, categories and arrays of any scalar type, to and from a description's `Values`."""

import base64
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ibl_core.errors import InputError

from .description import Values

_MOST_FLOATS_AS_TEXT = 64


def as_column(scalars: Sequence[Any]) -> pa.Array:
    """The scalars in the Arrow type that holds them exactly."""
    wanted = list(scalars)
    for kind in (None, pa.uint64(), _nanoseconds(wanted)):
        try:
            column = pa.array(wanted, kind)
        except (pa.ArrowException, OverflowError):
            continue
        if column.to_pylist() == wanted:
            return column
    raise InputError(f"Values such as {wanted[0]!r} and {wanted[-1]!r} cannot be saved together.")


def pack(scalars: Sequence[Any]) -> Values:
    if all(map(_is_json, scalars)):
        return Values(values=list(scalars))
    return _as_stream(as_column(scalars))


def _as_stream(column: pa.Array) -> Values:
    table = pa.table({"values": column})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return Values(arrow=base64.b64encode(sink.getvalue().to_pybytes()).decode())


def unpack(packed: Values) -> list[Any]:
    if packed.arrow is None:
        return list(packed.values)
    table = pa.ipc.open_stream(base64.b64decode(packed.arrow)).read_all()
    table.validate(full=True)
    return list(table["values"].to_pylist())


def pack_array(array: NDArray[Any]) -> Values:
    kind = array.dtype.kind
    flat = array.astype(np.int64).ravel() if kind in "Mm" else array.ravel()
    dtype = kind if kind in "USO" else array.dtype.str[1:]
    # A float's digits take twice the room of its bytes, and NaN has none in JSON.
    is_binary = kind == "f" and (flat.size > _MOST_FLOATS_AS_TEXT or np.isnan(flat).any())
    packed = _as_stream(pa.array(flat)) if is_binary else pack(flat.tolist())
    return packed.model_copy(update={"dtype": dtype, "shape": list(array.shape)})


def unpack_array(packed: Values) -> NDArray[Any]:
    if packed.dtype is None or packed.shape is None:
        raise ValueError("an array lacks its type or shape")
    return np.array(unpack(packed), packed.dtype).reshape(packed.shape)


def _is_json(value: Any) -> bool:
    return type(value) in (str, bool, int) or (type(value) is float and math.isfinite(value))


def _nanoseconds(scalars: list[Any]) -> pa.DataType:
    """Left to itself, Arrow cuts pandas' times to microseconds."""
    first: Any = next(iter(scalars), None)
    return pa.timestamp("ns", first.tzinfo) if hasattr(first, "tzinfo") else pa.duration("ns")
