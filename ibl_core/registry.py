"""The learners by name. Light to import: a learner's module loads when it is asked for."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, Literal

from ibl_core.errors import InputError

Task = Literal["classification", "regression"]
Capability = Literal["keep_rows", "select", "budget", "continue", "start"]
"""`keep_rows`: it has `sample_indices_`. `select`: it chooses a subset, with `fit_resample`.
`budget`: it takes `keep`. `continue`: it has `partial_fit`, `predict_then_fit` and `fit_streamed`.
`start`: its `fit` can go on from an earlier selection.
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
    task: Task = "classification"
    version: int = 1
    """Part of a trial's ID. Raise it when the learner's results change."""
    for_numbers: str | None = None
    """Where its regressor is, if it takes either kind of target."""
    factory: Any = None
    """For a user's own learner: the class, function or estimator."""

    @property
    def tasks(self) -> set[Task]:
        return {self.task, "regression"} if self.for_numbers else {self.task}

    @property
    def class_name(self) -> str:
        return self.path.rpartition(".")[2]

    def load(self, task: Task | None = None) -> Any:
        path = (task == "regression" and self.for_numbers) or self.path
        module, _, name = path.rpartition(".")
        return getattr(import_module(f"ibl_core.{module}"), name)


LEARNERS = {
    known.name: known
    for known in [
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
            _BUDGETED | {"start"},
            version=2,
        ),
        Entry(
            "coreset",
            "selectors.coreset.Coreset",
            "The rows on which another model trains best.",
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
        Entry(
            "majority",
            "learners.majority.Majority",
            "The commonest class, or the mean: the floor.",
            for_numbers="learners.majority.Mean",
        ),
        Entry(
            "boosting",
            "learners.models.BoostingClassifier",
            "Gradient boosting: the rival to beat on tables.",
            for_numbers="learners.models.BoostingRegressor",
        ),
        Entry(
            "forest",
            "learners.models.ForestClassifier",
            "A random forest.",
            for_numbers="learners.models.ForestRegressor",
        ),
        Entry(
            "logistic",
            "learners.models.LogisticClassifier",
            "Logistic regression, or ridge regression for numbers.",
            for_numbers="learners.models.LinearRegressor",
        ),
        Entry(
            "svm",
            "learners.models.SVMClassifier",
            "A support vector machine, for up to some 50,000 rows.",
            for_numbers="learners.models.SVMRegressor",
        ),
        Entry(
            "condenser-regressor",
            "selectors.condenser.CondenserRegressor",
            "The least error for a row budget.",
            _BUDGETED | {"start"},
            task="regression",
        ),
        Entry(
            "coreset-regressor",
            "selectors.coreset.CoresetRegressor",
            "As coreset, for a numeric target.",
            _BUDGETED,
            task="regression",
        ),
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


_WHEN_ABSENT: dict[str, Any] = {"scaling": "range", "fallback": False, "distance": "overlap"}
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
    return [name for name, known in LEARNERS.items() if capability in known.can]


_REGISTERED: dict[str, Entry] = {}


def entry(name: str) -> Entry:
    """A built-in learner, or a user's that has been registered in this process."""
    if found := LEARNERS.get(name) or _REGISTERED.get(name):
        return found
    raise InputError(
        f"There is no learner {name!r}. Choose from {', '.join(LEARNERS)}, or give MODULE:NAME."
    )


def register(name: str, factory: Any, version: int) -> None:
    """Know a user's estimator or sampler, or a class or function that makes one, by this name."""
    _REGISTERED[name] = Entry(name, "", "", version=version, factory=factory)


def is_registered(name: Any) -> bool:
    """Whether this is the name of a user's learner."""
    return isinstance(name, str) and name in _REGISTERED


def task_of(name: str, params: Mapping[str, Any], target: Task | None) -> Task:
    """What the learner does with such a target. A user's learner says so only once it is made."""
    if entry(name).factory is None:
        return target if target in entry(name).tasks else entry(name).task
    from sklearn.base import is_regressor

    return "regression" if is_regressor(build(name, params)) else "classification"


def estimator(name: str, params: Mapping[str, Any] | None = None) -> Any:
    """A registered learner as the user wrote it, unfitted."""
    from sklearn.base import clone

    factory = entry(name).factory
    try:
        if isinstance(factory, type) or not hasattr(factory, "get_params"):
            return factory(**params or {})
        return clone(factory).set_params(**params or {})
    except Exception as error:
        raise InputError(f"{name} cannot be made: {type(error).__name__}: {error}") from error


def build(
    name: str, params: Mapping[str, Any] | None = None, seed: int = 0, task: Task | None = None
) -> Any:
    """A checked, unfitted learner. `seed` is its `random_state` unless `params` gives one."""
    if entry(name).factory is not None:
        from ibl_core.learners.foreign import adapted

        own = dict(params or {})
        as_table = bool(own.pop("as_table", False))
        made = estimator(name, own)
        try:
            return adapted(made, as_table, seed)
        except InputError as error:
            raise InputError(f"{name} cannot be a learner: {error}.") from None
    learner = LEARNERS[name].load(task)()
    known = learner.get_params()
    for key in params or {}:
        if key not in known:
            raise InputError(f"{name} has no parameter {key!r}. It has {', '.join(known)}.")
    seeded = {"random_state": seed} if "random_state" in known else {}
    named = {key: build(v, seed=seed) for key, v in (params or {}).items() if is_registered(v)}
    learner.set_params(**{**seeded, **(params or {}), **named})
    try:
        learner._validate_params()
    except ValueError as error:
        raise InputError(str(error)) from None
    return learner
