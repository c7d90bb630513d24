"""What the offered files mean for a concept: new rows, changed rows, and columns that now vary."""

from dataclasses import dataclass

import numpy as np

from ibl_core.arrays import Flags
from ibl_core.errors import InputError

from ....warehouse.concepts import store
from ....warehouse.concepts.description import History
from ....warehouse.concepts.history import Cache, RowIndex, absent_sources, learned_columns
from ....warehouse.reading.decisions import Reading
from ....warehouse.reading.names import listing
from . import inputs, varying
from .matching import Matcher, key_columns


@dataclass(frozen=True)
class Changes:
    """The index, history and reading afterwards. `offers` are those that the history points to."""

    index: RowIndex
    history: History
    reading: Reading
    offers: list[inputs.Offer]
    is_new: Flags
    needs_rebuild: bool
    has_new_key: bool
    notes: list[str]


def find(reader: inputs.Reader, given: list[inputs.Input], history: History) -> Changes:
    workspace, spec, notes = reader.workspace, reader.spec, reader.notes
    absent = absent_sources(workspace, history)
    if not spec.as_new and (lacking := [s.dataset for s in absent if not s.elsewhere]):
        raise InputError(
            f"The concept learned from {lacking[0]}, which this workspace lacks, so it "
            "cannot tell which rows it knows. If all of these are new, give `as_new`."
        )
    cache, index, was_used = None, None, None
    if reader.reading:
        cache = Cache.at(store.index_file(workspace, spec.name), history)
        reader.reading = (
            cache.reading if cache else inputs.recalled(workspace, reader.reading, history)
        )
        index = RowIndex(workspace, history, reader.reading, cache)
        was_used = _names(reader.reading)
    may_edit = bool(history.key) and not spec.as_new
    offers = reader.read(given, index.files if index else [], may_edit)
    assert reader.reading is not None
    reading = reader.reading
    key = None if spec.key is None else key_columns(spec.key, reading)
    if key and len(key) == 1 and (index is None or index.is_complete):
        reading = _without_attribute(reading, key[0])
    if index is None or _names(reading) != was_used:
        index = RowIndex(workspace, history, reading, None)
    index.reading = reading

    before, was_learned = index.rows["values"].copy(), index.is_learned
    first = index.dataset(0) if index.sources else offers[0].staged.dataset if offers else None
    matcher = Matcher(index, key is not None or history.key_is_given, spec.as_new, notes)
    if key is not None and key != index.key:
        matcher.use_key(key)
    elif key is None and history.key is None:
        matcher.find_key(first)
    for offer in offers:
        matcher.add(offer)
    after = index.history(matcher.key_is_given)
    needed = {source.dataset_version for source in after.sources}
    for offer in offers:
        if offer.staged.dataset.version in needed or not offer.staged.reused:
            notes += [note for note in offer.staged.dataset.notes if "have no label" not in note]
    offers = [offer for offer in offers if offer.staged.dataset.version in needed]

    is_new, known = index.is_learned, len(before)
    changed = int(
        (was_learned & ((index.rows["values"][:known] != before) | ~is_new[:known])).sum()
    )
    is_new[:known] &= ~was_learned
    if changed and not index.is_complete:
        raise InputError(
            f"{changed:,} learned row(s) have changed, but the workspace lacks rows of the "
            "concept, so it cannot be rebuilt. Start again with `afresh`, or learn them on top "
            "with `as_new`."
        )
    if unlabelled := int(np.sum(index.rows["label"][known:] == 0)):
        notes.append(f"{unlabelled:,} new row(s) have no label, and are left out.")
    datasets = [offer.staged.dataset for offer in offers]
    if first and index.is_complete and (idle := varying.started_to_vary(reading, first, datasets)):
        reading = varying.read_again(reading, idle, index, reader.scratch)
    if was_used is None:
        ignored = [f"{c.name} ({c.reason})" for c in reading.columns if c.kind == "ignored"]
        notes[:0] = [f"Ignored: {listing(ignored)}."] * bool(ignored)
    if added := [name for name in _names(reading) if name not in _names(index.reading)]:
        notes.append(f"Now used, since they have started to vary: {listing(added)}.")
    if changed:
        notes.append(f"{changed:,} learned row(s) have changed.")
    if needs_rebuild := bool(changed) or was_used not in (None, _names(reading)):
        rows = "each key's latest row" if index.key else "all its rows"
        notes.append(f"The concept was rebuilt from {rows}.")
    has_new_key = key is not None and (key, True) != (history.key, history.key_is_given)
    return Changes(index, after, reading, offers, is_new, needs_rebuild, has_new_key, notes)


def _names(reading: Reading) -> list[str]:
    return [column.name for column in learned_columns(reading)]


def _without_attribute(reading: Reading, key: str) -> Reading:
    if _names(reading)[:-1] == [key]:
        raise InputError(f"There is no attribute to learn from besides the `key`, {key!r}.")
    as_key = {"kind": "ignored", "reason": "the key", "categories": (), "merged": {}}
    columns = (c.model_copy(update=as_key) if c.name == key else c for c in reading.columns)
    return reading.model_copy(update={"columns": tuple(columns)})
