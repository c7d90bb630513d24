"""Condensing a data set: choose the rows, evaluate them on held-out rows, and save the concept."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from ibl_core import registry
from ibl_core.errors import InputError

from ....warehouse.concepts import store
from ....warehouse.concepts.saved import SavedConcept
from ....warehouse.datasets import Dataset, exported_rows
from ....warehouse.datasets.labelled_rows import LabelledRows
from ....warehouse.reading.decisions import ROW_ID
from ....warehouse.results import recording
from ....warehouse.workspace import Workspace
from ...experiments import subsets
from ...experiments.batches import Batch, Collect, ShareOut, compute
from ...experiments.datasets import ingest_for
from ...experiments.grouping import grouped
from ...experiments.spec import CondenseSpec
from ...experiments.trials import load_labelled
from ...outputs import require_writable
from ...progress import counter
from ..publishing import require_serving
from . import models
from .evaluation import Evaluation, evaluate
from .review import review, with_enough_splits
from .size import choose
from .warm_start import last_selection

_USUAL = ["condenser", "condenser-regressor"]


@dataclass(frozen=True)
class Condensed:
    """The saved concept, its rows with all their columns, and what it costs."""

    spec: CondenseSpec
    dataset: Dataset
    saved: SavedConcept
    version: store.Version
    rows: pa.Table
    evaluation: Evaluation


def condense(
    spec: CondenseSpec,
    workspace: Workspace,
    seed: int,
    share_out: ShareOut,
    run: recording.Run | None = None,
    folder: Path | None = None,
    estimator: object = None,
) -> Condensed:
    """Record the held-out trials, fit on all labelled rows, and store the concept.

    Unchanged data give no new trial and no new version. `folder` has the module of a model that is
    named as MODULE:NAME, and `estimator` is a model that has no name.
    """
    _require_possible(spec)
    in_experiment = run is not None
    if spec.out:
        require_writable(spec.out, workspace, [*spec.references, *filter(None, [spec.name])])
    learners = [spec.learner] if spec.learner else _USUAL
    if estimator is not None or spec.model is not None:
        model = models.named(spec.model if estimator is None else estimator, folder)
        spec, learners = spec.model_copy(update={"model": model}), list(subsets.CORESETS)

    def check(labelled: LabelledRows) -> None:
        nonlocal share_out
        if spec.model and (models.require_usable(spec.model, labelled) or estimator is not None):
            share_out = _in_this_process

    dataset, name = ingest_for(workspace, spec, learners, check)
    if spec.out:  # A file may prove to be a data set of another name.
        require_writable(spec.out, workspace, [dataset.name])
    grouping = grouped(load_labelled(workspace, dataset.version), spec)
    labelled, dataset = grouping.rows, grouping.rows.source
    spec = with_enough_splits(spec, grouping) if in_experiment else spec
    about = f"condense {dataset.name}", spec.model_dump_json(exclude_defaults=True)
    with nullcontext(run) if run else recording.record_run(workspace, *about) as run:
        evaluation = evaluate(run, grouping, name, spec, seed, share_out)
        fitted = counter("selection from all rows", 1)
        learner = registry.build(name, choose(name, spec, seed, len(labelled), labelled), seed)
        called = spec.name or f"{dataset.name}-condensed"
        start = last_selection(workspace, called, name, labelled) if in_experiment else {}
        learner.fit(labelled.attributes, labelled.y, **start)
        fitted(1)
        line = evaluation.lines["condensed"]
        scores = {measure: score.mean for measure, score in line.scores.items()}
        intervals = {measure: [score.low, score.high] for measure, score in line.scores.items()}
        saved = SavedConcept.trained_on(
            dataset,
            learner,
            labelled.row_ids,
            **scores,
            intervals=intervals,
            measured_by=line.trial_ids,
        )
        judged = review(evaluation, store.find(workspace, called)) if in_experiment else None
        version = store.add(workspace, called, saved, review=judged)
    if judged:
        require_serving(workspace, version)
    rows = _kept_rows(spec, dataset, saved)
    if spec.out:
        exported_rows.write(dataset, rows, spec.out, spec.path or (), saved.row_weights)
    rows = exported_rows.with_weights(rows, saved.row_weights)
    return Condensed(spec, dataset, saved, version, rows, evaluation)


def _in_this_process(batches: list[Batch], collect: Collect) -> None:
    """For a model that no other process could import."""
    for batch in batches:
        collect(compute(batch))


def _kept_rows(spec: CondenseSpec, dataset: Dataset, saved: SavedConcept) -> pa.Table:
    """A table in memory gets its own cells back."""
    ids = saved.retained_ids
    assert ids is not None
    if spec.table is None:
        return exported_rows.read(dataset, ids)
    own = spec.table.take(ids).rename_columns(dataset.reading.names)
    return own.add_column(0, ROW_ID, pa.array(ids))


def _require_possible(spec: CondenseSpec) -> None:
    if spec.learner and spec.learner not in (selectors := registry.able_to("select")):
        raise InputError(
            f"{spec.learner!r} is not a learner that picks a subset of the rows. "
            f"Choose from {', '.join(selectors)}."
        )
    has_budget = spec.keep is not None or spec.max_loss is not None
    if has_budget and spec.learner and spec.learner not in registry.able_to("budget"):
        raise InputError(
            f"{spec.learner} sets its own size, so `keep` and `max_loss` do not apply to it."
        )
    if spec.name is not None:
        store.require_name(spec.name)
