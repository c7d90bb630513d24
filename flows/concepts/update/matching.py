"""Giving each offered row its ID in the concept: by its key, or else by the rules of `keyless`."""

from dataclasses import dataclass

import numpy as np

from ibl_core.arrays import Ints
from ibl_core.errors import InputError

from ....warehouse.concepts.description import LearnedFile
from ....warehouse.concepts.history import RowIndex, Rows
from ....warehouse.datasets import Dataset
from ....warehouse.reading.columns.roles import names_a_key
from ....warehouse.reading.decisions import Reading
from ....warehouse.reading.names import listing, position_of
from . import inputs, keyless, varying
from .keyless import NEW, last_places, repeats

_UNLESS_NAMED = ("row number", "as asked", "as declared")


def key_columns(asked: list[str], reading: Reading) -> list[str]:
    """The columns that a user means, in the file's order. `none` is no key."""
    names = reading.names
    if asked == ["none"] and "none" not in names:
        return []
    wanted = [part for text in asked for part in ([text] if text in names else text.split(","))]
    places = {position_of(name.strip(), names, "The data") for name in wanted}
    if reading.target in (key := [names[at] for at in sorted(places)]):
        raise InputError(f"{reading.target!r} cannot be both the target and the `key`.")
    if any(reading.column(name).form == "vector" for name in key):
        raise InputError("A vector cannot be part of the `key`.")
    return key


@dataclass
class Matcher:
    """Enters one data set after another into the index."""

    index: RowIndex
    key_is_given: bool
    as_new: bool
    notes: list[str]
    rows_repeat: bool = False

    def use_key(self, key: list[str]) -> None:
        """Of the known rows that share a key, only the latest stays learned."""
        index, ids = self.index, self.index.stored_ids
        keys = index.stored_keys(key)
        if key and not keys[ids].all():
            raise InputError(
                f"Some rows that the concept has learned have no {listing(key)}, so they cannot be "
                "matched by it. Give another `key`, or start again with `afresh`."
            )
        index.key, index.rows["key"] = key, keys
        if key:
            index.rows["held_out"][ids[last_places(keys, keys[ids]) != ids]] = True

    def find_key(self, first: Dataset | None) -> None:
        """Take the first identifier that is in every row, once. One that is named so goes first."""
        index, ids = self.index, self.index.stored_ids
        candidates = [
            column.name
            for column in index.reading.columns
            if column.kind == "ignored"
            and column.reason in ("identifier", *_UNLESS_NAMED * names_a_key(column.name))
        ]
        for name in sorted(candidates, key=names_a_key, reverse=True):
            keys = index.stored_keys([name])[ids]
            if first and not len(ids):
                keys = index.keys(first, np.arange(first.rows), [name])
            if len(keys) and keys.all() and not repeats(keys):
                self.use_key([name])
                self.notes.append(f"Rows are matched by {name}. To change that, give `key`.")
                return

    def add(self, offer: inputs.Offer) -> None:
        index, dataset = self.index, offer.staged.dataset
        every = index.hashed(dataset, np.arange(dataset.rows))
        is_varied = bool(varying.started_to_vary(index.reading, dataset, [dataset]))
        ends = np.cumsum([file.rows for file in offer.files])
        by_file = np.split(every, ends[:-1])
        self.rows_repeat |= any(repeats(rows["values"]) for rows in by_file)
        for file, rows in zip(offer.files, by_file, strict=True):
            first_id = len(index.rows)
            if len(rows):
                self._enter(offer, *self._matched(file, rows), is_varied)
            latest = next((f.content_hash for f in index.files[::-1] if f.name == file.stem), None)
            if len(index.rows) > first_id or latest != file.content:
                entry = LearnedFile(name=file.stem, content_hash=file.content, first_id=first_id)
                index.files.append(entry)

    def _enter(self, offer: inputs.Offer, rows: Rows, ids: Ints, is_varied: bool) -> None:
        """`is_varied` says that the file has news in a column that is not hashed yet."""
        index, dataset, is_known = self.index, offer.staged.dataset, ids != NEW
        known, before = rows[is_known], index.rows[ids[is_known]]
        moves = (known["values"] != before["values"]) | before["held_out"] | is_varied
        if (count := int(moves.sum() + (~is_known).sum())) and len(offer.files) == 1:
            earlier = index.dataset(before["source"].max()) if len(before) else None
            inputs.require_values_fit(dataset, earlier, count)
            # A grown file takes the place of its earlier version, which is then no longer needed.
            is_namesake = np.array([name == dataset.name for name, _ in index.sources])
            moves |= is_namesake[before["source"]] & (known["row"] == before["row"])
        index.rows[ids[is_known][moves]] = known[moves]
        index.rows = np.concatenate([index.rows, rows[~is_known]])

    def _matched(self, file: inputs.OfferedFile, rows: Rows) -> tuple[Rows, Ints]:
        """The rows that count, and their IDs."""
        if self.index.key:
            latest = self._latest_of_each_key(file, rows)
            ids = last_places(self.index.rows["key"], latest["key"])
            if self.key_is_given or self._identifies(file, latest, ids):
                if self.as_new and (known := np.flatnonzero(ids != NEW)).size:
                    before = self.index.rows[ids[known]]
                    differs = before["values"] != latest["values"][known]
                    ids[known[differs & (before["label"] != 0)]] = NEW
                return latest, ids
            self.notes.append(f"{self.index.key[0]} starts again in {file.name}, so it is no key.")
            self.use_key([])
        found = keyless.match(self.index, file.stem, rows, self.rows_repeat)
        if found.is_ambiguous and not self.as_new:
            raise InputError(
                f"{file.name} has learned rows, but some are edited, removed or moved, so it is "
                "not clear which are new. Name the columns that identify a row with `key`, start "
                "again with `afresh`, or learn the doubtful rows on top with `as_new`."
            )
        return rows, found.ids

    def _latest_of_each_key(self, file: inputs.OfferedFile, rows: Rows) -> Rows:
        key = listing(self.index.key)
        if len(missing := np.flatnonzero(rows["key"] == 0)):
            raise InputError(
                f"{len(missing):,} row(s) of {file.name} have no {key}, by which rows are matched. "
                f"The first is row_id {missing[0]}. Fill it in, or give `key`, or `key='none'`."
            )
        places = last_places(rows["key"], rows["key"])
        differs = rows["values"] != rows["values"][places]
        if differs.any() and not self.key_is_given:
            first = differs.argmax()
            raise self._no_key(f"row_id {first} and {places[first]} of {file.name} share one")
        latest: Rows = rows[places == np.arange(len(rows))]
        if earlier := len(rows) - len(latest):
            self.notes.append(
                f"{earlier:,} row(s) of {file.name} are left out: a later one has the same {key}."
            )
        return latest

    def _identifies(self, file: inputs.OfferedFile, rows: Rows, ids: Ints) -> bool:
        """Whether a key that the user has not named still holds. False for a mere row number."""
        index, known = self.index, ids[ids != NEW]
        now, before = rows[ids != NEW], index.rows[known]
        differs = now["attributes"] != before["attributes"]
        if not differs.any():
            return True
        is_number = index.reading.column(index.key[0]).reason == "row number"
        is_moved = np.isin(now["attributes"][differs], before["attributes"][differs])
        if 2 * differs.sum() >= len(known) and index.stored_ids[0] in known:
            old, new = (index.values(r[: keyless.ROWS_COMPARED]) for r in (before, now))
            keeps_a_column = any(c.n_unique() > 1 and c.equals(new[c.name]) for c in old[:, :-1])
            if is_number and set(np.diff(known)) == {1} and not keeps_a_column:
                return False
            cause = f"in {file.name} most of the known ones have other values"
        elif is_number and is_moved.mean() > 0.5:
            cause = f"in {file.name} learned rows have other numbers"
        else:
            return True
        if not self.as_new:
            raise self._no_key(cause)
        return True

    def _no_key(self, cause: str) -> InputError:
        (name,) = self.index.key
        return InputError(
            f"{name} may not identify a row: {cause}. If it does, give `key={name!r}`, and each "
            "one's latest row counts. Otherwise give another `key`, or `key='none'`."
        )
