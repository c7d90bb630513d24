"""What a study does to rows: wrong values, and attributes that mean nothing.

Every cell has its own draws, so a higher level only adds to what a lower level did.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def with_noise(
    column: pa.Array, level: float, like: pa.Array, rng: np.random.Generator
) -> pa.Array:
    """Each present value, with chance `level`, becomes another of the distinct values in `like`.

    >>> labels = pa.array(["a", "b", None])
    >>> with_noise(labels, 1, labels, np.random.default_rng(0)).to_pylist()
    ['b', 'a', None]
    """
    if pa.types.is_dictionary(column.type):
        decoded = with_noise(column.dictionary_decode(), level, like.dictionary_decode(), rng)
        return decoded.dictionary_encode()
    chance, choice = rng.random((2, len(column)))
    if pa.types.is_nested(column.type):  # Arrow cannot compare vectors, so any row's is taken.
        both = pa.concat_arrays([column, like.drop_null().cast(column.type)])
        others = len(column) + (choice * (len(both) - len(column))).astype(np.int64)
        is_struck = (chance < level) & np.array(column.is_valid()) & (others < len(both))
        return both.take(np.where(is_struck, others, np.arange(len(column))))
    values = like.unique().drop_null()
    if len(values) < 2:
        return column
    own = pc.index_in(column, values).fill_null(len(values)).to_numpy()
    other = (choice * (len(values) - (own < len(values)))).astype(np.int64)
    other += other >= own
    struck = pc.and_(column.is_valid(), pa.array(chance < level))
    return pc.if_else(struck, values.take(other), column)


def with_attribute_noise(
    table: pa.Table, level: float, like: pa.Table, rng: np.random.Generator
) -> pa.Table:
    """`with_noise` on every column."""
    return pa.table(
        {
            name: with_noise(table[name].combine_chunks(), level, like[name].combine_chunks(), rng)
            for name in table.column_names
        }
    )


def with_irrelevant(table: pa.Table, count: int, rng: np.random.Generator) -> pa.Table:
    """`count` more columns: random bits if all the table's are categories, else N(0, 1)."""
    nominal = all(map(pa.types.is_dictionary, table.schema.types))
    prefix = "irrelevant"
    while any(name.startswith(prefix) for name in table.column_names):
        prefix = f"_{prefix}"
    draws = rng.standard_normal((count, len(table)))
    return pa.table(
        [*table.columns, *(draws > 0 if nominal else draws)],
        names=[*table.column_names, *(f"{prefix}{at}" for at in range(count))],
    )
