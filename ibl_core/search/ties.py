"""Sorting by distance in a way that rounding cannot change."""

import numpy as np

from ibl_core.arrays import Floats, Ints
from ibl_core.metric import TIE


def tied_order(distances: Floats, *, descending: bool = False) -> Ints:
    """The order that sorts `distances`, with tied ones left as they come."""
    order = np.argsort(distances)
    level = np.zeros(len(order), np.int64)
    level[order[1:]] = np.cumsum(distances[order[1:]] > distances[order[:-1]] * TIE)
    return np.argsort(-level if descending else level, kind="stable")
