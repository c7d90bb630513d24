"""Protocols: which rows train and which test, given only the labels, a seed and a repetition."""

import json
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ibl_core.errors import InputError
from ibl_core.evaluation.streams import Stream


class Split(NamedTuple):
    """Ascending positions. `test` is None where the test rows are another table."""

    train: NDArray[np.intp]
    test: NDArray[np.intp] | None


@dataclass(frozen=True)
class Protocol(ABC):
    """A numbered, endless series of splits."""

    kind: ClassVar[str]

    @property
    @abstractmethod
    def usual_trials(self) -> int:
        """How many splits to run when nobody says."""

    @abstractmethod
    def split(self, classes: NDArray[np.integer], seed: int, repetition: int) -> Split:
        """One split of the rows with these class codes; InputError if they are too few."""

    def rows_used(self, rows: int) -> int:
        """How many of a table's rows one split trains or tests on."""
        return rows

    def to_json(self) -> str:
        return json.dumps({"kind": self.kind, **asdict(self)})

    @staticmethod
    def from_json(text: str) -> "Protocol":
        fields = json.loads(text)
        kinds = {protocol.kind: protocol for protocol in Protocol.__subclasses__()}
        return kinds[fields.pop("kind")](**fields)


@dataclass(frozen=True)
class RandomSplits(Protocol):
    """Disjoint random samples of `train` and `test` rows, drawn anew for each repetition."""

    kind = "random"
    train: int
    test: int

    @classmethod
    def sized(cls, rows: int, train: float | None, test: float | None) -> "RandomSplits":
        """From counts (ints) or shares (floats). A side left out takes the other rows."""

        def count(size: float) -> int:
            return size if isinstance(size, int) else min(max(round(size * rows), 1), rows - 1)

        if test is None:
            n_train = count(0.7 if train is None else train)
            return cls(n_train, max(rows - n_train, 1))
        if train is None:
            return cls(max(rows - count(test), 1), count(test))
        if train + test <= 1:  # Two shares that fit must still fit after both are rounded up.
            return cls(count(train), min(count(test), rows - count(train)))
        return cls(count(train), count(test))

    @property
    def usual_trials(self) -> int:
        return 10

    def rows_used(self, rows: int) -> int:
        return self.train + self.test

    def split(self, classes: NDArray[np.integer], seed: int, repetition: int) -> Split:
        if self.train + self.test > len(classes):
            raise InputError(
                f"{self.train:,} training and {self.test:,} test rows are more than its "
                f"{len(classes):,} labelled rows."
            )
        order = Stream.SPLIT.permutation(seed, repetition, len(classes))
        return Split(np.sort(order[: self.train]), np.sort(order[-self.test :]))


@dataclass(frozen=True)
class StratifiedFolds(Protocol):
    """Repetition r tests fold r mod `folds`; the rows are dealt anew after each full round."""

    kind = "kfold"
    folds: int

    @property
    def usual_trials(self) -> int:
        return self.folds

    def split(self, classes: NDArray[np.integer], seed: int, repetition: int) -> Split:
        if self.folds > len(classes):
            raise InputError(
                f"{self.folds:,} folds are more than its {len(classes):,} labelled rows."
            )
        deal, fold = divmod(repetition, self.folds)
        order = Stream.SPLIT.permutation(seed, deal, len(classes))
        # Dealing class after class, like cards, copes with classes smaller than the fold count.
        by_class = order[np.argsort(classes[order], kind="stable")]
        tested = np.zeros(len(classes), dtype=bool)
        tested[by_class[fold :: self.folds]] = True
        return Split(np.flatnonzero(~tested), np.flatnonzero(tested))


@dataclass(frozen=True)
class GivenTest(Protocol):
    """All rows train and another table tests. Repetitions differ in the learner's seed alone."""

    kind = "test-file"

    @property
    def usual_trials(self) -> int:
        return 1

    def split(self, classes: NDArray[np.integer], seed: int, repetition: int) -> Split:
        return Split(np.arange(len(classes)), None)
