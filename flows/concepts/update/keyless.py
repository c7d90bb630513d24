"""Which of a file's rows are known, where there is no key. docs/updating.md states the rules."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ibl_core.arrays import Flags, Ints

from ....warehouse.concepts.history import RowIndex, Rows

Hashes = NDArray[np.uint64]
NEW = -1
ROWS_COMPARED = 100
_RUN = 10
"""Fewer different rows than this are not taken for part of a learned file."""


@dataclass(frozen=True)
class Match:
    """Each row's ID, or `NEW`. If it `is_ambiguous`, the new rows may be edits of known ones."""

    ids: Ints
    is_ambiguous: bool = False


def last_places(hashes: Hashes, wanted: Hashes) -> Ints:
    """Where each of the wanted hashes last occurs, or `NEW`."""
    places = np.flatnonzero(_among(hashes, wanted))
    if not len(places):
        return np.full(len(wanted), NEW)
    places = places[np.argsort(hashes[places], kind="stable")]
    found = places[np.searchsorted(hashes[places], wanted, "right") - 1]
    return np.where(hashes[found] == wanted, found, NEW)


def repeats(hashes: Hashes) -> bool:
    return _different(hashes) < len(hashes)


def match(index: RowIndex, name: str, rows: Rows, rows_repeat: bool) -> Match:
    """`rows_repeat` says that they do within an offered file."""
    if not len(index.stored_ids):
        return Match(np.full(len(rows), NEW))
    learned = _Learned(index, name)
    learned.complete_last_row(rows)
    is_repeating = rows_repeat or repeats(index.rows["values"][index.stored_ids])
    found = learned.by_order(rows) if is_repeating else learned.by_values(rows)
    if (found.ids == NEW).all() and learned.has_columns_of(rows):
        return Match(found.ids, is_ambiguous=True)
    return found


class _Learned:
    """The known rows, in parts: each is the consecutive IDs that one file added."""

    def __init__(self, index: RowIndex, name: str) -> None:
        self.index, self.rows = index, index.rows
        starts = np.array([file.first_id for file in index.files])
        sizes = np.diff(starts, append=len(self.rows))
        self.starts, self.sizes = starts[sizes > 0], sizes[sizes > 0]
        names = np.array([file.name for file in index.files])[sizes > 0]
        self.is_namesake = (names == name) & (self.rows["values"][self.starts] != 0)
        self.part_of = np.repeat(np.arange(len(names)), self.sizes)
        self.name_of = np.unique(names, return_inverse=True)[1][self.part_of]
        self.namesakes = np.flatnonzero(self.is_namesake[self.part_of])

    def by_values(self, rows: Rows) -> Match:
        """No rows repeat, so a row's values are its key."""
        known = self.rows
        ids = last_places(known["values"], rows["values"])
        is_lacking = np.ones(len(known), bool)
        is_lacking[ids[ids != NEW]] = False
        alike = last_places(np.where(is_lacking, known["attributes"], 0), rows["attributes"])
        alike[ids != NEW] = NEW
        gains_label = (alike != NEW) & (known["label"][alike] == 0)
        gains_label &= pl.Series(alike).is_first_distinct().to_numpy()
        ids[gains_label] = alike[gains_label]
        is_lacking[alike[gains_label]] = False
        is_new = (ids == NEW) & (rows["label"] != 0)
        is_there = ~is_lacking
        is_there[alike[alike != NEW]] = True
        is_lost = is_lacking & (known["label"] != 0)
        is_lost &= _most(self.part_of, is_there) | _most(self.name_of, is_there)
        if not (is_new.any() and is_lost.any()):
            return Match(ids)
        # Rows that follow the last one of their file are appended, whatever went before them.
        first = int(is_new.argmax())
        last = np.flatnonzero(self.name_of == self.name_of[ids[:first].max(initial=0)])[-1]
        is_appended = (ids[first:] == NEW).all() and not is_lacking[last]
        return Match(ids, not is_appended or bool(is_lost[alike[is_new & (alike != NEW)]].any()))

    def by_order(self, rows: Rows) -> Match:
        """Rows repeat, so only learned files and long runs, at the file's start, are known."""
        values, free = rows["values"], self.rows["values"].copy()
        for whole in (self.index.stored_ids, self.namesakes):
            if len(whole) == len(values) and free[whole].sum() == values.sum():
                return Match(_paired(values, whole, free))
        ids, head, after = np.full(len(rows), NEW), 0, NEW
        # Equal sums of hashes are equal rows, in whatever order.
        sums, running = np.add.reduceat(free, self.starts), np.cumsum(np.insert(values, 0, 0))
        while head < len(rows):
            ends = np.minimum(head + self.sizes, len(rows))
            fits = (running[ends] - running[head] == sums) & (free[self.starts] != 0)
            if fits.any():
                expected = fits & (self.is_namesake | (self.starts == after))
                part = (expected if expected.any() else self.sizes * fits).argmax()
                own = self.starts[part] + np.arange(self.sizes[part])
                found = _paired(values[head : ends[part]], own, free)
            elif not len(found := _run(values[head:], free, after)):
                break
            elif head + len(found) < len(rows):  # A window goes on from where a file ended.
                is_end = np.isin(found + 1, self.starts + self.sizes)
                if not is_end.any():
                    return Match(ids, is_ambiguous=True)
                found = found[: np.flatnonzero(is_end)[-1] + 1]
            ids[head : head + len(found)], free[found] = found, 0
            head, after = head + len(found), int(found.max()) + 1
        if head == len(rows):
            return Match(ids)
        goes_on = after - 1 in self.namesakes and free[self.namesakes[-1]] != 0
        others = np.where(free != 0, self.rows["attributes"], 0)
        return Match(ids, (goes_on and head >= _RUN) or self._shares(rows[head:], others))

    def _shares(self, rows: Rows, others: Hashes) -> bool:
        """Whether the rows have a run of the others, or most of a part in rows that occur once."""
        ours = rows["attributes"]
        if len(ours) >= _RUN <= len(others):
            runs = sliding_window_view(ours, _RUN)[last_places(_runs(others), _runs(ours)) != NEW]
            some = np.sort(runs[:: 1 + len(runs) // 10_000])
            if (some[:, 1:] != some[:, :-1]).all(axis=1).any():
                return True
        shared = np.flatnonzero(_among(others, ours[pl.Series(ours).is_unique().to_numpy()]))
        once = shared[pl.Series(others[shared]).is_unique().to_numpy()]
        counts = np.bincount(self.part_of[once], minlength=len(self.sizes))
        return bool(((counts >= _RUN) & (2 * counts > self.sizes)).any())

    def has_columns_of(self, rows: Rows) -> bool:
        """Whether most varying columns are, row for row, those of a learned file of this name."""
        parts = np.flatnonzero(self.is_namesake)
        for part in {*parts[:1], *parts[-1:]}:
            count = min(self.sizes[part], len(rows), ROWS_COMPARED)
            before = self.index.values(self.rows[self.starts[part] :][:count])
            now = self.index.values(rows[:count])
            varied = [column for column in before if column.n_unique() > 1]
            same = [column.name for column in varied if column.equals(now[column.name])]
            if 2 * len(same) > len(varied) and before[same].n_unique() >= _RUN:
                return True
        return False

    def complete_last_row(self, rows: Rows) -> None:
        """Replace a row that was learned while the last field of its line was half written."""
        last = self.namesakes[-2:]
        places = self.rows["row"][last] - rows["row"][0]
        if len(last) < 2 or not 0 <= places[0] < places[1] < len(rows):
            return
        if (self.rows["values"][last] == rows["values"][places]).tolist() != [True, False]:
            return
        before, now = (self.index.values(r).row(1) for r in (self.rows[last], rows[places]))
        changes = [c for c in zip(self.index.columns, before, now, strict=True) if c[1] != c[2]]
        column, cut, whole = changes[0]
        is_cut = cut is None or str(whole).startswith(str(cut).removesuffix(".0"))
        if is_cut and column.name == self.index.reading.names[-1] and len(changes) == 1:
            self.rows[last[1]] = rows[places[1]]


def _run(values: Hashes, free: Hashes, expected: int) -> Ints:
    """The IDs of the longest learned run with which the values start, if it is long enough."""
    if expected != NEW and np.array_equal(values, free[expected : expected + len(values)]):
        return expected + np.arange(len(values))
    best = np.arange(0)
    if len(values) >= _RUN <= len(free):
        for place in np.flatnonzero(_runs(free) == _runs(values[:_RUN]))[:ROWS_COMPARED]:
            theirs = free[place : place + len(values)]
            length = int(np.append(theirs != values[: len(theirs)], True).argmax())
            best = max(best, place + np.arange(length), key=len)
    return best if _different(free[best]) >= _RUN else best[:0]


def _runs(hashes: Hashes) -> Hashes:
    """A hash for each `_RUN` consecutive rows."""
    found = np.zeros(len(hashes) - _RUN + 1, np.uint64)
    for step in range(_RUN):
        found *= np.uint64(0x9E3779B97F4A7C15)
        found += hashes[step : step + len(found)]
    return found


def _paired(values: Hashes, ids: Ints, by_id: Hashes) -> Ints:
    """The IDs, which are of just these values, in the values' order."""
    found = np.empty_like(ids)
    found[np.argsort(values, kind="stable")] = ids[np.argsort(by_id[ids], kind="stable")]
    return found


def _most(groups: Ints, flags: Flags) -> Flags:
    """For each row, whether most rows of its group are flagged."""
    return np.asarray((2 * np.bincount(groups, flags) > np.bincount(groups))[groups])


def _among(hashes: Hashes, others: Hashes) -> Flags:
    """As `np.isin`, but in linear time."""
    return pl.Series(hashes).is_in(pl.Series(others).implode()).to_numpy()


def _different(hashes: Hashes) -> int:
    return pl.Series(hashes).n_unique()
