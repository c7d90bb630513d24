"""A workspace's named concepts. Each has numbered versions, which never change once in place.

A version is a folder that enters by one rename. Renaming onto a folder that holds files fails, so
of two writers only one can get a number, and no lock is needed.
"""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from ibl_core.arrays import Ints
from ibl_core.errors import InputError

from ..datasets.store import name_hash
from ..workspace import Workspace, publish
from . import serving

if TYPE_CHECKING:
    from .description import Provenance
    from .saved import SavedConcept

_IDS = pa.list_(pa.int64())
_UPDATE = pa.struct(
    {
        "run_id": pa.string(),
        "rows_learned": pa.int64(),
        "accuracy": pa.float64(),
        "balanced_accuracy": pa.float64(),
        "added_ids": _IDS,
        "dropped_ids": _IDS,
        "shuffled": pa.bool_(),
        "files": pa.list_(pa.string()),
        "notes": pa.list_(pa.string()),
    }
)
_SPAN = pa.struct(
    {
        "first_id": pa.int64(),
        "first_row": pa.int64(),
        "dataset": pa.string(),
        "dataset_version": pa.string(),
    }
)
_TALLY = pa.struct({"label": pa.string(), "tested": pa.int64(), "hits": pa.int64()})
CONCEPTS = pa.schema(
    {
        "name": pa.string(),
        "version": pa.int64(),
        "learner": pa.string(),
        "params": pa.string(),
        "dataset": pa.string(),
        "dataset_version": pa.string(),
        "trial_id": pa.string(),
        "rows_seen": pa.int64(),
        "n_retained": pa.int64(),
        "n_stored": pa.int64(),
        "storage": pa.float64(),
        "accuracy": pa.float64(),
        "balanced_accuracy": pa.float64(),
        "retained_ids": _IDS,
        "weights": pa.list_(pa.struct({"attribute": pa.string(), "weight": pa.float64()})),
        "provenance": pa.string(),
        "saved_at": pa.timestamp("us", tz="UTC"),
        "fingerprint": pa.string(),
        "folder": pa.string(),
        "made_by": _UPDATE,
        "spans": pa.list_(_SPAN),
        "rejected": pa.string(),
        "tallies": pa.list_(_TALLY),
    }
)
_REFERENCE = re.compile(r"(.+)@([0-9]{1,9})")


class SupersededError(InputError):
    """The version that was to be continued no longer serves."""


@dataclass(frozen=True)
class Version:
    """One stored version of a named concept."""

    name: str
    number: int
    folder: Path

    def __str__(self) -> str:
        return f"{self.name}@{self.number}"

    @property
    def parquet(self) -> Path:
        return self.folder / "concept.parquet"

    @property
    def rejected(self) -> str | None:
        """Why the run that made it did not let it serve."""
        reason: str | None = self.about("rejected")
        return reason

    def about(self, column: str) -> Any:
        """Its cell in a column of `CONCEPTS`."""
        return serving.about(self.folder, column)


@dataclass(frozen=True)
class Review:
    """A run's judgement of the version that it has made. `rejected` is the reason, if any."""

    rejected: str | None


@dataclass(frozen=True)
class Update:
    """How a version came of the one before: its own columns of the `updates` view."""

    run_id: str | None
    rows_learned: int
    accuracy: float | None
    balanced_accuracy: float | None
    added_ids: Ints
    dropped_ids: Ints
    shuffled: bool
    files: list[str]
    notes: list[str]


def find(workspace: Workspace, reference: str) -> Version | None:
    """The version of NAME that serves, or version N of NAME@N."""
    if numbered := _REFERENCE.fullmatch(reference):
        version = _version(workspace, numbered[1], int(numbered[2]))
        return version if version.folder.is_dir() else None
    number = serving.number(_version(workspace, reference, 0).folder.parent)
    return _version(workspace, reference, number) if number else None


def versions(workspace: Workspace, name: str) -> list[Version]:
    """All of the name's, rejected ones too, the newest first."""
    folder = _version(workspace, name, 0).folder.parent
    return [_version(workspace, name, number) for number in serving.numbers(folder)]


def index_file(workspace: Workspace, name: str) -> Path:
    """Where the hashes of the rows that the serving version has met are cached."""
    return _version(workspace, name, 0).folder.with_name("index.parquet")


def listing(workspace: Workspace) -> list[Version]:
    """The serving version of each name."""
    firsts = workspace.root.glob("concepts/*/1/about.parquet")
    names = sorted(serving.about(path.parent, "name") for path in firsts)
    return [version for name in names if (version := find(workspace, name))]


def require_name(name: str) -> None:
    if not (name.strip() and name.isprintable()) or _REFERENCE.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name a concept: give printable text that does not end in @ and a "
            "number, which stands for a version."
        )


def add(
    workspace: Workspace,
    name: str,
    saved: "SavedConcept",
    *,
    after: int | None = None,
    update: Update | None = None,
    review: Review | None = None,
    tallies: list[tuple[str, int, int]] | None = None,
) -> Version:
    """Store the name's next version, unless the one that serves is just the same.

    It serves, unless its `review` rejects it. Nor does a run store the newest version again, so
    that a rejection or a rollback holds while the data stay the same.

    With `after`, that version must be serving (0 for none), or `SupersededError` is raised.
    """
    from . import file  # It loads the learners, which finding a name can do without.

    require_name(name)
    with workspace.staging() as scratch:
        staged = Version(name, 0, scratch / "version")
        staged.folder.mkdir()
        fingerprint = file.write(saved, staged.parquet)
        about = _facts(saved) | {"name": name, "fingerprint": fingerprint}
        about["made_by"] = update and vars(update)
        about |= {"rejected": review and review.rejected, "tallies": tallies}
        while True:
            newest = next(iter(versions(workspace, name)), None)
            current = find(workspace, name)
            number = current.number if current else 0
            if after not in (None, number):
                raise SupersededError(f"{name} is at version {number}, and no longer at {after}.")
            if current and current.about("fingerprint") == fingerprint:
                return current
            is_repeat = newest and newest.about("fingerprint") == fingerprint
            if review and newest and is_repeat and (review.rejected or not newest.rejected):
                return newest
            final = _version(workspace, name, newest.number + 1 if newest else 1)
            folder = final.folder.relative_to(workspace.root).as_posix()
            row = about | {"version": final.number, "folder": folder}
            with (staged.folder / "about.parquet").open("wb") as out:
                pq.write_table(pa.Table.from_pylist([row], schema=CONCEPTS), out)
            try:
                publish(staged.folder, final.folder)
            except OSError:
                if not (final.folder.is_dir() and staged.folder.is_dir()):
                    raise
            else:
                return final


def _facts(saved: "SavedConcept") -> dict[str, object]:
    """The row of the `concepts` view, less the name and version."""
    concept = saved.concept
    retained = int(concept.retained.sum())
    promoted = ("dataset", "dataset_version", "trial_id", "accuracy", "balanced_accuracy")
    return {key: getattr(saved.provenance, key) for key in promoted} | {
        "learner": saved.learner_name,
        "params": json.dumps(saved.params, sort_keys=True),
        "rows_seen": concept.rows_seen,
        "n_retained": retained,
        "n_stored": len(concept.stored),
        "storage": retained / concept.rows_seen,
        "retained_ids": saved.retained_ids,
        "weights": list(zip(concept.schema.names, saved.weights.tolist(), strict=True)),
        "provenance": saved.provenance.model_dump_json(exclude_none=True, exclude={"history"}),
        "spans": _spans(saved.provenance),
        "saved_at": datetime.now(UTC),
    }


def _spans(about: "Provenance") -> list[tuple[int, int, str | None, str | None]]:
    """From which ID on the rows are those of which data set, and from which of its rows on."""
    if about.history is None or about.dataset_version:
        return [(0, 0, about.dataset, about.dataset_version)]
    found = [
        (first, rows, row, source.dataset, source.dataset_version)
        for source in about.history.sources
        for first, row, rows in source.placed()
    ]
    spans: list[tuple[int, int, str | None, str | None]] = []
    covered = 0
    for first, rows, row, dataset, version in sorted(found):
        if first + rows > covered:
            start = max(first, covered)
            spans.append((start, row + start - first, dataset, version))
            covered = first + rows
    return spans


def _version(workspace: Workspace, name: str, number: int) -> Version:
    return Version(name, number, workspace.root / "concepts" / name_hash(name) / str(number))
