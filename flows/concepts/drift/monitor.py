"""A summary of the rows that pass through a concept, in constant memory, and its verdict."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ibl_core.arrays import Floats
from ibl_core.data.batch import UNSEEN
from ibl_core.errors import InputError

from ....warehouse.concepts.saved import SavedConcept
from .constants import Constants
from .rules import Drift, Level, Scored, compare
from .training import attributes_of, present

SAMPLE_ROWS = 4096
_MOST_CATEGORIES = 1000
_MOST_NAMED = 10


class DriftError(InputError):
    """Attributes have plainly changed. `drift` has every attribute's figures."""

    def __init__(self, message: str, drift: list[Drift] | None = None, rows: int = 0) -> None:
        super().__init__(message)
        self.drift, self.rows = drift or [], rows


class Monitor:
    """`add` each batch. The result does not depend on where the batches end."""

    def __init__(self, saved: SavedConcept, absent: list[str]) -> None:
        self._trained, self._absent = attributes_of(saved), absent
        self._concept = concept = saved.concept
        self._columns = np.array([part.start for part in concept.schema.parts])
        self._random = np.random.default_rng(0)
        self._keys, self._sample = np.empty(0), np.empty((0, len(concept.schema)))
        self._missing, self._unseen = np.zeros((2, len(self._columns)), np.int64)
        self._categories: list[set[object]] = [set() for _ in self._columns]
        self._is_regression = saved.is_regression
        self.constants = Constants(saved)
        self.rows = 0

    def add(self, table: pa.Table, queries: Floats) -> None:
        """The same rows as they were read, and encoded."""
        metric, columns = self._concept.metric, self._columns
        values = queries if len(columns) == queries.shape[1] else queries[:, columns]
        outside = (values < metric.low[columns]) | (values > metric.high[columns])
        unseen = np.where(metric.nominal[columns], values == UNSEEN, outside).sum(axis=0)
        self.rows += len(values)
        self._missing += np.isnan(values).sum(axis=0)
        self._unseen += unseen
        for at in np.flatnonzero(metric.nominal[columns] & (unseen > 0)):
            if len(self._categories[at]) < _MOST_CATEGORIES:
                found = pc.unique(table[self._trained[at].name].drop_null())
                self._categories[at].update(found[:_MOST_CATEGORIES].to_pylist())
        # The rows with the lowest random keys are a uniform sample.
        keys = self._random.random(len(values))
        lowest = keys.argsort()[:SAMPLE_ROWS]
        keys = np.concatenate([self._keys, keys[lowest]])
        kept = keys.argsort()[:SAMPLE_ROWS]
        self._keys, self._sample = keys[kept], np.vstack([self._sample, queries[lowest]])[kept]

    def drift(self) -> list[Drift]:
        """For each attribute that the file has a column for."""
        return [
            compare(trained, self._scored(at))
            for at, trained in enumerate(self._trained)
            if self.rows and trained.name not in self._absent
        ] + (self.constants.drift(self.rows) if self.rows else [])

    def distance(self) -> float | None:
        """From a sampled row to its nearest retained row, on average."""
        if not self.rows:
            return None
        _, distances = self._concept.nearest(self._sample, 1)
        return float(self._concept.metric.as_length(distances).mean())

    def require_unchanged(self, file: str) -> None:
        drift = self.drift()
        if changed := described(drift, "changed"):
            raise DriftError(
                f"{file} is unlike the rows that the concept learned from, so nothing was written. "
                f"{changed} Correct the file, or give `allow_drift` to score it as it is.",
                drift,
                self.rows,
            )

    def _scored(self, at: int) -> Scored:
        values, missing = present(self._sample[:, self._columns[at]]), int(self._missing[at])
        return Scored(
            self.rows,
            values,
            missing / self.rows,
            int(self._unseen[at]) / max(self.rows - missing, 1),
            len(self._categories[at]),
            missing > self.rows / 2 and self._is_empty_by_segment(at),
        )

    def _is_empty_by_segment(self, at: int) -> bool:
        """Whether all stored rows of one class lack it, or all that match the file in a column."""
        stored = self._concept.stored
        has_it = ~np.isnan(stored.values[:, self._columns[at]])
        if has_it.all():
            return False
        if not self._is_regression and set(stored.labels) - set(stored.labels[has_it]):
            return True
        for other, trained in enumerate(self._trained):
            column = self._columns[other]
            own, theirs = present(self._sample[:, column]), stored.values[:, column]
            if other != at and len(own):
                within = (theirs >= own.min()) & (theirs <= own.max())
                alike = np.isin(theirs, own) if trained.kind == "nominal" else within
                if alike.any() and not has_it[alike].any():
                    return True
        return False


def described(drift: list[Drift], level: Level) -> str:
    """A sentence for each attribute at this level."""
    found = [f"{each.attribute}: {each.reason}." for each in drift if each.level == level]
    more = len(found) - _MOST_NAMED
    return " ".join(found[:_MOST_NAMED] + [f"So with {more:,} more attributes."] * (more > 0))
