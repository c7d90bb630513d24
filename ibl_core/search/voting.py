"""The tie rule: tied instances vote, and among equal votes the oldest instance's class wins."""

from typing import NamedTuple

import numpy as np

from ibl_core.arrays import Floats, Ints
from ibl_core.compiled import kernel, step
from ibl_core.search.gather import Near
from ibl_core.search.points import Cells


class Votes(NamedTuple):
    """The rows behind predictions. Each array is by query and voter, nearest first."""

    rows: Ints
    """Positions in the concept's `predictors`."""
    distances: Floats
    shares: Floats
    """A query's add up to 1."""


class Voters(NamedTuple):
    """Per cell, how many of its instances may vote, and the oldest of those."""

    votes: Ints
    oldest: Ints


@step
def elect(cells: Cells, voters: Voters, near: Near, found: int, reach: float, tally: Floats) -> int:
    """The cell of the oldest voter for the winning class, among the points within `reach`.

    Votes are added to `tally`.
    """
    for at in range(found):
        if near.distance[at] <= reach:
            for cell in range(cells.of_point[near.point[at]], cells.of_point[near.point[at] + 1]):
                tally[cells.label[cell]] += voters.votes[cell]
    winner, most, oldest = -1, 0.0, np.iinfo(np.int64).max
    for at in range(found):
        if near.distance[at] <= reach:
            for cell in range(cells.of_point[near.point[at]], cells.of_point[near.point[at] + 1]):
                votes, age = tally[cells.label[cell]], voters.oldest[cell]
                if voters.votes[cell] and (votes > most or (votes == most and age < oldest)):
                    winner, most, oldest = cell, votes, age
    return winner


@step
def clear_tally(cells: Cells, near: Near, found: int, tally: Floats) -> None:
    """Undo `elect` without a pass over every class."""
    for at in range(found):
        for cell in range(cells.of_point[near.point[at]], cells.of_point[near.point[at] + 1]):
            tally[cells.label[cell]] = 0.0


@step
def plurality(labels: Ints) -> int:
    """The commonest of a few labels, and the first listed of equally common ones. -1 abstains."""
    winner, most = -1, 0
    for label in labels:
        votes = 0
        for other in labels:
            votes += other == label
        if label >= 0 and votes > most:
            winner, most = label, votes
    return winner


def tallies(labels: Ints, votes: Floats | float, classes: int) -> Floats:
    """For each row of labels, the sum of their votes by class."""
    cells = labels + classes * np.arange(len(labels))[:, None]
    votes = np.broadcast_to(votes, labels.shape)
    sums = np.bincount(cells.ravel(), votes.ravel(), len(labels) * classes)
    return sums.astype(float, copy=False).reshape(-1, classes)


def commonest_by_group(groups: Ints, labels: Ints) -> tuple[Ints, Ints]:
    """The groups that have rows, and the commonest label in each; the lowest, in a draw."""
    pairs, counts = np.unique(groups * (labels.max() + 1) + labels, return_counts=True)
    group, label = np.divmod(pairs[np.argsort(-counts, kind="stable")], labels.max() + 1)
    found, first = np.unique(group, return_index=True)
    return found, label[first]


def pluralities(labels: Ints) -> Ints:
    """`plurality` for each row."""
    winners = np.empty(len(labels), np.int64)
    _fill_pluralities(labels, winners)
    return winners


@kernel
def _fill_pluralities(labels: Ints, winners: Ints) -> None:
    for row in range(len(labels)):
        winners[row] = plurality(labels[row])
