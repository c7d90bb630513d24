"""What a learner keeps in `Concept.state`: named arrays and scalars, which it declares.

The declaration is all that a concept file needs to check them, and to recode their categories.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Declared:
    """An array with these axes or, with none, a Python scalar. Its values are within the bounds.

    An axis is a length or a name. A concept gives the length of `attribute`, `class`, `row` (the
    stored ones) and `category` (see `Schema.category_starts`). Any other name stands for a length
    of at least 1, the same wherever it is used.

    Along `category`, zeros must mean what an unseen category does: a file leaves out each category
    that has only zeros and is in no stored row, and keeps the text of all others.
    """

    axes: tuple[str | int, ...] = ()
    dtype: type = float
    low: float = -1e30
    high: float = 1e30
    allows_nan: bool = False

    def admits(self, value: Any, lengths: dict[str, int]) -> bool:
        """`lengths` gains those of the axes that it lacked."""
        if not self.axes:
            is_scalar = type(value) is self.dtype
            return is_scalar and bool(self.low <= value <= self.high)
        is_array = isinstance(value, np.ndarray) and value.dtype == self.dtype
        if not is_array or value.ndim != len(self.axes):
            return False
        shape = tuple(
            lengths.setdefault(axis, max(length, 1)) if isinstance(axis, str) else axis
            for axis, length in zip(self.axes, value.shape, strict=True)
        )
        numbers = value.astype(float, copy=False)
        within = (numbers >= self.low) & (numbers <= self.high)
        return value.shape == shape and bool((within | (np.isnan(numbers) & self.allows_nan)).all())


def require_declared(
    state: Mapping[str, Any], declared: Mapping[str, Declared], lengths: Mapping[str, int]
) -> None:
    """Raise a ValueError unless `state` has just what is declared."""
    if extra := state.keys() - declared.keys():
        raise ValueError(f"`{min(extra)}` does not belong to its learner")
    known = dict(lengths)
    for name, declaration in declared.items():
        if name not in state:
            raise ValueError(f"it lacks `{name}`")
        if not declaration.admits(state[name], known):
            raise ValueError(f"`{name}` does not fit the rest")
