"""From an experiment's data set tables to stored data sets that trials can run on."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from ibl_core.errors import InputError
from ibl_core.evaluation.generators import TARGET
from ibl_core.evaluation.splits import (
    GivenTest,
    Protocol,
    RandomSplits,
    Split,
    SplitKeys,
    StratifiedFolds,
)

from ...warehouse.datasets import Dataset
from ...warehouse.datasets.ingest import Staged
from ...warehouse.datasets.labelled_rows import LabelledRows
from ...warehouse.reading.options import ReadOptions
from ...warehouse.workspace import Workspace
from .. import ingest
from ..references import DataSpec
from .downloads import fetch
from .grouping import Grouped, grouped, pointer_to_time, shared_with_test
from .spec import Costs, DatasetSpec, Experiment, LearnerSpec, ProtocolSpec, Published
from .studies import Study, study_of
from .targets import suited, task_for

# A test file may hold a rare class that training lacks. More than this is a spelling.
_MOST_UNKNOWN_LABELS = 0.05
_QUICK_TO_READ_BYTES = 10_000_000
_CLASS_COLUMN = ReadOptions(target=TARGET, nominal=(TARGET,))


@dataclass(frozen=True)
class PreparedDataset:
    """A data set that has been read and checked, how it will be split, and who can learn it."""

    dataset: Dataset
    test: Dataset | None
    protocol: Protocol
    learners: list[str]
    study: Study
    published: Mapping[str, Published]
    notes: tuple[str, ...] = ()
    """What the user is to know of the splits."""
    costs: Costs = field(default_factory=dict)

    @cached_property
    def protocol_json(self) -> str:
        return self.protocol.to_json()


def prepare(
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
        group = prepared.protocol.keys.group
        dataset = train.commit().without_groups(group)
        tested = test.commit().without_groups(group) if test else None
        return replace(prepared, dataset=dataset, test=tested)


def ingest_for(
    workspace: Workspace,
    spec: DataSpec,
    learners: Collection[str],
    check: Callable[[LabelledRows], object] = lambda _: None,
) -> tuple[Dataset, str]:
    """Store a data set, if one of these learners can learn from it. Gives the first that can."""
    with ExitStack() as stack:
        staged = ingest.stage(stack, workspace, spec)
        labelled = _trainable(staged.dataset)
        able = suited([LearnerSpec(name=name) for name in learners], labelled)
        check(labelled)
        return staged.commit(), able[0]


def check_if_small(spec: DatasetSpec, experiment: Experiment, workspace: Workspace) -> None:
    """Raise now what `prepare` would raise about files that are quick to read twice."""
    paths = [*(spec.path or ()), *((spec.test and spec.test.path) or ())]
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
    learners = suited(experiment.learners or (), labelled)
    splits = (spec.protocol or ProtocolSpec()).over(experiment.protocol)
    if spec.generate and splits.group is None:  # Its rows are drawn independently.
        splits = splits.model_copy(update={"group": False})
    grouping = grouped(labelled, splits)
    protocol: Protocol = GivenTest(keys=grouping.keys)
    if spec.test:
        name = f"{train.dataset.name}_test"
        test = ingest.stage(stack, workspace, spec.test, name, train.dataset.reading)
        asked = [one for one in experiment.learners or () if one.name in learners]
        tasks = {task_for(one, train.dataset) for one in asked}
        test_rows = _with_same_labels(labelled, test.dataset, tasks or {train.dataset.task})
        notes = tuple(shared_with_test(grouping, test_rows))
    else:
        protocol = _protocol(splits, grouping, experiment.trials)
        notes = (*grouping.notes, *(() if splits.time else pointer_to_time(train.dataset)))
    sweeps = spec.sweep or experiment.sweep
    # Of independent rows the first fold is the largest, so no split trains on fewer than it does.
    varies = grouping.keys != SplitKeys() and any(sweep.train_size for sweep in sweeps)
    count = protocol.trials(experiment.trials) if varies or splits.time else 1
    try:
        drawn = checked_splits(grouping.rows, protocol, experiment.seed, count)
        usual = fewest = min(len(split.train) for split in drawn)
        if varies and not splits.time:
            usual = len(protocol.split(labelled.strata, seed=0, repetition=0).train)
        rows = protocol.rows_used(len(labelled)) + (test.dataset.rows if test else 0)
        study = study_of(sweeps, usual, rows, fewest)
        costs = _costs(spec, experiment, labelled)
    except InputError as error:
        raise InputError(f"{train.dataset.name}: {error}") from error
    tested = test.dataset if test else None
    return (
        train,
        test,
        PreparedDataset(
            train.dataset, tested, protocol, learners, study, spec.published, notes, costs
        ),
    )


def checked_splits(
    rows: LabelledRows, protocol: Protocol, seed: int, count: int
) -> Iterator[Split]:
    """The first splits of rows that are under the protocol's keys. Each has something to test."""
    for repetition in range(count):
        split = rows.split(protocol, seed, repetition)
        if split.test is not None and not len(split.test):
            raise InputError(
                f"Period {repetition + 1} has no {protocol.keys.group[0]} that is new. Give `time` "
                "alone, to test on later rows, or `group` alone, to test on unseen groups."
            )
        yield split


def _stage(stack: ExitStack, spec: DatasetSpec, workspace: Workspace) -> Staged:
    if spec.download:
        path = fetch(spec.download.url, spec.download.content_hash)
        spec = spec.model_copy(update={"path": [path]})
    elif spec.generate or spec.sklearn:
        table = spec.generate.table() if spec.generate else _sklearn_table(spec.sklearn or "")
        made = {"table": table, "name": spec.label}
        spec = spec.model_copy(update=dict(spec.options.over(_CLASS_COLUMN)) | made)
    return ingest.stage(stack, workspace, spec, spec.name)


def _sklearn_table(name: str) -> pa.Table:
    import sklearn.datasets

    bunch = getattr(sklearn.datasets, f"load_{name}")()
    columns = dict(zip(map(str, bunch.feature_names), bunch.data.T, strict=True))
    return pa.table({**columns, TARGET: bunch.target_names[bunch.target].astype(str)})


def require_learnable(dataset: Dataset) -> None:
    """It has a target, labels and an attribute."""
    target = dataset.require_target()
    if dataset.rows == dataset.unlabelled:
        raise InputError(f"{dataset.name} has no row with a label in {target!r} to learn from.")
    if not dataset.used:
        raise InputError(f"{dataset.name} has no attribute to learn from besides {target!r}.")


def _trainable(dataset: Dataset) -> LabelledRows:
    require_learnable(dataset)
    target, labelled = dataset.target, LabelledRows.of(dataset)
    if len(labelled.classes) < 2:
        kind = "value" if dataset.task == "regression" else "class"
        raise InputError(
            f"{dataset.name} has only one {kind}: {target!r} is {labelled.classes[0].as_py()!r} in "
            "every labelled row. Learning needs at least two."
        )
    return labelled


def _with_same_labels(
    train: LabelledRows, test: Dataset, tasks: Collection[str | None]
) -> LabelledRows:
    """The test rows, if their labels are of the kind that training has."""
    file = ", ".join(test.sources)
    if test.target is None or test.rows == test.unlabelled:
        raise InputError(f"The test file {file} has no labels to score against.")
    tested = LabelledRows.of(test)
    if "regression" in tasks and not tested.has_numbers:
        raise InputError(f"The target in the test file {file} is not all numbers.")
    if "classification" not in tasks:
        return tested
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
    return tested


def _costs(spec: DatasetSpec, experiment: Experiment, labelled: LabelledRows) -> Costs:
    """The data set's cost matrix, or else the experiment's, which must name only its classes."""
    classes = list(labelled.class_counts)
    if spec.costs and not classes:
        raise InputError("`costs` are for classes, and its target is numbers.")
    costs = (spec.costs or experiment.costs or {}) if classes else {}
    named = {*costs, *(prediction for own in costs.values() for prediction in own)}
    if unknown := sorted(named.difference(classes)):
        raise InputError(f"`costs` names {_some(unknown)}, but its classes are {_some(classes)}.")
    if classes and experiment.measure == "cost" and not any(costs.values()):
        raise InputError("to compare by cost, give the experiment a matrix of `costs`.")
    return costs


def _some(labels: list[str]) -> str:
    return ", ".join(map(repr, labels[:4])) + ", …" * (len(labels) > 4)


def _protocol(spec: ProtocolSpec, grouping: Grouped, trials: int | None) -> Protocol:
    if spec.time:
        return grouping.forward_chaining(spec.folds, trials)
    if spec.folds:
        return StratifiedFolds(spec.folds, keys=grouping.keys)
    sized = RandomSplits.sized(len(grouping.rows), spec.train, spec.test)
    return replace(sized, keys=grouping.keys)
