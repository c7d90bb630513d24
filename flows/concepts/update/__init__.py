"""Continuing a named concept with the rows new to it, each classified before it is learned.

An update is one new version of the concept, so it is stored whole or not at all. If another process
stores a version first, the work is done again from that one.
"""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ibl_core import registry
from ibl_core.arrays import Flags, Ints
from ibl_core.errors import InputError
from ibl_core.learners.base import shuffled_order

from ....warehouse import datasets
from ....warehouse.concepts import file, store
from ....warehouse.concepts.description import History, Provenance, Source
from ....warehouse.concepts.history import learned_columns
from ....warehouse.concepts.saved import SavedConcept
from ....warehouse.reading.decisions import ROW_ID
from ....warehouse.reading.names import listing
from ....warehouse.results import views
from ....warehouse.workspace import Workspace
from ...experiments import trials
from ...experiments.spec import ConceptSpec
from ...ingest import source_paths
from ...progress import counter
from ..publishing import require_serving
from . import changes, inputs, labels, new_rows
from .origin import Origin
from .review import Tallies, review, tested_first

USUAL_LEARNER = "ib3"


@dataclass(frozen=True)
class Updated:
    """The concept's serving version, and the update that made it. None if no row was new."""

    version: store.Version
    update: store.Update | None
    retained: int
    rows_seen: int
    notes: list[str]


def update(
    spec: ConceptSpec,
    workspace: Workspace,
    run_id: str | None = None,
    origin: Origin | None = None,
    afresh: bool = False,
) -> Updated:
    """Continue the concept. A name that has none starts from `origin`, or else from nothing.

    In a run, the new version serves only if it passes its review.
    """
    store.require_name(spec.name)
    workspace.check_format()
    with workspace.staging() as scratch:
        given_inputs = inputs.of(spec, workspace, scratch)
        while True:
            with suppress(store.SupersededError), ExitStack() as stack:
                return _attempt(spec, workspace, given_inputs, stack, run_id, origin, afresh)


def _attempt(
    spec: ConceptSpec,
    workspace: Workspace,
    given_inputs: list[inputs.Input],
    stack: ExitStack,
    run_id: str | None,
    origin: Origin | None,
    afresh: bool,
) -> Updated:
    latest = store.find(workspace, spec.name)
    before = _starting_point(latest, origin)
    base = None if afresh or before is None else labels.as_text(before)
    learner = _learner(spec, before, afresh)
    if before and not base:
        earlier = before.provenance.history or History()
        key = spec.key or ((earlier.key or ["none"]) if earlier.key_is_given else None)
        spec = spec.model_copy(update={"target": spec.target or before.target, "key": key})
    scratch = stack.enter_context(workspace.staging())
    history = _history(workspace, base, origin)
    news = changes.find(
        inputs.Reader(workspace, spec, stack, scratch, base.reading if base else None),
        given_inputs,
        history,
    )
    index, notes, ids = news.index, news.notes, np.flatnonzero(news.is_new)
    if not (len(ids) or news.needs_rebuild):
        assert base is not None
        if not latest or news.has_new_key:
            saved = _with(replace(base, reading=news.reading), news.history)
            latest = _store(workspace, spec, saved, news, latest, None, Tallies.of(latest))
        return _outcome(latest, None, base, notes)

    was = base.retained_ids if base else np.empty(0, np.int64)
    known_classes = set(base.concept.classes) if base else set()
    continued = None if news.needs_rebuild else base
    if continued:
        learner = continued.learner
    else:
        learner, ids = _learner(spec, before, afresh=True), np.flatnonzero(index.is_learned)
    if not len(ids):
        raise InputError(f"No row of {spec.name} would have a label to learn from.")
    is_sorted = new_rows.come_class_by_class(index, ids)
    shuffled = (continued is None or is_sorted) and learner.shuffle and not spec.keep_order
    if continued and shuffled:
        notes.append("The new rows come class by class, so they were shuffled.")
    seed = continued.concept.seed if continued else learner.random_state
    columns = learned_columns(news.reading)
    order = shuffled_order(len(ids), seed) if shuffled else None
    batches = new_rows.batches(index, ids, columns, order, scratch)
    own = Tallies()
    batches = tested_first(learner, batches, len(ids), own)
    row_ids, tested, hits = _learn(learner, continued, batches, len(ids), news.is_new)
    if base and (classes := sorted(set(learner.classes_) - known_classes)):
        notes.append(f"New classes: {listing(classes)}.")

    saved = _with(SavedConcept(learner, columns[-1].name, row_ids, news.reading), news.history)
    assert saved.retained_ids is not None
    assert was is not None
    record = store.Update(
        run_id=run_id,
        rows_learned=int(news.is_new.sum()),
        accuracy=hits.total() / tested.total() if tested else None,
        balanced_accuracy=float(np.mean([hits[c] / n for c, n in tested.items()]))
        if tested
        else None,
        added_ids=np.setdiff1d(saved.retained_ids, was),
        dropped_ids=np.setdiff1d(was, saved.retained_ids),
        shuffled=shuffled,
        files=[name for offer in news.offers for name in offer.staged.dataset.sources],
        notes=notes,
    )
    judged, tallies = review(own, latest, continues=continued is not None)
    version = _store(
        workspace, spec, saved, news, latest, record, tallies, judged if run_id else None
    )
    return _outcome(version, record, saved, notes)


def _store(
    workspace: Workspace,
    spec: ConceptSpec,
    saved: SavedConcept,
    news: changes.Changes,
    latest: store.Version | None,
    record: store.Update | None,
    tallies: Tallies,
    judged: store.Review | None = None,
) -> store.Version:
    paths = source_paths(spec)
    for offer in news.offers:
        replace(offer.staged, paths=paths).commit()
    after = latest.number if latest else 0
    version = store.add(
        workspace, spec.name, saved, after=after, update=record, review=judged, tallies=tallies.rows
    )
    if judged:
        require_serving(workspace, version)
    with suppress(OSError):  # The version is stored, and the next update can do without a cache.
        news.index.cache(store.index_file(workspace, spec.name), news.history, news.reading)
    return version


def _learn(
    learner: Any, base: SavedConcept | None, batches: Iterable[pa.Table], count: int, is_new: Flags
) -> tuple[Ints, Counter[str], Counter[str]]:
    """The stored rows' IDs afterwards and, by class, the new rows classified and the hits."""
    ids = np.empty(0, np.int64) if base is None or base.row_ids is None else base.row_ids
    tested: Counter[str] = Counter()
    hits: Counter[str] = Counter()
    advance = counter("new rows" if base else "rows", count)
    for batch in batches:
        seen = learner.concept_.rows_seen if len(ids) else 0
        stored = learner.concept_.stored.positions if len(ids) else ids
        *attributes, target, _ = batch.column_names
        classes = batch[target].combine_chunks()
        predicted = learner.predict_then_fit(batch.select(attributes), classes)
        # The stored rows keep their order: those that remain, and then the batch's.
        now = learner.concept_.stored.positions
        added = batch[ROW_ID].to_numpy()[now[now >= seen] - seen]
        ids = np.concatenate([ids[np.isin(stored, now)], added])
        truth, is_scored = classes.to_numpy(zero_copy_only=False), is_new[batch[ROW_ID].to_numpy()]
        is_scored[0] &= seen > 0
        tested.update(truth[is_scored])
        hits.update(truth[is_scored & (predicted == truth)])
        advance(len(batch))
    return ids, tested, hits


def _starting_point(latest: store.Version | None, origin: Origin | None) -> SavedConcept | None:
    if latest is None:
        return origin.saved if origin else None
    saved = file.read(latest.parquet)
    history = saved.provenance.history
    if origin and not (history and history.origin == origin.key):
        raise InputError(f"There is another concept called {latest.name!r}. Give a new `name`.")
    return saved


def _learner(spec: ConceptSpec, before: SavedConcept | None, afresh: bool) -> Any:
    """The unfitted learner that is asked for. It must be the concept's own, if that goes on."""
    name = spec.learner or (before.learner_name if before else USUAL_LEARNER)
    is_same = before is not None and before.learner_name == name
    params = before.params if before and is_same else {}
    if afresh:
        params = {key: value for key, value in params.items() if key != "nominal"}
    learner = registry.build(name, params | spec.params)
    if name not in (able := registry.able_to("continue")):
        raise InputError(f"{name} cannot go on learning from new rows. These can: {listing(able)}.")
    if before and not afresh and not (is_same and params == params | spec.params):
        raise InputError(
            f"{spec.name} is of {before.learner_name} with {json.dumps(before.params)}. "
            "To change that, give another name, or start again with `afresh`."
        )
    return learner


def _history(workspace: Workspace, base: SavedConcept | None, origin: Origin | None) -> History:
    """What the concept has learned from. Before its first update, that follows from its origin."""
    if base is None:
        return History()
    about = base.provenance
    history = about.history or History(next_id=base.concept.rows_seen)
    if about.history is None and about.dataset and about.dataset_version:
        if dataset := datasets.stored(workspace, about.dataset_version):
            ids = np.arange(dataset.rows)
            held_out = ids[:0]
            if about.trial_id:
                fitted = trials.fit(
                    workspace, trials.Trial.of(views.trial(workspace, about.trial_id))
                )
                held_out = np.setdiff1d(dataset.labelled()[ROW_ID], fitted.train.row_ids)
            sources = [Source.of(dataset.name, dataset.version, [(0, 0, len(ids))])]
            history = History(sources=sources, next_id=len(ids), held_out=held_out.tolist())
        else:
            assert base.row_ids is not None
            rows = max(history.next_id, int(base.row_ids.max()) + 1)
            absent = Source(
                dataset=about.dataset, dataset_version=about.dataset_version, spans=[(0, rows)]
            )
            history = History(sources=[absent], next_id=rows)
    return history.model_copy(update={"origin": origin.key}) if origin else history


def _with(saved: SavedConcept, history: History) -> SavedConcept:
    """A concept names a data set only if all of its IDs are row IDs of that one."""
    saved = labels.typed(saved)
    for source in history.sources:
        if source.placed() == [(0, 0, history.next_id)]:
            about = Provenance(
                dataset=source.dataset, dataset_version=source.dataset_version, history=history
            )
            return replace(saved, provenance=about)
    return replace(saved, provenance=Provenance(history=history))


def _outcome(
    version: store.Version, record: store.Update | None, saved: SavedConcept, notes: list[str]
) -> Updated:
    concept = saved.concept
    return Updated(version, record, int(concept.retained.sum()), concept.rows_seen, notes)
