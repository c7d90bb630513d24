"""From an experiment's data set tables to stored data sets that trials can run on."""

from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from flows.downloads import fetch
from flows.experiment import DatasetSpec, Experiment, ProtocolSpec, validated
from ibl_core.errors import InputError
from ibl_core.evaluation.generators import TARGET
from ibl_core.evaluation.splits import GivenTest, Protocol, RandomSplits, StratifiedFolds
from warehouse import datasets
from warehouse.concepts import store
from warehouse.datasets import Dataset
from warehouse.examples import Examples
from warehouse.ingest import Sources, Staged, stage
from warehouse.reading.decisions import ROW_ID
from warehouse.reading.options import ReadOptions
from warehouse.workspace import Workspace

# A test file may hold a rare class that training lacks. More than this is a spelling.
_MOST_UNKNOWN_LABELS = 0.05
_QUICK_TO_READ_BYTES = 10_000_000
_CLASS_COLUMN = ReadOptions(target=TARGET, nominal=(TARGET,))


@dataclass(frozen=True)
class Ready:
    """A data set that has been read and checked, and how it will be split."""

    spec: DatasetSpec
    dataset: Dataset
    test: Dataset | None
    protocol: Protocol


def ingest(
    spec: DatasetSpec, experiment: Experiment, workspace: Workspace, taken: Mapping[str, str]
) -> Ready:
    """Store one of an experiment's data sets, if it is sound.

    `taken` has the version of each name that the experiment has used already.
    """
    with ExitStack() as stack:
        train, test, protocol = _stage_checked(stack, spec, experiment, workspace)
        name, version = train.dataset.name, train.dataset.version
        if taken.get(name, version) != version:
            raise InputError(f"Two data sets are called {name!r}. Give each its own name.")
        return Ready(spec, train.commit(), test.commit() if test else None, protocol)


def meant_by(workspace: Workspace, data: str) -> dict[str, Any]:
    """A command's DATA as keys of a data set's table. A file comes before a name."""
    if not Path(data).is_file() and datasets.latest(workspace, data):
        return {"ingested": data}
    return {"path": data, "remember": True}


def stage_to_learn(stack: ExitStack, spec: DatasetSpec, workspace: Workspace) -> Staged:
    """Read a data set that has classes and attributes, without holding its rows."""
    staged = _stage(stack, spec, workspace)
    _require_learnable(staged.dataset)
    return staged


def ingest_one(workspace: Workspace, data: str, options: ReadOptions) -> Dataset:
    """Store what a command was given to learn from: a file, or a data set's or concept's name."""
    spec = validated(
        DatasetSpec, meant_by(workspace, data) | options.model_dump(exclude_defaults=True)
    )
    with ExitStack() as stack:
        staged = _stage(stack, spec, workspace)
        _trainable(staged.dataset)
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
) -> tuple[Staged, Staged | None, Protocol]:
    train = _stage(stack, spec, workspace)
    examples = _trainable(train.dataset)
    if spec.test_file:
        name = f"{train.dataset.name}_test"
        test = stack.enter_context(stage(workspace, spec.test_file, name, like=train.dataset))
        _require_same_labels(examples, test.dataset)
        return train, test, GivenTest()
    protocol = _protocol(spec.protocol or experiment.protocol, len(examples))
    try:
        protocol.split(examples.codes, seed=0, repetition=0)
    except InputError as error:
        raise InputError(f"{train.dataset.name}: {error}") from error
    return train, None, protocol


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
    if dataset.task == "regression":
        raise InputError(
            f"The target {target!r} of {dataset.name} holds measurements, and these learners "
            "predict classes. If its values are classes, name it with --nominal, or under "
            "`nominal` in the experiment file."
        )
    if not dataset.used:
        raise InputError(f"{dataset.name} has no attribute to learn from besides {target!r}.")


def _trainable(dataset: Dataset) -> Examples:
    _require_learnable(dataset)
    target, examples = dataset.target, Examples.of(dataset)
    if len(examples.classes) < 2:
        raise InputError(
            f"{dataset.name} has only one class: {target!r} is {examples.classes[0].as_py()!r} in "
            "every labelled row. Learning needs at least two."
        )
    return examples


def _require_same_labels(train: Examples, test: Dataset) -> None:
    file = ", ".join(test.sources)
    if test.target is None or test.rows == test.unlabelled:
        raise InputError(f"The test file {file} has no labels to score against.")
    known = train.classes.to_pylist()
    unknown = Counter(Examples.of(test).labels.to_pylist())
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
