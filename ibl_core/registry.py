"""The learners by name. Light to import: a learner's module loads when it is asked for."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, Literal

from ibl_core.errors import InputError

Capability = Literal["keep_rows", "select", "budget", "continue"]
"""`keep_rows`: it has `sample_indices_`. `select`: it chooses a subset, with `fit_resample`.
`budget`: it takes `keep`. `continue`: it has `partial_fit`, `predict_then_fit` and `fit_streamed`.
"""
_KEEPS: frozenset[Capability] = frozenset({"keep_rows"})
_SELECTS: frozenset[Capability] = _KEEPS | {"select"}
_BUDGETED: frozenset[Capability] = _SELECTS | {"budget"}
_INCREMENTAL: frozenset[Capability] = _SELECTS | {"continue"}


@dataclass(frozen=True)
class Entry:
    """A learner's name, where its class is, and when to choose it."""

    name: str
    path: str
    summary: str
    can: frozenset[Capability] = frozenset()
    task: Literal["classification", "regression"] = "classification"
    version: int = 1
    """Part of a trial's ID. Raise it when the learner's results change."""

    @property
    def class_name(self) -> str:
        return self.path.rpartition(".")[2]

    def load(self) -> Any:
        module = import_module(f"ibl_core.{self.path.rpartition('.')[0]}")
        return getattr(module, self.class_name)


LEARNERS = {
    entry.name: entry
    for entry in [
        Entry(
            "ib1",
            "learners.ib1.IB1",
            "Keeps every row: the accuracy to compare against.",
            _INCREMENTAL,
        ),
        Entry(
            "ib2",
            "learners.ib2.IB2",
            "Keeps the rows it got wrong: small, on clean data.",
            _INCREMENTAL,
        ),
        Entry(
            "ib3",
            "learners.ib3.IB3",
            "Keeps rows with a good record: small, despite noise.",
            _INCREMENTAL,
        ),
        Entry(
            "condenser",
            "selectors.condenser.Condenser",
            "The best accuracy for a row budget.",
            _BUDGETED,
        ),
        Entry(
            "cnn",
            "selectors.cnn.CNN",
            "A subset that classifies all training rows rightly.",
            _SELECTS,
        ),
        Entry(
            "fcnn", "selectors.fcnn.FCNN", "As cnn, but whatever the order of the rows.", _SELECTS
        ),
        Entry(
            "enn", "selectors.enn.ENN", "Removes likely wrong labels, and little else.", _SELECTS
        ),
        Entry(
            "drop3", "selectors.drop3.DROP3", "The classic reducer; it sets its own size.", _SELECTS
        ),
        Entry(
            "random",
            "selectors.random.RandomSubset",
            "The baseline for any other selector.",
            _BUDGETED,
        ),
        Entry(
            "ib4",
            "learners.ib4.IB4",
            "IB3 with weights, for irrelevant nominal attributes.",
            _SELECTS,
        ),
        Entry(
            "vsm",
            "learners.vsm.VSM",
            "Learned weights and a soft vote: often the most accurate.",
            _KEEPS,
        ),
        Entry(
            "vsm-edit",
            "selectors.vsm_edit.EditedVSM",
            "As vsm, without rows deep in a class.",
            _SELECTS,
        ),
        Entry(
            "lmnn", "learners.lmnn.LMNN", "A learned linear map, for correlated attributes.", _KEEPS
        ),
        Entry(
            "knn", "learners.knn.KNNClassifier", "A vote of k rows, to smooth over noise.", _KEEPS
        ),
        Entry("lvq", "learners.lvq.LVQ", "A few made-up prototypes for each class."),
        Entry("som", "learners.som.SOM", "Prototypes from a self-organising map."),
        Entry("id3", "learners.id3.ID3", "An unpruned tree: a baseline for nominal data."),
        Entry("tree", "learners.tree.PrunedTree", "A pruned, C5.0-style tree: the usual rival."),
        Entry("majority", "learners.majority.Majority", "The commonest class: the floor."),
        Entry(
            "knn-regressor",
            "learners.knn.KNNRegressor",
            "The mean target of k rows.",
            _KEEPS,
            task="regression",
        ),
        Entry(
            "lwr",
            "learners.lwr.LocallyWeightedRegressor",
            "A line fitted near each query, for smooth targets.",
            _KEEPS,
            task="regression",
        ),
    ]
}


_WHEN_ABSENT: dict[str, Any] = {"scaling": "range", "fallback": False}
"""Parameters that came after a release, each with the value that gives what it did."""


def from_stored(name: str, params: Mapping[str, Any]) -> dict[str, Any]:
    """A trial's or concept's stored parameters, with what each absent one means."""
    known = _parameters(name) if name in LEARNERS else ()
    return {key: value for key, value in _WHEN_ABSENT.items() if key in known} | dict(params)


def to_stored(params: Mapping[str, Any]) -> dict[str, Any]:
    """Without those that mean the same when absent, so that a new parameter keeps trials' IDs."""
    return {key: value for key, value in params.items() if (key, value) not in _WHEN_ABSENT.items()}


@cache
def _parameters(name: str) -> frozenset[str]:
    return frozenset(LEARNERS[name].load()().get_params())


def able_to(capability: Capability) -> list[str]:
    """The learners that have it."""
    return [name for name, entry in LEARNERS.items() if capability in entry.can]


def build(name: str, params: Mapping[str, Any] | None = None, seed: int = 0) -> Any:
    """A checked, unfitted learner. `seed` is its `random_state` unless `params` gives one."""
    if name not in LEARNERS:
        raise InputError(f"There is no learner {name!r}. Choose from {', '.join(LEARNERS)}.")
    learner = LEARNERS[name].load()()
    known = learner.get_params()
    for key in params or {}:
        if key not in known:
            raise InputError(f"{name} has no parameter {key!r}. It has {', '.join(known)}.")
    seeded = {"random_state": seed} if "random_state" in known else {}
    learner.set_params(**{**seeded, **(params or {})})
    try:
        learner._validate_params()
    except ValueError as error:
        raise InputError(str(error)) from None
    return learner
