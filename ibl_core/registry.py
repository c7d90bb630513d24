"""The learners by name. Light to import: a learner's module loads when it is asked for."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from ibl_core.errors import InputError


@dataclass(frozen=True)
class Entry:
    """A learner's name, where its class is, and when to choose it."""

    name: str
    path: str
    summary: str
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
        Entry("ib1", "learners.ib1.IB1", "Keeps every row: the accuracy to compare against."),
        Entry("ib2", "learners.ib2.IB2", "Keeps the rows it got wrong: small, on clean data."),
        Entry("ib3", "learners.ib3.IB3", "Keeps rows with a good record: small, despite noise."),
        Entry("condenser", "selectors.condenser.Condenser", "The best accuracy for a row budget."),
        Entry("cnn", "selectors.cnn.CNN", "A subset that classifies all training rows rightly."),
        Entry("fcnn", "selectors.fcnn.FCNN", "As cnn, but whatever the order of the rows."),
        Entry("enn", "selectors.enn.ENN", "Removes likely wrong labels, and little else."),
        Entry("drop3", "selectors.drop3.DROP3", "The classic reducer; it sets its own size."),
        Entry("random", "selectors.random.RandomSubset", "The baseline for any other selector."),
    ]
}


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
