"""Protocols: which rows train and which test, given only codes, a seed and a repetition.

scikit-learn is imported where it is used, since reading a protocol's JSON should not load it.
"""

import json
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ibl_core.errors import InputError
from ibl_core.evaluation.streams import Stream

Codes = NDArray[np.integer]
NO_TIME = -1


class Split(NamedTuple):
    """Ascending positions. `test` is None where the test rows are another table."""

    train: NDArray[np.intp]
    test: NDArray[np.intp] | None


@dataclass(frozen=True)
class SplitKeys:
    """What ties rows together, and what orders them. The defaults are independent rows.

    Rows are one group if they share a value in any `group` column or, with `copies`, in all
    attributes.
    """

    group: tuple[str, ...] = ()
    copies: bool = False
    time: str | None = None


@dataclass(frozen=True)
class Protocol(ABC):
    """A numbered, endless series of splits."""

    kind: ClassVar[str]
    keys: SplitKeys = field(default=SplitKeys(), kw_only=True)

    @property
    @abstractmethod
    def usual_trials(self) -> int:
        """How many splits to run when nobody says."""

    @abstractmethod
    def split(
        self,
        classes: Codes,
        seed: int,
        repetition: int,
        groups: Codes | None = None,
        times: Codes | None = None,
    ) -> Split:
        """One split of the rows with these class codes; InputError if they are too few.

        `groups` and `times` have each row's code under the `keys`. Later times have higher codes.
        """

    def trials(self, asked: int | None) -> int:
        """How many splits to run."""
        return asked or self.usual_trials

    def rows_used(self, rows: int) -> int:
        """How many of a table's rows one split trains or tests on."""
        return rows

    def to_json(self) -> str:
        """Without the keys that are not set, as trial IDs hash this text."""
        fields = asdict(self)
        keys = {name: value for name, value in fields.pop("keys").items() if value}
        return json.dumps({"kind": self.kind, **fields, **keys})

    @staticmethod
    def from_json(text: str) -> "Protocol":
        fields = json.loads(text)
        kinds = {protocol.kind: protocol for protocol in Protocol.__subclasses__()}
        group = tuple(fields.pop("group", ()))
        keys = SplitKeys(group, fields.pop("copies", False), fields.pop("time", None))
        return kinds[fields.pop("kind")](**fields, keys=keys)


@dataclass(frozen=True)
class RandomSplits(Protocol):
    """Disjoint random samples of `train` and `test` rows, drawn anew for each repetition.

    Of groups, each side takes the share that it would take of the rows.
    """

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

    def split(
        self,
        classes: Codes,
        seed: int,
        repetition: int,
        groups: Codes | None = None,
        times: Codes | None = None,
    ) -> Split:
        if self.train + self.test > len(classes):
            raise InputError(
                f"{self.train:,} training and {self.test:,} test rows are more than its "
                f"{len(classes):,} labelled rows."
            )
        if groups is not None:
            return self._of_groups(groups, Stream.SPLIT.seed(seed, repetition))
        order = Stream.SPLIT.permutation(seed, repetition, len(classes))
        return Split(np.sort(order[: self.train]), np.sort(order[-self.test :]))

    def _of_groups(self, groups: Codes, seed: int) -> Split:
        from sklearn.model_selection import GroupShuffleSplit

        drawn, always_train = _set_aside_dominant(groups, 2)
        if (count := len(np.unique(groups[drawn]))) < 2:
            raise InputError("Its labelled rows are all one group, which cannot be split.")
        test = min(max(round(count * self.test / len(groups)), 1), count - 1)
        train = min(max(round(count * self.train / len(groups)), 1), count - test)
        if self.train + self.test == len(groups):
            train = count - test
        splitter = GroupShuffleSplit(1, test_size=test, train_size=train, random_state=seed)
        trained, tested = next(splitter.split(drawn, groups=groups[drawn]))
        return Split(np.union1d(drawn[trained], always_train), drawn[tested])


@dataclass(frozen=True)
class StratifiedFolds(Protocol):
    """Repetition r tests fold r mod `folds`; the rows are dealt anew after each full round."""

    kind = "kfold"
    folds: int

    @property
    def usual_trials(self) -> int:
        return self.folds

    def split(
        self,
        classes: Codes,
        seed: int,
        repetition: int,
        groups: Codes | None = None,
        times: Codes | None = None,
    ) -> Split:
        if self.folds > len(classes):
            raise InputError(
                f"{self.folds:,} folds are more than its {len(classes):,} labelled rows."
            )
        if groups is not None:
            tested = self._tested_groups(classes, seed, repetition, groups)
        else:
            tested = self._tested(classes, seed, repetition)
        return Split(np.flatnonzero(~tested), np.flatnonzero(tested))

    def _tested(self, classes: Codes, seed: int, repetition: int) -> NDArray[np.bool_]:
        deal, fold = divmod(repetition, self.folds)
        order = Stream.SPLIT.permutation(seed, deal, len(classes))
        # Dealing class after class, like cards, copes with classes smaller than the fold count.
        by_class = order[np.argsort(classes[order], kind="stable")]
        tested = np.zeros(len(classes), dtype=bool)
        tested[by_class[fold :: self.folds]] = True
        return tested

    def _tested_groups(
        self, classes: Codes, seed: int, repetition: int, groups: Codes
    ) -> NDArray[np.bool_]:
        """Groups are dealt as rows are, each under its rarest class.

        `StratifiedGroupKFold` tries every fold for every group in Python, and a table with a few
        copies has nearly as many groups as rows.
        """
        dealt, _ = _set_aside_dominant(groups, self.folds)
        names, members = np.unique(groups[dealt], return_inverse=True)
        if self.folds > len(names):
            raise InputError(
                f"{self.folds:,} folds are more than its {len(names):,} group(s). Give fewer "
                "`folds`, or another `group`."
            )
        rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))
        rarest = np.full(len(names), len(rarity))
        np.minimum.at(rarest, members, rarity[classes[dealt]])
        tested = np.zeros(len(classes), dtype=bool)
        tested[dealt] = self._tested(rarest, seed, repetition)[members]
        return tested


@dataclass(frozen=True)
class ForwardChaining(Protocol):
    """Repetition r tests period r of the last `folds`, and trains on all earlier rows.

    Periods hold equally many distinct times, so ties stay together. Rows without a time are on
    neither side, and with groups only those that training has not seen are tested.
    """

    kind = "forward"
    folds: int

    @property
    def usual_trials(self) -> int:
        return self.folds

    def trials(self, asked: int | None) -> int:
        """A period that is tested again would pass for new evidence."""
        return min(asked or self.folds, self.folds)

    def split(
        self,
        classes: Codes,
        seed: int,
        repetition: int,
        groups: Codes | None = None,
        times: Codes | None = None,
    ) -> Split:
        from sklearn.model_selection import TimeSeriesSplit

        assert times is not None
        distinct = distinct_times(times)
        if self.folds >= len(distinct):
            raise InputError(
                f"{self.folds:,} fold(s) in time order need {self.folds + 1:,} distinct times, "
                f"and {self.keys.time!r} has {len(distinct):,}."
            )
        if self.folds == 1:  # TimeSeriesSplit makes two or more.
            period = distinct[-(len(distinct) // 2) :]
        else:
            splits = TimeSeriesSplit(self.folds).split(distinct)
            period = distinct[next(islice(splits, repetition % self.folds, None))[1]]
        trained = (times != NO_TIME) & (times < period[0])
        tested = (times >= period[0]) & (times <= period[-1])
        if groups is not None:
            tested &= ~np.isin(groups, groups[trained])
        return Split(np.flatnonzero(trained), np.flatnonzero(tested))


@dataclass(frozen=True)
class GivenTest(Protocol):
    """All rows train and another table tests. Repetitions differ in the learner's seed alone."""

    kind = "test-file"

    @property
    def usual_trials(self) -> int:
        return 1

    def split(
        self,
        classes: Codes,
        seed: int,
        repetition: int,
        groups: Codes | None = None,
        times: Codes | None = None,
    ) -> Split:
        return Split(np.arange(len(classes)), None)


def distinct_times(times: Codes) -> Codes:
    """Ascending."""
    return np.unique(times[times != NO_TIME])


def has_dominant(groups: Codes) -> bool:
    """Whether one group holds more than half of the rows."""
    return bool(2 * np.bincount(groups).max() > len(groups))


def _set_aside_dominant(groups: Codes, needed: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows to split, and those of a dominant group, if `needed` groups are left without it.

    To test such a group would leave little to train on, and let one group decide the score.
    """
    sizes = np.bincount(groups)
    aside = (groups == sizes.argmax()) & has_dominant(groups) & (np.count_nonzero(sizes) > needed)
    return np.flatnonzero(~aside), np.flatnonzero(aside)
