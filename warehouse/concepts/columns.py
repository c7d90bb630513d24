"""A concept's stored rows as readable columns, and as a table to train on."""

from typing import Any

import numpy as np
import pyarrow as pa

from ibl_core.arrays import Floats
from ibl_core.data.batch import encode
from ibl_core.data.labels import Classes
from ibl_core.data.schema import Attribute, Schema
from ibl_core.data.tables import Columns
from ibl_core.data.vectors import as_lists

from ..reading.decisions import Form
from ..reading.options import ReadOptions
from ..reading.values import MISSING
from .packing import as_column
from .saved import SavedConcept

# For each form: how many of its steps make 1, and the types that lead from that count to it.
_TYPED: dict[Form, tuple[float, list[pa.DataType]]] = {
    "integer": (1, []),
    "date": (1e3, [pa.timestamp("ms"), pa.date32()]),
    "datetime": (1e6, [pa.timestamp("us")]),
    "time": (1e6, [pa.time64("us")]),
}


def stored_columns(saved: SavedConcept) -> dict[str, pa.Array]:
    """The attributes and the target of the stored rows, oldest first."""
    concept, values = saved.concept, saved.concept.stored.values
    forms = {column.name: column.form for column in saved.reading.columns} if saved.reading else {}
    columns = {
        attribute.name: as_lists(values[:, part])
        if attribute.length
        else _decoded(values[:, part.start], attribute, forms.get(attribute.name))
        for attribute, part in zip(concept.schema.columns, concept.schema.parts, strict=True)
    }
    return columns | {saved.target: class_column(concept.classes).take(concept.stored.labels)}


def class_column(classes: Classes) -> pa.Array:
    return as_column(classes.tolist()) if classes.dtype == object else pa.array(classes)


def training_table(saved: SavedConcept) -> tuple[pa.Table, ReadOptions]:
    """The retained rows, and the options that read them as the concept understands them.

    Columns that the concept never used come back empty, so that a test file without a header
    still lines up.
    """
    columns = stored_columns(saved)
    names = [column.name for column in saved.reading.columns] if saved.reading else list(columns)
    empty = pa.nulls(len(saved.concept.stored), pa.string())
    table = pa.table({name: columns.get(name, empty) for name in names})
    kinds = {attribute.name: attribute.kind for attribute in saved.concept.schema.columns}
    kinds[saved.target] = "numeric" if saved.is_regression else "nominal"
    roles = ReadOptions(
        target=saved.target,
        numeric=tuple(name for name, kind in kinds.items() if kind == "numeric"),
        nominal=tuple(name for name, kind in kinds.items() if kind == "nominal"),
        ignore=tuple(name for name in names if name not in columns),
    )
    return table.filter(saved.concept.retained), roles.over(_conventions(saved))


def _conventions(saved: SavedConcept) -> ReadOptions:
    """How the original file spelled its values, since a test file will spell them so too."""
    if saved.reading is None:
        return ReadOptions()
    columns = saved.reading.columns
    conventions: dict[str, Any] = {
        "missing": saved.reading.options.missing,
        # Among fewer rows, a category such as NA could be taken for missing.
        "verbatim": tuple(c.name for c in columns if c.verbatim or MISSING & set(c.categories)),
        "target": saved.target,
        "labels": saved.reading.options.labels,
    }
    for key in ("decimal", "date_order"):
        if len(found := {getattr(column, key) for column in columns} - {None}) == 1:
            conventions[key] = found.pop()
    return ReadOptions(**conventions)


def _decoded(values: Floats, attribute: Attribute, form: Form | None) -> pa.Array:
    missing = np.isnan(values)
    present = np.where(missing, 0, values)
    if attribute.kind == "nominal":
        categories = as_column(list(attribute.codes)) if attribute.codes else pa.array([], "str")
        return categories.take(pa.array(present.astype(np.int64), mask=missing))
    if form in _TYPED and np.abs(present).max() * _TYPED[form][0] < 2**53:
        steps, types = _TYPED[form]
        column = pa.array(np.rint(present * steps).astype(np.int64), mask=missing)
        for kind in types:
            column = column.cast(kind, safe=False)
        alone = Columns.of(pa.table({attribute.name: column}))
        again, _ = encode(alone, Schema((attribute,), named=True), learning=False)
        if np.array_equal(again[:, 0], values, equal_nan=True):
            return column
    return pa.array(np.ascontiguousarray(values), mask=missing)
