"""A fitted learner, with what a concept file says beside it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ibl_core.arrays import Floats, Ints
from ibl_core.concept import Concept
from ibl_core.errors import InputError
from ibl_core.registry import LEARNERS, Entry

from ..datasets import Dataset
from ..reading.decisions import Reading
from .description import Provenance


@dataclass(frozen=True)
class SavedConcept:
    """`row_ids` follow `concept.stored`, and are None where it holds no training rows.

    `reading` is None for a learner that was fitted in Python, and not on a data set.
    """

    learner: Any
    target: str
    row_ids: Ints | None
    reading: Reading | None = None
    provenance: Provenance = field(default_factory=Provenance)

    @classmethod
    def of(cls, learner: Any, target: str | None = None) -> "SavedConcept":
        """A learner fitted in Python. Its rows' IDs are their positions in the training input."""
        names = _concept_of(learner).schema.names
        if target in names:
            raise InputError(f"The target cannot be called {target!r}, as an attribute is.")
        return cls(learner, target or free_name("class", names), _positions(learner))

    @classmethod
    def trained_on(
        cls, dataset: Dataset, learner: Any, training_ids: Ints, **provenance: Any
    ) -> "SavedConcept":
        """A learner that was given the data set's rows with these IDs, in this order."""
        positions = _positions(learner)
        return cls(
            learner,
            dataset.require_target(),
            None if positions is None else training_ids[positions],
            dataset.reading,
            Provenance(
                dataset=dataset.name,
                dataset_version=dataset.version,
                content_hash=dataset.content_hash,
                **provenance,
            ),
        )

    @property
    def concept(self) -> Concept:
        return _concept_of(self.learner)

    @property
    def retained_ids(self) -> Ints | None:
        """The IDs of the rows that it predicts from, ascending."""
        return None if self.row_ids is None else np.sort(self.row_ids[self.concept.retained])

    @property
    def row_weights(self) -> Floats | None:
        """A coreset's weights, in the order of `retained_ids`."""
        weights: Floats | None = getattr(self.learner, "sample_weight_", None)
        return None if weights is None or self.row_ids is None else weights[self.row_ids.argsort()]

    @property
    def learner_name(self) -> str:
        return _entry_of(self.learner).name

    @property
    def is_regression(self) -> bool:
        return LEARNERS[self.learner_name].task == "regression"

    @property
    def weights(self) -> Floats:
        """By attribute. A learner that measures after a linear map has its own account of them."""
        return getattr(self.learner, "weights_", self.concept.weights)

    @property
    def params(self) -> dict[str, Any]:
        """The learner's parameters as JSON holds them."""
        params = self.learner.get_params(deep=False)
        return {key: self._plain(value) for key, value in params.items()}

    def _plain(self, value: Any) -> Any:
        if isinstance(value, np.random.RandomState):
            return self.concept.seed
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, dict):
            return {str(key): self._plain(item) for key, item in value.items()}
        if hasattr(value, "fit"):  # A coreset's model. A file names no code, and predicts without.
            return None
        return [self._plain(item) for item in value]


def free_name(wanted: str, taken: list[str]) -> str:
    """The name, with underscores before it if need be. To DuckDB, case makes no difference."""
    lowered = {name.lower() for name in taken}
    while wanted.lower() in lowered:
        wanted = f"_{wanted}"
    return wanted


def _concept_of(learner: Any) -> Concept:
    concept = getattr(learner, "concept_", None)
    if not isinstance(concept, Concept):
        raise InputError(f"This {type(learner).__name__} has no concept: it is not fitted.")
    if getattr(learner, "distance", None) == "hvdm":
        raise InputError("A concept under HVDM cannot be saved: it would list every category.")
    if not len(concept.stored):
        raise InputError(f"{type(learner).__name__} has no concept, since it keeps no rows.")
    return concept


def _positions(learner: Any) -> Ints | None:
    positions = _concept_of(learner).stored.positions
    return positions if "keep_rows" in _entry_of(learner).can else None


def _entry_of(learner: Any) -> Entry:
    kind = type(learner)
    for entry in LEARNERS.values():
        if f"ibl_core.{entry.path}" == f"{kind.__module__}.{kind.__qualname__}":
            return entry
    raise InputError(f"Only iblearn's own learners can be saved, and not {kind.__name__}.")
