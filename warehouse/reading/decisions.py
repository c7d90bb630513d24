"""How a table was read: enough, with no workspace, to read another file the same way."""

import json
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from ibl_core.errors import InputError
from warehouse.reading.options import Order, ReadOptions

FORMAT = 1
ROW_ID = "row_id"
LONE_FIELD = "a single field"
# Lines that are set aside for these reasons cast no doubt on the dialect.
SUBHEADER = "units or a second header, not a row"
TOTALS = "a row of totals"
FOOTNOTE = "a note under the table"

Kind = Literal["numeric", "nominal", "ignored"]
Form = Literal["integer", "number", "date", "datetime", "time", "text"]
Task = Literal["classification", "regression"]


class Column(BaseModel):
    """One column. `form` says how its cells are parsed, and `kind` how a learner uses them."""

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


class Reading(BaseModel):
    """The user's overrides and the reader's decisions. `columns` includes the target."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: int = FORMAT
    options: ReadOptions
    columns: tuple[Column, ...]
    target: str | None
    header: bool

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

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


def require_known_format(version: int, what: str) -> None:
    if version > FORMAT:
        raise InputError(
            f"{what} has format {version}, and this iblearn reads up to {FORMAT}. Upgrade iblearn."
        )


@dataclass(frozen=True, slots=True)
class Rejected:
    """A line that is neither a row nor a title. Lines count from 1."""

    file: str
    line: int
    reason: str
    text: str
