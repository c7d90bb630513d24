"""A monotone piecewise-linear map for each numeric attribute, applied before the distance."""

from typing import NamedTuple

import numpy as np

from ibl_core.arrays import Flags, Floats, Ints
from ibl_core.compiled import kernel


class Scaling(NamedTuple):
    """Takes each knot to its level. It is linear between knots, and constant beyond the outer ones.

    Both arrays have a row for each attribute, and neither falls along a row. An attribute with
    fewer knots repeats its last. One whose row is NaN is left as it is, as are missing values.

    >>> scaling = Scaling(np.array([[0.0, 1, 101]]), np.array([[0.0, 0.5, 1]]))
    >>> scaling.apply(np.array([[0.5], [51], [999], [np.nan]])).ravel().tolist()
    [0.25, 0.75, 1.0, nan]
    """

    knots: Floats
    levels: Floats

    def apply(self, rows: Floats) -> Floats:
        if not (self.knots.shape == self.levels.shape and rows.shape[1] == len(self.knots)):
            raise ValueError("The scaling does not fit the rows.")
        rows, knots, levels = (np.require(a, np.float64, ["C", "W"]) for a in (rows, *self))
        out = np.empty(rows.shape)
        _interpolate(knots, levels, rows, np.zeros(len(knots), np.int64), out)
        return out

    def leaving(self, attributes: Flags) -> "Scaling":
        """The same, but leaving these attributes as they are."""
        return Scaling(*(np.where(attributes[:, None], np.nan, array) for array in self))

    def take(self, attributes: Ints) -> "Scaling":
        return Scaling(self.knots[attributes], self.levels[attributes])

    def inverse(self) -> "Scaling":
        """From levels back to values."""
        return Scaling(self.levels, self.knots)

    def is_valid(self) -> bool:
        """Whether two float matrices, as a file may hold them, make a scaling."""
        if self.knots.shape != self.levels.shape or self.knots.shape[1] < 2:
            return False
        mapped = np.stack(self)[:, ~np.isnan(self.knots).all(axis=1)]
        return bool(np.isfinite(mapped).all() and (mapped[..., :-1] <= mapped[..., 1:]).all())


@kernel
def _interpolate(knots: Floats, levels: Floats, rows: Floats, latest: Ints, out: Floats) -> None:
    """`latest` is each attribute's last segment, which is tried first: often one holds most."""
    last = knots.shape[1] - 1
    for row in range(len(rows)):
        for attribute in range(len(knots)):
            value, at = rows[row, attribute], latest[attribute]
            if not (knots[attribute, at] <= value) & (value < knots[attribute, at + 1]):
                if not (knots[attribute, 0] <= value) & (value < knots[attribute, last]):
                    if value < knots[attribute, 0]:
                        value = levels[attribute, 0]
                    elif value >= knots[attribute, last]:
                        value = levels[attribute, last]
                    out[row, attribute] = value
                    continue
                at = 0
                for knot in range(1, last):  # Counting needs no branch, as bisection would.
                    at += knots[attribute, knot] <= value
                latest[attribute] = at
            start, level = knots[attribute, at], levels[attribute, at]
            share = (value - start) / (knots[attribute, at + 1] - start)
            out[row, attribute] = level + share * (levels[attribute, at + 1] - level)
