"""Going on from an earlier selection, so that a few new rows change few of the kept ones.

Scores and distance are learned afresh, and accuracy depends little on just which rows carry them.
So the earlier rows stay, and a fresh selection only shows where they are too sparse or too dense.
"""

import math
from typing import NamedTuple

import numpy as np

from ibl_core.arrays import Ints, Singles
from ibl_core.flattening import plain_metric
from ibl_core.search.index import Index


class Start(NamedTuple):
    """The positions of rows that were kept before, and the least share of the budget to renew."""

    rows: Ints
    renew: float = 0.0


def renewed(start: Start, fresh: Ints, places: Singles) -> Ints:
    """As many rows as `fresh` has: those of `start` that stay, and then some of the fresh ones."""
    staying = min(len(start.rows), len(fresh) - math.ceil(start.renew * len(fresh)))
    if not staying:
        return fresh
    stay = start.rows[_by_crowding(places[start.rows], places[fresh])[:staying]]
    others = np.setdiff1d(fresh, stay)
    joining = _by_crowding(places[others], places[stay])[::-1][: len(fresh) - staying]
    return np.concatenate([stay, others[joining]])


def _by_crowding(places: Singles, others: Singles) -> Ints:
    """First those that are the nearest of all that share a nearest other, then the second, …"""
    if not len(places):
        return np.empty(0, np.int64)
    targets = others.astype(float)
    found = Index(targets, plain_metric(targets)).nearest(places.astype(float), 1)
    nearest, squared = found[0][:, 0], found[1][:, 0]
    order = np.lexsort((squared, nearest))
    rank = np.arange(len(order)) - np.searchsorted(nearest[order], nearest[order])
    return order[np.lexsort((squared[order], rank))]
