"""Lowe's rule for dropping rows that VSM has no need of."""

from typing import NamedTuple

import numpy as np

from ibl_core.arrays import Flags, Floats, Ints
from ibl_core.compiled import kernel, step
from ibl_core.concept import Concept, Instances
from ibl_core.learners.base import SubsetClassifier
from ibl_core.learners.vsm import NEIGHBOURS, VSM, kernel_shares
from ibl_core.search.index import Index

_SURE = 0.6
_WORTH_ANOTHER_PASS = 0.05
_QUEUED = 4 * NEIGHBOURS
_UNSURE, _UNKNOWN = -1, -2


class EditedVSM(VSM, SubsetClassifier):
    """VSM, less each row whose ten neighbours it puts in one class, each with probability above
    0.6, whatever the row's own label (Lowe, 1995). Rows go one at a time, pass after pass.

    >>> len(EditedVSM().fit([[x] for x in range(400)], [0] * 200 + [1] * 200).sample_indices_) < 80
    True
    """

    def _learn(self, concept: Concept, rows: Instances) -> Concept:
        concept = super()._learn(concept, rows)
        while True:
            before, concept = len(concept.stored), _one_pass(concept)
            if before - len(concept.stored) < _WORTH_ANOTHER_PASS * before:
                return concept


class _Queues(NamedTuple):
    """Each row's nearest others at the last search, and room to weigh one row's neighbours."""

    row: Ints
    distance: Floats
    labels: Ints
    is_kept: Flags
    voters: Ints
    voter_distance: Floats
    share: Floats


def _one_pass(concept: Concept) -> Concept:
    rows, done = concept.stored, 0
    while done < len(rows) and len(rows) > NEIGHBOURS + 1:
        index = Index(rows.values, concept.metric)
        queues = _Queues(
            *index.nearest(rows.values, _QUEUED, own=np.arange(len(rows))),
            rows.labels,
            np.ones(len(rows), bool),
            np.empty((2, NEIGHBOURS), np.int64),
            np.empty(NEIGHBOURS),
            np.empty(NEIGHBOURS),
        )
        reached = _drop_from(queues, done, concept.state["kernel_width"])
        done = int(queues.is_kept[:reached].sum())
        rows = rows.take(np.flatnonzero(queues.is_kept))
    return concept.holding(rows)


@kernel
def _drop_from(queues: _Queues, first: int, width: float) -> int:
    """Returns the row at which a queue ran out, or the number of rows."""
    neighbours = queues.voters[0]
    for row in range(first, len(queues.row)):
        if not _list_nearest(queues, row, neighbours):
            return row
        shared = _UNKNOWN
        for neighbour in neighbours:
            verdict = _sure_class(queues, neighbour, width)
            if verdict == _UNKNOWN:
                return row
            shared = verdict if shared in (_UNKNOWN, verdict) else _UNSURE
            if shared == _UNSURE:
                break
        queues.is_kept[row] = shared == _UNSURE
    return len(queues.row)


@step
def _list_nearest(queues: _Queues, row: int, out: Ints) -> bool:
    count = 0
    for rank, other in enumerate(queues.row[row]):
        if count < NEIGHBOURS and queues.is_kept[other]:
            out[count], queues.voter_distance[count] = other, queues.distance[row, rank]
            count += 1
    return count == NEIGHBOURS


@step
def _sure_class(queues: _Queues, row: int, width: float) -> int:
    voters = queues.voters[1]
    if not _list_nearest(queues, row, voters):
        return _UNKNOWN
    kernel_shares(queues.voter_distance, width, queues.share)
    for voter in voters:
        probability = 0.0
        for rank, other in enumerate(voters):
            probability += queues.share[rank] * (queues.labels[other] == queues.labels[voter])
        if probability > _SURE:
            return int(queues.labels[voter])
    return _UNSURE
