"""One trial: what decides it, and how it is run. Running needs only the spec and the workspace."""

import hashlib
import json
import math
import time
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ibl_core import registry
from ibl_core.errors import InputError
from ibl_core.evaluation.splits import Protocol, SplitKeys
from ibl_core.evaluation.streams import Stream

from ...warehouse.datasets.labelled_rows import LabelledRows
from ...warehouse.results import views
from ...warehouse.workspace import Workspace
from . import subsets, tuning, user_code
from .scoring import scores_of
from .studies import Alteration


@dataclass(frozen=True)
class Trial(Alteration):
    """All that decides a trial's result. Each field is a column of the `trials` view."""

    dataset_version: str
    test_version: str | None
    protocol: str
    learner: str
    learner_version: int
    params: str
    repetition: int
    seed: int
    train_size: int | None = None

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Trial":
        """The trial that a row of the `trials` view records."""
        return cls(**{field.name: row[field.name] for field in fields(cls)})

    @cached_property
    def id(self) -> str:
        # Without the fields that do not apply, so that adding such a field keeps the old IDs.
        decisive = {
            f.name: v for f in fields(self) if (v := getattr(self, f.name)) not in (None, f.default)
        }
        return hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()[:24]

    @property
    def alteration(self) -> Alteration:
        return Alteration(**{field.name: getattr(self, field.name) for field in fields(Alteration)})

    @property
    def is_study(self) -> bool:
        return self.alteration != Alteration() or self.train_size is not None

    @property
    def is_incremental(self) -> bool:
        """Whether it learns in one pass. Tuning, HVDM and selectors go over all the rows first."""
        looks_ahead = f'"{tuning.KEY}":' in self.params or '"distance": "hvdm"' in self.params
        looks_ahead |= f'"{subsets.KEY}":' in self.params
        return "continue" in registry.entry(self.learner).can and not looks_ahead

    @cached_property
    def selection(self) -> "Trial | None":
        """The trial of the selector whose rows it is trained on, if those take a fit to find."""
        if f'"{subsets.KEY}":' not in self.params:
            return None
        subset = subsets.split(self.learner, json.loads(self.params))[1]
        if not subset or subset[subsets.KEY] in subsets.DRAWS:
            return None
        name, params = subsets.selector_of(subset)
        version = version_of(name, params)
        return replace(
            self, learner=name, params=params_json(name, params), learner_version=version
        )

    def shares_selection(self, earlier: "Trial") -> bool:
        """Whether it can take its rows from `earlier`, if it runs next in the same process."""
        return self.selection is not None and self.selection in (earlier, earlier.selection)

    def extends(self, earlier: "Trial") -> bool:
        """Whether this is `earlier` with more rows, and its learner can go on to them."""
        if not (self.train_size and earlier.train_size and earlier.train_size < self.train_size):
            return False
        return self.is_incremental and replace(earlier, train_size=self.train_size) == self

    @property
    def learner_seed(self) -> int:
        return Stream.LEARNER.seed(self.seed, self.repetition)


@dataclass(frozen=True)
class Fitted:
    """A trial's learner after training, with the rows of its split."""

    learner: Any
    train: LabelledRows
    test: LabelledRows
    seconds: float
    n_labelled: int | None
    """The rows that both sides were drawn from. None with a test file."""
    n_groups: int | None
    """The groups among those, or in the test file. None where rows are independent."""
    tuned: dict[str, Any] | None
    n_offered: int | None = None
    """The rows that a selector chose from, where `train` has only those that it kept."""


def params_json(learner: str, params: Mapping[str, Any], tune: dict[str, Any] | None = None) -> str:
    """The learner's parameters as they are stored: checked, and in one spelling, given or not."""
    axes = tune["grid"] if tune else {}
    if "random_state" in {*params, *axes}:
        raise InputError(f"{learner}: set the experiment's seed instead of random_state.")
    params, subset = subsets.split(learner, params)
    for values in tuning.grid(axes):
        given = registry.build(learner, {**params, **values}).get_params(deep=False)
    given |= {key: value for key, value in params.items() if registry.is_registered(value)}
    if registry.entry(learner).factory is None:
        defaults = registry.build(learner).get_params()
        params = {key: _spelled(value, defaults[key]) for key, value in given.items()}
        params = registry.to_stored(params)
    stored = {key: params[key] for key in params.keys() - {"random_state", *axes}} | subset
    return json.dumps(stored | ({tuning.KEY: tune} if tune else {}), sort_keys=True)


def version_of(learner: str, params: Mapping[str, Any]) -> int:
    """The learner's, and that of any user's code which a parameter names."""
    named = [registry.entry(v).version for v in params.values() if registry.is_registered(v)]
    return registry.entry(learner).version + sum(named)


def run(
    workspace: Workspace, trial: Trial, earlier: Fitted | None = None
) -> tuple[Fitted, dict[str, Any]]:
    """Fit and test a trial. Gives its row for `trial_table`, and writes nothing.

    With the fit of a trial that this one `extends`, only the new rows are learned.
    """
    fitted = _fit_further(workspace, trial, earlier) if earlier else fit(workspace, trial)
    return fitted, _measure(trial, fitted)


def refit(workspace: Workspace, trial_id: str) -> Fitted:
    """Run a recorded trial again, and check that it gives the score and rows that were recorded."""
    recorded = views.trial(workspace, trial_id)
    if user_code.is_import(recorded["learner"]):
        raise InputError(f"{recorded['learner']} is your own learner, so it has no concept.")
    for value in json.loads(recorded["params"]).values():
        if isinstance(value, str) and user_code.is_import(value):
            raise InputError(f"Trial {trial_id} needs your own {value}, so it is not run again.")
    fitted, again = run(workspace, Trial.of(recorded))
    score = "rmse" if recorded["accuracy"] is None else "accuracy"
    if not (
        math.isclose(again[score], recorded[score], abs_tol=1e-12)
        and np.array_equal(again.get("retained_ids"), recorded["retained_ids"])  # type: ignore[arg-type]
    ):
        raise InputError(
            f"Run again, trial {trial_id} gives another result than was recorded. It may have "
            "run on another kind of machine, or with other versions of numpy or SciPy."
        )
    return fitted


def fit(workspace: Workspace, trial: Trial) -> Fitted:
    """Draw the trial's split and train its learner. The same trial gives the same concept."""
    params = registry.from_stored(trial.learner, json.loads(trial.params))
    dataset = load_labelled(workspace, trial.dataset_version).source
    if version_of(trial.learner, params) != trial.learner_version:
        raise InputError(f"Trial {trial.id} is of another version of {trial.learner}.")
    tune, tuned = params.pop(tuning.KEY, None), None
    params, subset = subsets.split(trial.learner, params)
    task = registry.task_of(trial.learner, params, dataset.task)
    train, test = rows_of(workspace, trial)
    if task == "regression":
        train, test = train.as_numbers(), test.as_numbers()
    offered, weights = None, None
    if subset:
        positions, weights = _selection(workspace, trial, subset, train)
        offered, train = len(train), train.take(positions)

    def build(values: dict[str, Any]) -> Any:
        return registry.build(trial.learner, params | values, trial.learner_seed, task)

    started = time.perf_counter()
    if tune:
        tuned = tuning.best(tune, build, train, trial.learner_seed)
    learner = build(tuned or {})
    if subset:
        subsets.fit(learner, train, weights)
    elif trial.train_size:
        learner.fit(train.attributes, train.y, shuffle=False)
    elif train.held is None and trial.is_incremental:
        learner.fit_streamed(len(train), train.batches)
    else:
        learner.fit(train.attributes, train.y)
    seconds = time.perf_counter() - started
    if not subset and "select" in registry.entry(trial.learner).can:
        _latest_selection[0] = trial, subsets.Selection.of(learner)
    if trial.test_version:
        return Fitted(learner, train, test, seconds, None, test.n_groups, tuned, offered)
    pool = _under(workspace, trial.dataset_version, Protocol.from_json(trial.protocol).keys)
    return Fitted(learner, train, test, seconds, len(pool), pool.n_groups, tuned, offered)


_latest_selection: list[tuple[Trial, subsets.Selection] | None] = [None]


def _selection(
    workspace: Workspace, trial: Trial, subset: dict[str, Any], train: LabelledRows
) -> subsets.Selection:
    """Trials in a row that are trained on the same selector's rows have it fitted once."""
    if trial.selection is None:
        return subsets.drawn(subset, train, trial.learner_seed)
    latest = _latest_selection[0]
    if latest and latest[0] == trial.selection:
        return latest[1]
    return subsets.Selection.of(fit(workspace, trial.selection).learner)


def _fit_further(workspace: Workspace, trial: Trial, earlier: Fitted) -> Fitted:
    """As `fit`, from the learner of a trial that this one extends. Only the new rows are read."""
    train, _ = rows_of(workspace, trial)
    learner, new = copy(earlier.learner), train.take(np.arange(len(earlier.train), len(train)))
    started = time.perf_counter()
    learner.partial_fit(new.attributes, new.y)
    seconds = earlier.seconds + time.perf_counter() - started
    return replace(earlier, learner=learner, train=train, seconds=seconds)


def _measure(trial: Trial, fitted: Fitted) -> dict[str, Any]:
    learner, train, test = fitted.learner, fitted.train, fitted.test
    return {
        **{field.name: getattr(trial, field.name) for field in fields(trial)},
        **scores_of(learner, train, test, None if trial.is_study else trial.repetition),
        "tuned": fitted.tuned and json.dumps(fitted.tuned, sort_keys=True),
        **_storage(learner, train, fitted.n_offered),
        "weights": _weights(learner),
        "trial_id": trial.id,
        "dataset": train.dataset,
        "learner_seed": trial.learner_seed,
        "n_train": fitted.n_offered or len(train),
        "n_test": len(test),
        "n_labelled": fitted.n_labelled,
        "n_groups": fitted.n_groups,
        "n_test_groups": test.n_groups,
        "fit_seconds": fitted.seconds,
    }


def _spelled(value: Any, default: Any) -> Any:
    """2.0 as 2, so that the two are one setting. Not 1.0: as a share it may differ from a count."""
    if isinstance(value, float) and value.is_integer() and value != 1:
        return int(value)
    return default if value == default else value


def _storage(learner: Any, train: LabelledRows, offered: int | None) -> dict[str, Any]:
    """Of a learner that keeps no rows, those that a selector gave it. Made-up rows only count."""
    concept = learner.concept_
    if not len(concept.stored):
        kept = {"retained_ids": np.sort(train.row_ids), "n_retained": len(train)}
        return kept | {"n_stored": len(train), "storage": len(train) / offered} if offered else {}
    retained = int(concept.retained.sum())
    ids = {
        column: np.sort(train.row_ids[positions])
        for column, name in {"retained_ids": "sample", "dropped_ids": "dropped"}.items()
        if (positions := getattr(learner, f"{name}_indices_", None)) is not None
    }
    counts = {"n_retained": retained, "n_stored": len(concept.stored)}
    return {**ids, **counts, "storage": retained / (offered or len(train))}


def _weights(learner: Any) -> list[tuple[str, float]] | None:
    if (weights := getattr(learner, "weights_", None)) is None:
        return None
    return list(zip(learner.concept_.schema.names, weights.tolist(), strict=True))


def rows_of(workspace: Workspace, trial: Trial) -> tuple[LabelledRows, LabelledRows]:
    """With a `train_size`, the first so many training rows of one random order, in that order."""
    train, test = _split(
        workspace,
        trial.dataset_version,
        trial.test_version,
        trial.protocol,
        trial.seed,
        trial.repetition,
        trial.alteration,
    )
    if trial.train_size:
        order = Stream.ARRIVAL.permutation(trial.seed, trial.repetition, len(train))
        train = train.take(order[: trial.train_size])
    return train, test


# Trials come ordered by data set, then repetition, so the latest of each is all that is reused.
load_labelled = lru_cache(maxsize=2)(LabelledRows.load)


@lru_cache(maxsize=2)
def _under(workspace: Workspace, version: str, keys: SplitKeys) -> LabelledRows:
    return load_labelled(workspace, version).under(keys)


@lru_cache(maxsize=1)
def _split(
    workspace: Workspace,
    version: str,
    test_version: str | None,
    protocol: str,
    seed: int,
    repetition: int,
    alteration: Alteration,
) -> tuple[LabelledRows, LabelledRows]:
    splits = Protocol.from_json(protocol)
    labelled = _under(workspace, version, splits.keys)
    split = labelled.split(splits, seed, repetition)
    if split.test is None:
        assert test_version is not None
        columns = load_labelled(workspace, test_version).source.reading.names
        group = tuple(column for column in splits.keys.group if column in columns)
        sides = labelled, _under(workspace, test_version, SplitKeys(group, splits.keys.copies))
    else:
        sides = labelled.take(split.train), labelled.take(split.test)
    return sides if alteration == Alteration() else alteration.apply(*sides, seed, repetition)
