"""Writing and reading a concept file. No code in a file is ever run.

A learner's state is saved under the names that it declares, so a new learner needs nothing here.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ibl_core import registry
from ibl_core.concept import Concept, Instances
from ibl_core.data.batch import encode
from ibl_core.data.schema import Schema
from ibl_core.data.tables import Columns
from ibl_core.errors import InputError
from ibl_core.metric import Metric

from ..output import whole_file
from ..reading import limits
from ..reading.decisions import ROW_ID, require_known_format
from . import attributes, scaling, validation
from . import description as described
from .columns import class_column, stored_columns
from .description import Description, Values
from .packing import pack_array, unpack_array
from .saved import SavedConcept, free_name
from .stripping import stripped

_RECORDS = [f.name for f in fields(Instances) if f.name not in ("values", "labels")]
_METRIC = ("farthest", "power")
_SHARED_STATE = {"seed": 0, "k": 1}
"""Fields of every concept that a file lists with the learner's state, and their defaults."""


def write(saved: SavedConcept, path: Path) -> str:
    """Write the file, whole or not at all. Returns its SHA-256."""
    saved = stripped(saved)
    concept = saved.concept
    rows = stored_columns(saved)
    ids = pa.nulls(len(concept.stored), pa.int64()) if saved.row_ids is None else saved.row_ids
    records = {"retained": concept.retained, **{r: getattr(concept.stored, r) for r in _RECORDS}}
    names = {role: free_name(role, list(rows)) for role in (ROW_ID, *records)}
    table = pa.table({names[ROW_ID]: ids, **rows, **{names[r]: v for r, v in records.items()}})
    metadata = _describe(saved, names | {"target": saved.target}).as_metadata()
    with whole_file(path) as staged:
        sink = pa.BufferOutputStream()
        pq.write_table(
            table.replace_schema_metadata(metadata),
            sink,
            compression="zstd",
            use_dictionary=[f.name for f in table.schema if not pa.types.is_nested(f.type)],
            write_page_checksum=True,
        )
        content = sink.getvalue()
        staged.write_bytes(content)
    return hashlib.sha256(content).hexdigest()


def read(path: Path) -> SavedConcept:
    """The concept in a file, checked so that no file can lead compiled code astray."""
    table, about = _opened(path)
    entry = registry.LEARNERS.get(about.learner)
    if entry is None or about.learner_version > entry.version:
        raise described.newer(
            path, f"needs version {about.learner_version} of the learner {about.learner!r}"
        )
    known = {*_SHARED_STATE, *entry.load()._state}
    if unknown := [
        *(about.state.keys() - known),
        *(about.metric.keys() - {*_METRIC, *scaling.NAMES}),
    ]:
        raise described.newer(path, f"has {unknown[0]!r}, which this iblearn does not know")
    if about.reading:
        require_known_format(about.reading.format, f"The reading in {path}")
    try:
        params = registry.build(
            about.learner, registry.from_stored(about.learner, about.params)
        ).get_params()
        concept = _concept(table, about)
        validation.require_valid(concept)
        arrays = {name: about.metric[name] for name in scaling.NAMES if name in about.metric}
        concept = scaling.with_arrays(concept, _unpacked(arrays))
        if entry.task == "regression":
            validation.require_numbers(concept.classes)
        validation.require_matching(about, concept)
        learner = entry.load().from_concept(concept, **params)
        has_ids = _column(table, about, ROW_ID).null_count < len(table)
        row_ids = _filled(table, about, ROW_ID, pa.int64()) if has_ids else None
    except (ValueError, TypeError, KeyError, OverflowError, OSError, pa.ArrowException) as error:
        cause = f"it lacks {error}" if type(error) is KeyError else str(error).partition("\n")[0]
        raise described.damaged(path, cause) from error
    return SavedConcept(learner, about.columns["target"], row_ids, about.reading, about.provenance)


def _describe(saved: SavedConcept, columns: dict[str, str]) -> Description:
    concept, metric = saved.concept, saved.concept.metric
    shared = {name: getattr(concept, name) for name in _SHARED_STATE}
    measuring = {name: getattr(metric, name) for name in _METRIC} | scaling.arrays_of(concept)
    return Description(
        format=described.FORMAT,
        written_by=f"iblearn {version('iblearn')}",
        learner=saved.learner_name,
        learner_version=registry.LEARNERS[saved.learner_name].version,
        params=saved.params,
        columns=columns,
        attributes=attributes.described(concept),
        named=concept.schema.named,
        classes=pack_array(concept.classes),
        class_counts=concept.class_counts.tolist(),
        metric=_packed(measuring, Metric._field_defaults),
        state=_packed(shared | dict(concept.state), _SHARED_STATE),
        reading=saved.reading,
        provenance=saved.provenance,
    )


def _packed(named: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Fields at their defaults are left out, so that a file needs only the features it uses."""
    packed: dict[str, Any] = {}
    for name, value in named.items():
        if isinstance(value, np.ndarray):
            packed[name] = pack_array(value)
        elif value != defaults.get(name):
            packed[name] = value.item() if isinstance(value, np.generic) else value
    return packed


def _unpacked(packed: Mapping[str, Any]) -> dict[str, Any]:
    return {name: unpack_array(v) if isinstance(v, Values) else v for name, v in packed.items()}


def _opened(path: Path) -> tuple[pa.Table, Description]:
    with pa.OSFile(bytes(path)) as source:
        if source.read(4) != b"PAR1":
            raise InputError(f"{path} is not a concept file: those are Parquet.")
        try:
            parquet = pq.ParquetFile(source, page_checksum_verification=True)
            footer = parquet.metadata
            about = Description.from_metadata(footer.metadata or {}, path)
            groups = map(footer.row_group, range(footer.num_row_groups))
            size = sum(group.total_byte_size for group in groups)
            limits.require_unpacked(size, source.size(), str(path))
            table = parquet.read()
            table.validate(full=True)
            if len(table) != footer.num_rows:
                raise described.damaged(path, "rows are missing")
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise described.damaged(path, "it is cut short, or its bytes have changed") from error
    return table, about


def _concept(table: pa.Table, about: Description) -> Concept:
    schema, (low, high, weights) = attributes.restored(about)
    named = Schema(schema.attributes, named=True)
    values, _ = encode(Columns.of(table), named, learning=False)
    classes = unpack_array(about.classes)
    validation.require_classes(classes)
    known = class_column(classes)
    labels = pc.index_in(_column(table, about, "target").cast(known.type), known).fill_null(-1)
    records = {role: _filled(table, about, role, pa.int64()) for role in _RECORDS}
    rest = _unpacked({name: about.metric[name] for name in _METRIC if name in about.metric})
    validation.require(type(rest["farthest"]) is bool, "`farthest` is neither true nor false")
    state = _unpacked(about.state)
    shared = {name: state.pop(name, default) for name, default in _SHARED_STATE.items()}
    return Concept(
        schema=schema,
        classes=classes,
        class_counts=np.array(about.class_counts, np.int64),
        metric=Metric.of(schema.nominal, low, high, weights, schema.lengths, **rest),
        stored=Instances(values, labels.to_numpy().astype(np.int64), **records),
        retained=_filled(table, about, "retained", pa.bool_()),
        state=state,
        **shared,
    )


def _column(table: pa.Table, about: Description, role: str) -> pa.ChunkedArray:
    name = about.columns[role]
    validation.require(name in table.column_names, f"it lacks the column {name!r}")
    return table[name]


def _filled(table: pa.Table, about: Description, role: str, kind: pa.DataType) -> Any:
    column = _column(table, about, role)
    validation.require(
        column.type == kind and not column.null_count, f"{role} is not all of type {kind}"
    )
    return column.to_numpy().copy()
