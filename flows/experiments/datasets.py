"""From an experiment's data set tables to stored data sets that trials can run on."""

from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ibl_core.errors import InputError
from ibl_core.evaluation.generators import TARGET
from ibl_core.evaluation.splits import GivenTest, Protocol, RandomSplits, StratifiedFolds
from ibl_core.registry import LEARNERS

from ...warehouse import datasets
from ...warehouse.concepts import store
from ...warehouse.datasets import Dataset
from ...warehouse.datasets.ingest import Sources, Staged, stage
from ...warehouse.datasets.labelled_rows import LabelledRows
from ...warehouse.reading.decisions import ROW_ID
from ...warehouse.reading.options import ReadOptions
from ...warehouse.workspace import Workspace
from .downloads import fetch
from .spec import DatasetSpec, Experiment, ProtocolSpec, validated
from .studies import Study, study_of
from .targets import suited, why_not

# A test file may hold a rare class that training lacks. More than this is a spelling.
_MOST_UNKNOWN_LABELS = 0.05
_QUICK_TO_READ_BYTES = 10_000_000
_CLASS_COLUMN = ReadOptions(target=TARGET, nominal=(TARGET,))


@dataclass(frozen=True)
class PreparedDataset:
    """A data set that has been read and checked, how it will be split, and who can learn it."""

    spec: DatasetSpec
    dataset: Dataset
    test: Dataset | None
    protocol: Protocol
    learners: list[str]
    study: Study


def ingest(
    spec: DatasetSpec, experiment: Experiment, workspace: Workspace, taken: Mapping[str, str]
) -> PreparedDataset:
    """Store one of an experiment's data sets, if it is sound.

    `taken` has the version of each name that the experiment has used already.
    """
    with ExitStack() as stack:
        train, test, prepared = _stage_checked(stack, spec, experiment, workspace)
        name, version = train.dataset.name, train.dataset.version
        if taken.get(name, version) != version:
            raise InputError(f"Two data sets are called {name!r}. Give each its own name.")
        return replace(prepared, dataset=train.commit(), test=test.commit() if test else None)


def meant_by(workspace: Workspace, data: str) -> dict[str, Any]:
    """A command's DATA as keys of a data set's table. A file comes before a name."""
    if not Path(data).is_file() and datasets.latest(workspace, data):
        return {"ingested": data}
    return {"path": data, "remember": True}


def stage_to_learn(stack: ExitStack, spec: DatasetSpec, workspace: Workspace) -> Staged:
    """Read a data set that has classes and attributes, without holding its rows."""
    staged = _stage(stack, spec, workspace)
    _require_learnable(staged.dataset)
    if staged.dataset.task == "regression":
        raise InputError(why_not(["an incremental learner"], staged.dataset))
    return staged


def ingest_one(workspace: Workspace, data: str, options: ReadOptions, learner: str) -> Dataset:
    """Store what a command was given to learn from: a file, or a data set's or concept's name."""
    spec = validated(
        DatasetSpec, meant_by(workspace, data) | options.model_dump(exclude_defaults=True)
    )
    return ingest_for(workspace, spec, learner)


def ingest_for(workspace: Workspace, spec: DatasetSpec, learner: str) -> Dataset:
    """Store a data set, if this learner can learn from it."""
    with ExitStack() as stack:
        staged = _stage(stack, spec, workspace)
        suited([learner], _trainable(staged.dataset))
        return staged.commit()


def check_if_small(spec: DatasetSpec, experiment: Experiment, workspace: Workspace) -> None:
    """Raise now what `ingest` would raise about files that are quick to read twice."""
    paths = [*(spec.path or ()), *(spec.test_file or ())]
    if (spec.path or spec.ingested) and all(map(_quick_to_read, paths)):
        with ExitStack() as stack:
            _stage_checked(stack, spec, experiment, workspace)


def _quick_to_read(path: Path) -> bool:
    if path.exists():
        return path.is_file() and path.stat().st_size <= _QUICK_TO_READ_BYTES
    return not set("*?[") & set(path.name)


def _stage_checked(
    stack: ExitStack, spec: DatasetSpec, experiment: Experiment, workspace: Workspace
) -> tuple[Staged, Staged | None, PreparedDataset]:
    train, test = _stage(stack, spec, workspace), None
    labelled = _trainable(train.dataset)
    learners = suited([learner.name for learner in experiment.learners or ()], labelled)
    protocol: Protocol = GivenTest()
    if spec.test_file:
        name = f"{train.dataset.name}_test"
        test = stack.enter_context(stage(workspace, spec.test_file, name, like=train.dataset))
        _require_same_labels(labelled, test.dataset, learners)
    else:
        protocol = _protocol(spec.protocol or experiment.protocol, len(labelled))
    try:
        # The first fold is the largest, so no split trains on fewer rows than this one.
        split = protocol.split(labelled.strata, seed=0, repetition=0)
        rows = protocol.rows_used(len(labelled)) + (test.dataset.rows if test else 0)
        study = study_of(spec.sweep or experiment.sweep, len(split.train), rows)
    except InputError as error:
        raise InputError(f"{train.dataset.name}: {error}") from error
    tested = test.dataset if test else None
    return train, test, PreparedDataset(spec, train.dataset, tested, protocol, learners, study)


def _stage(stack: ExitStack, spec: DatasetSpec, workspace: Workspace) -> Staged:
    source: Sources
    name, options = spec.name, spec.options
    if concept := _named_concept(spec, workspace):
        source, name = concept.parquet, name or str(concept)
    elif spec.ingested is not None:
        stored = datasets.find(workspace, spec.ingested)
        if options in (ReadOptions(), ReadOptions(target=stored.target)):
            return Staged(workspace, stored, reused=True)
        source, name = _stored_rows(stored), name or stored.name
        options = options.over(_stored_roles(stored))
    elif spec.generate:
        source, name = spec.generate.table(), name or spec.generate.domain
        options = options.over(_CLASS_COLUMN)
    elif spec.sklearn:
        source, name = _sklearn_table(spec.sklearn), name or spec.sklearn
        options = options.over(_CLASS_COLUMN)
    elif spec.download:
        source = fetch(spec.download.url, spec.download.content_hash)
    else:
        source = spec.path or ()
    return stack.enter_context(stage(workspace, source, name, options, remember=spec.remember))


def _named_concept(spec: DatasetSpec, workspace: Workspace) -> store.Version | None:
    """The concept that is meant by a name which no data set, and no file in this folder, has."""
    if spec.ingested is not None and not datasets.latest(workspace, spec.ingested):
        return store.find(workspace, spec.ingested)
    match spec.path:
        case [path] if path.parent == Path.cwd() and not path.is_file():
            return store.find(workspace, path.name)
    return None


def _stored_rows(stored: Dataset) -> pa.Table:
    with pq.ParquetFile(stored.parquet) as file:
        return file.read().drop_columns(ROW_ID)


def _stored_roles(stored: Dataset) -> ReadOptions:
    """What the user has said of a data set's columns, without what concerned its file's form."""
    roles = stored.reading.options.model_dump(include={"numeric", "nominal", "ignore", "verbatim"})
    return ReadOptions(target=stored.target, **roles)


def _sklearn_table(name: str) -> pa.Table:
    import sklearn.datasets

    bunch = getattr(sklearn.datasets, f"load_{name}")()
    columns = dict(zip(map(str, bunch.feature_names), bunch.data.T, strict=True))
    return pa.table({**columns, TARGET: bunch.target_names[bunch.target].astype(str)})


def _require_learnable(dataset: Dataset) -> None:
    target = dataset.require_target()
    if dataset.rows == dataset.unlabelled:
        raise InputError(f"{dataset.name} has no row with a label in {target!r} to learn from.")
    if not dataset.used:
        raise InputError(f"{dataset.name} has no attribute to learn from besides {target!r}.")


def _trainable(dataset: Dataset) -> LabelledRows:
    _require_learnable(dataset)
    target, labelled = dataset.target, LabelledRows.of(dataset)
    if len(labelled.classes) < 2:
        kind = "value" if dataset.task == "regression" else "class"
        raise InputError(
            f"{dataset.name} has only one {kind}: {target!r} is {labelled.classes[0].as_py()!r} in "
            "every labelled row. Learning needs at least two."
        )
    return labelled


def _require_same_labels(train: LabelledRows, test: Dataset, learners: list[str]) -> None:
    file = ", ".join(test.sources)
    if test.target is None or test.rows == test.unlabelled:
        raise InputError(f"The test file {file} has no labels to score against.")
    tested, tasks = LabelledRows.of(test), {LEARNERS[name].task for name in learners}
    if "regression" in tasks and not tested.has_numbers:
        raise InputError(f"The target in the test file {file} is not all numbers.")
    if "classification" not in tasks:
        return
    known = train.classes.to_pylist()
    unknown = Counter(tested.labels.to_pylist())
    rows = unknown.total()
    for label in known:
        del unknown[label]
    if unknown.total() > _MOST_UNKNOWN_LABELS * rows:
        raise InputError(
            f"{unknown.total():,} of the {rows:,} labels in the test file {file} are not classes "
            f"of {train.dataset}: it has {_some(list(unknown))}, where training has "
            f"{_some(known)}. Correct the file, or map one to the other with `labels`."
        )


def _some(labels: list[str]) -> str:
    return ", ".join(map(repr, labels[:4])) + ", …" * (len(labels) > 4)


def _protocol(spec: ProtocolSpec, rows: int) -> Protocol:
    if spec.folds:
        return StratifiedFolds(spec.folds)
    return RandomSplits.sized(rows, spec.train, spec.test)
