"""The metadata of a concept file: all of a concept but its rows. docs/concepts.md describes it."""

import hashlib
import json
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Literal

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, JsonValue, ValidationError

from ibl_core.errors import InputError

from ..reading.decisions import Reading

FORMAT = 2
KEY = b"iblearn.concept"
DIGEST_KEY = b"iblearn.concept.sha256"

Count = Annotated[int, Field(ge=0, lt=2**53)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Values(_Section):
    """Scalars: as they are if JSON holds them exactly, else as a base64 Arrow stream.

    Those of a numpy array come with its `dtype` and `shape`.
    """

    values: list[JsonValue] = []
    arrow: str | None = None
    dtype: Annotated[str, Field(pattern=r"^([biuf][1248]|[USO]|[Mm]8\[\w+\])$")] | None = None
    shape: list[Count] | None = None


class SavedAttribute(_Section):
    """The range is None until a value has been seen. A nominal one's is over category positions.

    A vector has `numbers` instead, with a row for each: its lowest and highest value, its weight.
    """

    name: str
    kind: Literal["numeric", "nominal", "vector", "undecided"]
    weight: Annotated[float, Field(ge=0, le=1e30)]
    range: tuple[FiniteFloat, FiniteFloat] | None = None
    categories: Values | None = None
    numbers: Values | None = None


class Source(_Section):
    """A data set that a concept has learned from.

    Each of its `spans` is a first ID and a number of rows. They start at its `first_rows`, or else
    follow one another. One that is `elsewhere` is known to be absent from the workspace.
    """

    dataset: str
    dataset_version: str
    spans: Annotated[list[tuple[Count, Count]], Field(min_length=1)]
    first_rows: list[Count] = []
    elsewhere: bool = False

    @classmethod
    def of(cls, dataset: str, version: str, placed: list[tuple[int, int, int]]) -> "Source":
        spans, rows = [(first, count) for first, _, count in placed], [row for _, row, _ in placed]
        return cls(dataset=dataset, dataset_version=version, spans=spans, first_rows=rows)

    def placed(self) -> list[tuple[int, int, int]]:
        """Each span's first ID, first row and number of rows."""
        rows = self.first_rows or accumulate((count for _, count in self.spans), initial=0)
        return [(first, row, count) for (first, count), row in zip(self.spans, rows, strict=False)]


class LearnedFile(_Section):
    """A file that a concept was given. It added the IDs from `first_id` to the next file's."""

    name: str
    content_hash: str
    first_id: Count


class History(_Section):
    """What an updated concept has met.

    `held_out` are the IDs that it has not learned: a trial's test rows, and the earlier rows of a
    key. `key` names columns. It is None until it has been looked for.
    """

    sources: list[Source] = []
    next_id: Count = 0
    held_out: list[Count] = []
    origin: str | None = None
    files: list[LearnedFile] = []
    key: list[str] | None = None
    key_is_given: bool = False


class Provenance(BaseModel):
    """Where a concept came from. It decides no prediction, so it may hold any further keys."""

    model_config = ConfigDict(frozen=True, extra="allow")

    dataset: str | None = None
    dataset_version: str | None = None
    content_hash: str | None = None
    trial_id: str | None = None
    accuracy: FiniteFloat | None = None
    balanced_accuracy: FiniteFloat | None = None
    history: History | None = None


class Description(_Section):
    """`columns` names each column that is no attribute, by its role.

    `metric` has the other fields of `Metric`, and the scaling. `state` has those of `Concept`, and
    the learner's own.
    """

    format: int
    written_by: str
    learner: str
    learner_version: int
    params: dict[str, JsonValue]
    columns: dict[str, str]
    attributes: Annotated[list[SavedAttribute], Field(min_length=1)]
    named: bool
    classes: Values
    class_counts: list[Count]
    metric: dict[str, Values | bool | int | float | str | None]
    state: dict[str, Values | bool | int | float | str | None]
    reading: Reading | None = None
    provenance: Provenance

    def as_metadata(self) -> dict[bytes, bytes]:
        text = self.model_dump_json().encode()
        return {KEY: text, DIGEST_KEY: _digest(text)}

    @classmethod
    def from_metadata(cls, metadata: dict[bytes, bytes], path: Path) -> "Description":
        if KEY not in metadata:
            raise InputError(f"{path} is a Parquet file, but not a concept.")
        try:
            found = json.loads(metadata[KEY])["format"]
            is_newer = found > FORMAT
        except (ValueError, KeyError, TypeError, RecursionError):
            raise damaged(path, "its description is unreadable") from None
        if is_newer:
            raise newer(path, f"has format {found}, and this iblearn reads up to {FORMAT}")
        if metadata.get(DIGEST_KEY) != _digest(metadata[KEY]):
            raise damaged(path, "its description does not match its checksum")
        try:
            return cls.model_validate_json(metadata[KEY], strict=True)
        except ValidationError as error:
            first = error.errors()[0]
            raise damaged(path, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def is_concept_file(path: Path) -> bool:
    """Whether a file claims to hold a concept. It may yet prove damaged."""
    try:
        with path.open("rb") as source:
            if source.read(4) != b"PAR1":
                return False
            return KEY in (pq.ParquetFile(source).metadata.metadata or {})
    except (pa.ArrowException, OSError, UnicodeError):
        return False


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"The concept file {path} is damaged: {cause.rstrip('.')}.")


def newer(path: Path, sign: str) -> InputError:
    return InputError(f"The concept file {path} {sign}. Upgrade iblearn.")


def _digest(text: bytes) -> bytes:
    return hashlib.sha256(text).hexdigest().encode()
