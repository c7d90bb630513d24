"""What a learner knows about its columns."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from ibl_core.arrays import Flags, Ints

Kind = Literal["numeric", "nominal", "undecided"]


@dataclass(frozen=True)
class Attribute:
    """One column. Its kind is undecided until a value has been seen in it."""

    name: str
    kind: Kind = "undecided"
    codes: Mapping[Hashable, int] = field(default_factory=dict)
    """Each category's code, counting from 0 in order of first appearance."""


@dataclass(frozen=True)
class Schema:
    """The attributes in order. Where `named`, later tables are matched to them by name."""

    attributes: tuple[Attribute, ...]
    named: bool

    def __len__(self) -> int:
        return len(self.attributes)

    @cached_property
    def names(self) -> list[str]:
        return [attribute.name for attribute in self.attributes]

    @cached_property
    def nominal(self) -> Flags:
        return np.array([attribute.kind == "nominal" for attribute in self.attributes])

    @cached_property
    def all_numeric(self) -> bool:
        return all(attribute.kind == "numeric" for attribute in self.attributes)

    @cached_property
    def category_starts(self) -> Ints:
        """Where each attribute's categories begin in one list of them all; then its length."""
        return np.cumsum([0, *(len(attribute.codes) for attribute in self.attributes)])
