"""How a table was read: enough, with no workspace, to read another file the same way."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
from pydantic import BaseModel, ConfigDict, ValidationError

from ibl_core.errors import InputError

from .options import Order, ReadOptions

FORMAT = 2
READER = 2
"""Raise it when the same file and options are to be read differently."""
ROW_ID = "row_id"
# Lines that are set aside for these reasons cast no doubt on the dialect.
SUBHEADER = "units or a second header, not a row"
TOTALS = "a row of totals"
FOOTNOTE = "a note under the table"

Kind = Literal["numeric", "nominal", "vector", "ignored"]
Form = Literal["integer", "number", "date", "datetime", "time", "text", "vector"]
Task = Literal["classification", "regression"]


class Column(BaseModel):
    """One column. `form` says how its cells are parsed, and `kind` how a learner uses them.

    Categories are stored as text. `source_type` is their Arrow type in a source that gave another.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    form: Form = "text"
    kind: Kind = "nominal"
    reason: str = ""
    missing_tokens: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None
    date_order: Order | None = None
    unit: str = ""
    verbatim: bool = False
    categories: tuple[str, ...] = ()
    merged: dict[str, str] = {}
    source_type: str | None = None
    length: int = 0  # Of a vector.

    def typed(self, texts: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        """Categories in their source's type, unless one has been given a name that it lacks."""
        with suppress(ValueError, pa.ArrowNotImplementedError):
            if self.source_type:
                kind = pa.type_for_alias(self.source_type)
                pa.array(self.categories, pa.string()).cast(kind)
                return texts.cast(kind)
        return texts

    def as_classes(self, texts: pa.Array) -> pa.Array:
        """As `typed`, but fractions stay text, since no classifier takes them for classes."""
        is_fraction = self.source_type in ("halffloat", "float", "double") and any(
            "." in label.removesuffix(".0") for label in self.categories
        )
        return texts if is_fraction else self.typed(texts)


class Reading(BaseModel):
    """The user's overrides and the reader's decisions. `columns` includes the target."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: int = FORMAT
    reader: int = 1
    options: ReadOptions
    columns: tuple[Column, ...]
    target: str | None
    header: bool

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def column(self, name: str) -> Column:
        return self.columns[self.names.index(name)]

    @property
    def portable_options(self) -> ReadOptions:
        """The overrides for another file of the same columns.

        Skipping its first lines unasked could lose rows. The decimal mark and the order of dates
        go with each column, where that file's own evidence outranks them.
        """
        return self.options.model_copy(update=dict.fromkeys(("skip", "decimal", "date_order")))

    def to_json(self) -> str:
        return self.model_dump_json()

    @classmethod
    def from_json(cls, text: str | bytes) -> "Reading":
        try:
            stored = json.loads(text)
            require_known_format(stored["format"], "This record of how a file was read")
            return cls.model_validate(stored)
        except (json.JSONDecodeError, ValidationError, KeyError, TypeError) as error:
            raise InputError("The record of how a file was read is damaged.") from error


def source_type_of(kind: pa.DataType) -> str | None:
    """The name of a type that text can be cast back to."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    tests = (pa.types.is_boolean, pa.types.is_integer, pa.types.is_floating, pa.types.is_date32)
    is_naive_time = pa.types.is_timestamp(kind) and kind.tz is None
    return str(kind) if is_naive_time or any(test(kind) for test in tests) else None


def require_known_format(version: int, what: str, newest: int = FORMAT) -> None:
    if version > newest:
        raise InputError(
            f"{what} has format {version}, and this iblearn reads up to {newest}. Upgrade iblearn."
        )


@dataclass(frozen=True, slots=True)
class Rejected:
    """A line that is neither a row nor a title. Lines count from 1."""

    file: str
    line: int
    reason: str
    text: str
