"""Tables as the matrix that the distance works on.

A batch is a C-ordered float64 matrix of raw values. A nominal cell holds its category's code,
`UNSEEN` stands for a category that training never met, and NaN is missing. A vector fills a
column for each of its numbers.
"""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ibl_core.arrays import Floats
from ibl_core.data.schema import Attribute, Schema
from ibl_core.data.tables import Columns, undictionaried
from ibl_core.data.vectors import as_matrix, is_number_list
from ibl_core.errors import InputError

UNSEEN = -1
LARGEST = 1e300
"""Beyond this, the difference of two values could overflow."""

_TICKS_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


def blank_schema(columns: Columns, nominal: Iterable[str | int] | None) -> Schema:
    """The schema of a first table before any value is read."""
    names = columns.names or [f"c{position}" for position in range(columns.width)]
    declared = set()
    for column in () if nominal is None else nominal:
        if isinstance(column, str) and column in names:
            declared.add(names.index(column))
        elif _is_position(column, len(names)):
            declared.add(int(column) % len(names))
        else:
            raise InputError(f"`nominal` lists {column!r}, which is no column's name or position.")
    attributes = (
        Attribute(name, "nominal" if position in declared else "undecided")
        for position, name in enumerate(names)
    )
    return Schema(tuple(attributes), named=columns.names is not None)


def encode(columns: Columns, schema: Schema, *, learning: bool) -> tuple[Floats, Schema]:
    """The batch and, when `learning`, the schema grown by its new kinds and categories."""
    if columns.is_number_matrix and not (schema.nominal.any() or schema.vectors):
        values = np.require(columns.source, np.float64, ["C", "W", "A"])
        if learning and not schema.all_numeric:
            schema = _decide_numeric(schema, values)
    else:
        values, schema = _encode_columns(columns, schema, learning)
    _refuse_infinite(values, schema)
    return values, schema


def _encode_columns(columns: Columns, schema: Schema, learning: bool) -> tuple[Floats, Schema]:
    attributes, vectors = list(schema.columns), {}
    by_column = np.empty((len(attributes), columns.rows))
    for at, position in enumerate(_positions(columns, schema)):
        name, kind, length = attributes[at].name, attributes[at].kind, attributes[at].length
        column = columns.column(position, name)
        may_be_vector = kind in ("vector", "undecided") and column.null_count < len(column)
        if not (may_be_vector and is_number_list(column.type)):
            attributes[at] = _encode_column(column, attributes[at], by_column[at], learning)
        elif learning or length:
            vectors[at] = as_matrix(column, name, length)
            attributes[at] = Attribute(name, "vector", length=vectors[at].shape[1])
        else:  # Training met no vector to compare it with.
            by_column[at] = np.nan
    if learning:
        schema = Schema.of(attributes, schema.named)
    values = np.ascontiguousarray(schema.repeated(by_column.T) if schema.vectors else by_column.T)
    for at, matrix in vectors.items():
        values[:, schema.parts[at]] = matrix
    return values, schema


def _is_position(column: object, width: int) -> bool:
    is_integer = isinstance(column, int | np.integer) and not isinstance(column, bool)
    return is_integer and column in range(-width, width)


def _positions(columns: Columns, schema: Schema) -> list[int]:
    if not (schema.named and columns.names):
        return list(range(len(schema.columns)))
    found = {name: position for position, name in enumerate(columns.names)}
    if len(found) < len(columns.names):
        repeated = next(name for at, name in enumerate(columns.names) if found[name] != at)
        raise InputError(f"More than one column is called {repeated!r}.")
    if absent := [name for name in schema.names if name not in found]:
        raise InputError(f"The table lacks columns seen in training: {str(absent)[1:-1]}.")
    return [found[name] for name in schema.names]


def _decide_numeric(schema: Schema, values: Floats) -> Schema:
    empty = np.isnan(values[0])
    empty[empty] = np.isnan(values[:, empty]).all(axis=0)
    attributes = (
        attribute if is_empty else Attribute(attribute.name, "numeric")
        for attribute, is_empty in zip(schema.attributes, empty.tolist(), strict=True)
    )
    return replace(schema, attributes=tuple(attributes))


def _encode_column(
    column: pa.Array, attribute: Attribute, out: Floats, learning: bool
) -> Attribute:
    if column.null_count == len(column):
        out[:] = np.nan
        return attribute
    if attribute.kind == "vector":
        raise InputError(
            f"Column {attribute.name!r} had {attribute.length:,} numbers in each row in training, "
            f"but now holds {column.type}."
        )
    if pa.types.is_nested(column.type):
        raise InputError(f"Column {attribute.name!r} holds {column.type}, not single values.")
    if attribute.kind == "numeric":
        column = undictionaried(column)
    if attribute.kind != "nominal" and _is_measured(column.type):
        out[:] = _as_numbers(column)
        decided = attribute.kind == "numeric" or np.isnan(out).all()
        return attribute if decided else replace(attribute, kind="numeric")
    if attribute.kind == "numeric":
        raise InputError(
            f"Column {attribute.name!r} was numeric in training, but now holds values such as "
            f"{column.drop_null()[0].as_py()!r}."
        )
    return _encode_categories(column, attribute, out, learning)


def _is_measured(kind: pa.DataType) -> bool:
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_temporal, pa.types.is_decimal)
    return any(test(kind) for test in tests)


def _as_numbers(column: pa.Array) -> Any:
    """Dates and times count in seconds, whatever unit they are held in."""
    ticks = 1.0
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    if pa.types.is_temporal(column.type):
        ticks = _TICKS_PER_SECOND[column.type.unit]
        column = column.view(pa.int32() if column.type.bit_width == 32 else pa.int64())
    elif pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    numbers = column.to_numpy(zero_copy_only=False)
    return numbers if ticks == 1 else numbers / ticks


def _encode_categories(
    column: pa.Array, attribute: Attribute, out: Floats, learning: bool
) -> Attribute:
    encoded = undictionaried(column).dictionary_encode()
    categories: list[Hashable] = encoded.dictionary.to_pylist()
    codes = attribute.codes
    new = [value for value in categories if value not in codes and value == value]
    if new and codes and isinstance(new[0], str) != isinstance(known := next(iter(codes)), str):
        raise InputError(
            f"Column {attribute.name!r} held values such as {known!r} in training, but now "
            f"holds values such as {new[0]!r}. Give it the same type."
        )
    if new and learning:
        codes = {**codes, **{value: code for code, value in enumerate(new, len(codes))}}
        attribute = Attribute(attribute.name, "nominal", codes)
    recode = [codes.get(value, UNSEEN) if value == value else np.nan for value in categories]
    indices = encoded.indices.fill_null(len(recode)) if encoded.null_count else encoded.indices
    np.array([*recode, np.nan]).take(indices.to_numpy(), out=out)
    return attribute


def _refuse_infinite(values: Floats, schema: Schema) -> None:
    lowest, highest = (
        extreme.reduce(values, axis=None, initial=0.0) for extreme in (np.fmin, np.fmax)
    )
    if max(-lowest, highest) > LARGEST:
        row, position = np.argwhere(np.abs(values) > LARGEST)[0]
        name = schema.attributes[position].name
        raise InputError(
            f"Column {name!r} holds {values[row, position]} in row {row}. "
            f"Infinite values, and any beyond {LARGEST}, have no distance: mark them as missing."
        )
