"""What a learner knows about its columns."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from ibl_core.arrays import Flags, Floats, Ints

Kind = Literal["numeric", "nominal", "vector", "undecided"]


@dataclass(frozen=True)
class Attribute:
    """One column. Its kind is undecided until a value has been seen in it."""

    name: str
    kind: Kind = "undecided"
    codes: Mapping[Hashable, int] = field(default_factory=dict)
    """Each category's code, counting from 0 in order of first appearance."""
    length: int = 0
    """How many numbers a vector has."""

    @property
    def width(self) -> int:
        """How many of a batch's columns it fills."""
        return self.length or 1


@dataclass(frozen=True)
class Schema:
    """The attribute behind each column of a batch, so a vector stands once for each of its numbers.

    Where `named`, later tables are matched to them by name.
    """

    attributes: tuple[Attribute, ...]
    named: bool

    @classmethod
    def of(cls, columns: Iterable[Attribute], named: bool) -> "Schema":
        return cls(tuple(column for column in columns for _ in range(column.width)), named)

    def __len__(self) -> int:
        return len(self.attributes)

    @cached_property
    def parts(self) -> list[slice]:
        """Where in a batch's row each of `columns` lies."""
        parts, start = [], 0
        while start < len(self):
            parts.append(slice(start, start := start + self.attributes[start].width))
        return parts

    @cached_property
    def columns(self) -> list[Attribute]:
        """The attributes as a table has them: each once."""
        return [self.attributes[part.start] for part in self.parts]

    @cached_property
    def names(self) -> list[str]:
        """Of `columns`."""
        return [column.name for column in self.columns]

    @cached_property
    def lengths(self) -> Ints:
        return np.array([attribute.length for attribute in self.attributes], np.int64)

    @cached_property
    def vectors(self) -> list[slice]:
        return [part for part in self.parts if self.attributes[part.start].length]

    def totals(self, values: Floats, axis: int = -1) -> Floats:
        """From a value for each column of a batch to their sum for each of `columns`."""
        return np.add.reduceat(values, [part.start for part in self.parts], axis)

    def repeated(self, values: Floats) -> Floats:
        """From a value for each of `columns` to one for each column of a batch."""
        return np.repeat(values, [column.width for column in self.columns], axis=-1)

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
