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
from ibl_core.arrays import Ints
from ibl_core.data.labels import Classes
from ibl_core.errors import InputError

from ....warehouse import datasets
from ....warehouse.concepts import file, store
from ....warehouse.concepts.as_text import for_files
from ....warehouse.concepts.description import History, Provenance, Source
from ....warehouse.concepts.history import Memory, Recognised, source_of
from ....warehouse.concepts.saved import SavedConcept
from ....warehouse.datasets.ingest import Staged
from ....warehouse.reading.decisions import ROW_ID
from ....warehouse.reading.names import listing
from ....warehouse.results import views
from ....warehouse.workspace import Workspace
from ...experiments import trials
from ...experiments.spec import ConceptSpec
from ...ingest import source_paths
from ...progress import counter
from . import inputs, varying
from .new_rows import NewRows
from .origin import Origin

USUAL_LEARNER = "ib3"


@dataclass(frozen=True)
class Updated:
    """The concept's latest version, and the update that made it. None if no row was new."""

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
    """Continue the concept. A name that has none starts from `origin`, or else from nothing."""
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
    base = None if afresh or before is None else _continuable(before)
    learner = _learner(spec, before, afresh)
    if base:
        learner = base.learner
    elif before:
        spec = spec.model_copy(update={"target": spec.target or before.target})
    history = _history(workspace, base, origin)
    scratch = stack.enter_context(workspace.staging())
    reading = inputs.recalled(workspace, base.reading, history) if base and base.reading else None
    reader = inputs.Reader(workspace, spec, stack, scratch, reading)
    staged, parts, memory = _recognise(reader, given_inputs, history)
    assert reader.reading is not None
    history, retained_before = memory.history, base.retained_ids if base else None
    if parts and (everything := memory.everything()):
        offered, every = ([part.dataset for part in some] for some in (parts, everything))
        if idle := varying.started_to_vary(reader.reading, every[0], offered):
            reader.reading = varying.read_again(reader.reading, idle, every, scratch)
            if used := [c.name for c in idle if reader.reading.column(c.name).kind != "ignored"]:
                reader.notes[:] = [n for n in reader.notes if not n.startswith("Ignored: ")]
                reader.notes.append(
                    f"Now used, since they have started to vary: {listing(used)}."
                    + " The concept was rebuilt from all its rows." * bool(base)
                )
                base, parts, learner = None, everything, _learner(spec, before, afresh=True)
    notes, used_columns = reader.notes, inputs.learned_columns(reader.reading)

    new = NewRows(parts, used_columns)
    columns = [column.name for column in used_columns]
    count, is_sorted = new.survey()
    if unlabelled := sum(int(part.is_new.sum()) for part in parts) - count:
        notes.append(f"{unlabelled:,} new row(s) have no label, and are left out.")
    if not count:
        assert base is not None
        latest = latest or store.add(workspace, spec.name, _with(base, history), after=0)
        return _outcome(latest, None, base, notes)
    shuffled = (base is None or is_sorted) and learner.shuffle and not spec.keep_order
    if base and is_sorted and shuffled:
        notes.append("The new rows come class by class, so they were shuffled.")
    seed = base.concept.seed if base else learner.random_state
    batches = new.shuffled(count, seed, scratch) if shuffled else new.in_order()
    classes_before = set(base.concept.classes) if base else None
    row_ids, tested, hits = _learn(learner, base.row_ids if base else None, batches, count, columns)
    if classes_before and (classes := sorted(set(learner.classes_) - classes_before)):
        notes.append(f"New classes: {listing(classes)}.")

    saved = _with(SavedConcept(learner, columns[-1], row_ids, reader.reading), history)
    was = np.empty(0, np.int64) if retained_before is None else retained_before
    assert saved.retained_ids is not None
    record = store.Update(
        run_id=run_id,
        rows_learned=count,
        accuracy=hits.total() / tested.total() if tested else None,
        balanced_accuracy=float(np.mean([hits[c] / n for c, n in tested.items()]))
        if tested
        else None,
        added_ids=np.setdiff1d(saved.retained_ids, was),
        dropped_ids=np.setdiff1d(was, saved.retained_ids),
        shuffled=shuffled,
        files=[name for part in parts for name in part.dataset.sources],
        notes=notes,
    )
    for dataset in staged:
        replace(dataset, paths=source_paths(spec)).commit()
    version = store.add(
        workspace, spec.name, saved, after=latest.number if latest else 0, update=record
    )
    return _outcome(version, record, saved, notes)


def _recognise(
    reader: inputs.Reader, given_inputs: list[inputs.Input], history: History
) -> tuple[list[Staged], list[Recognised], Memory]:
    """The data sets that have new rows, which rows those are, and the history after them."""
    kept, parts = [], []
    first = None if reader.reading else reader.first(given_inputs[0])
    assert reader.reading is not None
    memory = Memory(reader.workspace, history, inputs.learned_columns(reader.reading))
    for given in given_inputs:
        staged = first if first and given is given_inputs[0] else reader.later(given, memory)
        if staged is None:
            continue
        part = memory.show(staged.dataset, reader.spec.as_new)
        reader.notes += part.notes
        if staged is not first and part.is_new.any():
            inputs.require_values_fit(part.dataset, part.outgrown, int(part.is_new.sum()))
        if part.is_new.any() or not staged.reused:
            reader.notes += inputs.reading_notes(part.dataset, is_first=staged is first)
        if part.is_new.any():
            kept.append(staged)
            parts.append(part)
    return kept, parts, memory


def _learn(
    learner: Any, row_ids: Ints | None, batches: Iterable[pa.Table], count: int, columns: list[str]
) -> tuple[Ints, Counter[str], Counter[str]]:
    """The stored rows' IDs afterwards and, by class, the rows classified and those got right."""
    *attributes, target = columns
    ids = np.empty(0, np.int64) if row_ids is None else row_ids
    tested: Counter[str] = Counter()
    hits: Counter[str] = Counter()
    advance = counter("new rows", count)
    for batch in batches:
        seen = learner.concept_.rows_seen if len(ids) else 0
        stored = learner.concept_.stored.positions if len(ids) else ids
        labels = batch[target].combine_chunks()
        predicted = learner.predict_then_fit(batch.select(attributes), labels)
        # The stored rows keep their order: those that remain, and then the batch's.
        now = learner.concept_.stored.positions
        added = batch[ROW_ID].to_numpy()[now[now >= seen] - seen]
        ids = np.concatenate([ids[np.isin(stored, now)], added])
        truth = labels.to_numpy(zero_copy_only=False)
        tested.update(truth[0 if seen else 1 :])
        hits.update(truth[predicted == truth])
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


def _continuable(saved: SavedConcept) -> SavedConcept:
    """The concept with a learner of its own, and with labels as text, as the reader gives them."""
    saved = for_files(saved)
    return _relabelled(saved, saved.concept.classes.astype(object))


def _with_typed_labels(saved: SavedConcept) -> SavedConcept:
    assert saved.reading is not None
    texts = pa.array(saved.concept.classes, pa.string())
    typed = saved.reading.column(saved.target).as_classes(texts)
    return _relabelled(saved, typed.to_numpy(zero_copy_only=False))


def _relabelled(saved: SavedConcept, classes: Classes) -> SavedConcept:
    """With other names for the same classes, which may sort differently."""
    concept, order = saved.concept, np.argsort(classes)
    concept = replace(
        concept,
        classes=classes[order],
        class_counts=concept.class_counts[order],
        stored=replace(concept.stored, labels=np.argsort(order)[concept.stored.labels]),
    )
    return replace(saved, learner=type(saved.learner).from_concept(concept, **saved.params))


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
            sources = [source_of(dataset, ids)]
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
    saved = _with_typed_labels(saved)
    for source in history.sources:
        if source.spans == [(0, history.next_id)]:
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
