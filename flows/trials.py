"""One trial: what decides it, and how it is run. Running needs only the spec and the workspace."""

import hashlib
import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ibl_core import registry
from ibl_core.errors import InputError
from ibl_core.evaluation.scores import ClassScores
from ibl_core.evaluation.splits import Protocol
from ibl_core.evaluation.streams import Stream
from warehouse import results, views
from warehouse.examples import Examples
from warehouse.workspace import Workspace


@dataclass(frozen=True)
class Trial:
    """All that decides a trial's result. Each field is a column of the `trials` view."""

    dataset_version: str
    test_version: str | None
    protocol: str
    learner: str
    learner_version: int
    params: str
    repetition: int
    seed: int

    @classmethod
    def recorded(cls, workspace: Workspace, trial_id: str) -> "Trial":
        """The trial that was recorded under this ID, ready to be fitted again."""
        row = views.trial(workspace, trial_id)
        return cls(**{field.name: row[field.name] for field in fields(cls)})

    @cached_property
    def id(self) -> str:
        # Without the fields that do not apply, so that adding such a field keeps the old IDs.
        decisive = {f.name: v for f in fields(self) if (v := getattr(self, f.name)) is not None}
        return hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()[:24]

    @property
    def learner_seed(self) -> int:
        return Stream.LEARNER.seed(self.seed, self.repetition)


@dataclass(frozen=True)
class Fitted:
    """A trial's learner after training, with the rows of its split."""

    learner: Any
    train: Examples
    test: Examples
    seconds: float


def params_json(learner: str, params: Mapping[str, Any]) -> str:
    """Every parameter of the learner, checked, in one spelling whether given or left out."""
    if "random_state" in params:
        raise InputError(f"{learner}: set the experiment's seed instead of random_state.")
    given, defaults = (registry.build(learner, p).get_params() for p in (params, {}))
    complete = {key: _spelled(value, defaults[key]) for key, value in given.items()}
    complete.pop("random_state", None)
    return json.dumps(complete, sort_keys=True)


def fit(workspace: Workspace, trial: Trial) -> Fitted:
    """Draw the trial's split and train its learner. The same trial gives the same concept."""
    learner = registry.build(trial.learner, json.loads(trial.params), trial.learner_seed)
    if registry.LEARNERS[trial.learner].version != trial.learner_version:
        raise InputError(f"Trial {trial.id} is of another version of {trial.learner}.")
    train, test = _split(
        workspace,
        trial.dataset_version,
        trial.test_version,
        trial.protocol,
        trial.seed,
        trial.repetition,
    )
    started = time.perf_counter()
    if train.held is None and hasattr(learner, "fit_streamed"):
        learner.fit_streamed(len(train), train.batches)
    else:
        learner.fit(train.attributes, train.labels)
    return Fitted(learner, train, test, time.perf_counter() - started)


def measure(trial: Trial, fitted: Fitted) -> dict[str, Any]:
    """Test a fitted trial. The result is a row for `results.trial_table`."""
    train, test = fitted.train, fitted.test
    started = time.perf_counter()
    predicted = np.concatenate([fitted.learner.predict(X) for X, _ in test.batches()])
    predict_seconds = time.perf_counter() - started
    codes = pc.index_in(pa.array(predicted, test.classes.type), test.classes).fill_null(-1)
    scores = ClassScores.of(test.codes, codes.to_numpy())
    labels = test.classes.take(scores.classes).to_pylist()
    return {
        **asdict(trial),
        **_storage(fitted.learner, train),
        "trial_id": trial.id,
        "dataset": train.dataset,
        "learner_seed": trial.learner_seed,
        "n_train": len(train),
        "n_test": len(test),
        "accuracy": scores.accuracy,
        "balanced_accuracy": scores.balanced_accuracy,
        "classes": list(zip(labels, scores.rows.tolist(), scores.hits.tolist(), strict=True)),
        "fit_seconds": fitted.seconds,
        "predict_seconds": predict_seconds,
    }


def run_trials(workspace: Workspace, trials: Iterable[Trial]) -> pa.Table:
    """Run trials and return their rows. Writes nothing, so it is safe to repeat."""
    return results.trial_table(measure(trial, fit(workspace, trial)) for trial in trials)


def _spelled(value: Any, default: Any) -> Any:
    """2.0 as 2, so that the two are one setting. Not 1.0: as a share it may differ from a count."""
    if isinstance(value, float) and value.is_integer() and value != 1:
        return int(value)
    return default if value == default else value


def _storage(learner: Any, train: Examples) -> dict[str, Any]:
    if not hasattr(learner, "sample_indices_"):
        return {}
    retained = np.asarray(learner.sample_indices_)
    return {
        "retained_ids": train.row_ids[retained],
        "n_retained": len(retained),
        "n_stored": len(getattr(learner, "stored_indices_", retained)),
        "storage": len(retained) / len(train),
    }


# Trials come ordered by data set, then repetition, so the latest of each is all that is reused.
load_examples = lru_cache(maxsize=2)(Examples.load)


@lru_cache(maxsize=1)
def _split(
    workspace: Workspace,
    version: str,
    test_version: str | None,
    protocol: str,
    seed: int,
    repetition: int,
) -> tuple[Examples, Examples]:
    examples = load_examples(workspace, version)
    split = Protocol.from_json(protocol).split(examples.codes, seed, repetition)
    if split.test is None:
        assert test_version is not None
        return examples, load_examples(workspace, test_version)
    return examples.take(split.train), examples.take(split.test)
