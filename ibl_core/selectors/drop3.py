"""The third decremental reduction procedure."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ibl_core.arrays import Flags, Ints
from ibl_core.compiled import kernel, step
from ibl_core.concept import Concept, Instances, members_by_class
from ibl_core.metric import Metric
from ibl_core.search.index import Index
from ibl_core.search.ties import tied_order
from ibl_core.search.voting import plurality
from ibl_core.selectors.base import Selector
from ibl_core.selectors.enn import NEIGHBOURS, edited

_WATCHED = NEIGHBOURS + 1
_QUEUED = 32
_NOBODY = -1


class DROP3(Selector):
    """After ENN, and furthest from another class first, drops each row without which its
    associates are classified at least as well (Wilson and Martinez, 2000).

    A row's associates are the training rows, kept or not, that have it among their neighbours.
    Three neighbours vote, in prediction too.

    >>> len(DROP3().fit([[x] for x in range(100)], [0] * 50 + [1] * 50).sample_indices_)
    6
    """

    def _select(self, concept: Concept, rows: Instances) -> Concept:
        kept = edited(concept.metric, rows)
        order = kept[_furthest_from_enemies_first(concept.metric, rows.take(kept))]
        graph = _Graph.of(len(rows), kept)
        _refill(graph, concept.metric, rows, np.arange(len(rows)))
        _watch_all(graph)
        while len(order := order[_drop_in_order(graph, rows.labels, order) :]):
            running_low = graph.next_queued > _QUEUED // 2
            _refill(graph, concept.metric, rows, np.flatnonzero(running_low))
        return replace(concept.holding(rows.take(np.flatnonzero(graph.is_kept))), k=NEIGHBOURS)


class _Graph(NamedTuple):
    is_kept: Flags
    watched: Ints
    """Each row's nearest kept rows, in order: those that vote, and one to step in."""
    queue: Ints
    """Its nearest kept rows at the last search, from which `watched` is topped up."""
    next_queued: Ints
    first_link: Ints
    """A row's associates form a list of links. Link i belongs to row i // _WATCHED."""
    next_link: Ints
    voters: Ints

    @classmethod
    def of(cls, rows: int, kept: Ints) -> "_Graph":
        shapes = (rows, _WATCHED), (rows, _QUEUED), rows, rows, rows * _WATCHED, NEIGHBOURS
        return cls(np.isin(np.arange(rows), kept), *(np.full(shape, _NOBODY) for shape in shapes))


def _furthest_from_enemies_first(metric: Metric, rows: Instances) -> Ints:
    distance = np.full(len(rows), np.inf)
    for members in members_by_class(rows.labels):
        if len(members) < len(rows):
            enemies = Index(np.delete(rows.values, members, axis=0), metric)
            distance[members] = enemies.nearest(rows.values[members], 1)[1][:, 0]
    return tied_order(distance, descending=True)


def _refill(graph: _Graph, metric: Metric, rows: Instances, whose: Ints) -> None:
    kept = np.flatnonzero(graph.is_kept)
    index = Index(rows.values[kept], metric)
    graph.queue[whose], graph.next_queued[whose] = _NOBODY, 0
    inside, outside = whose[graph.is_kept[whose]], whose[~graph.is_kept[whose]]
    for group, own in ((inside, np.searchsorted(kept, inside)), (outside, None)):
        nearest, _ = index.nearest(rows.values[group], _QUEUED, own)
        graph.queue[group, : nearest.shape[1]] = kept[nearest]


@kernel
def _watch_all(graph: _Graph) -> None:
    for link in range(len(graph.next_link)):
        row, rank = divmod(link, _WATCHED)
        _watch(graph, link, rank, graph.queue[row, rank])


@step
def _watch(graph: _Graph, link: int, rank: int, neighbour: int) -> None:
    graph.watched[link // _WATCHED, rank] = neighbour
    if neighbour != _NOBODY:
        graph.next_link[link], graph.first_link[neighbour] = graph.first_link[neighbour], link


@kernel
def _drop_in_order(graph: _Graph, labels: Ints, order: Ints) -> int:
    """Returns how many rows it has dealt with, which is fewer than all if a queue ran out."""
    for at, row in enumerate(order):
        if graph.watched[row, 0] == _NOBODY:
            continue  # The last row stays.
        gain, has_stand_ins, link = 0, True, graph.first_link[row]
        while link != _NOBODY:
            associate = link // _WATCHED
            gain += _is_right(graph, labels, associate, row)
            gain -= _is_right(graph, labels, associate, _NOBODY)
            has_stand_ins &= _advance_queue(graph, associate)
            link = graph.next_link[link]
        if gain >= 0:
            if not has_stand_ins:
                return at
            _drop(graph, row)
    return len(order)


@step
def _is_right(graph: _Graph, labels: Ints, row: int, without: int) -> int:
    count = 0
    for neighbour in graph.watched[row]:
        if count < NEIGHBOURS and neighbour != without and neighbour != _NOBODY:
            graph.voters[count] = labels[neighbour]
            count += 1
    return int(plurality(graph.voters[:count]) == labels[row])


@step
def _advance_queue(graph: _Graph, row: int) -> bool:
    """Move on to the next row to watch, or to `_NOBODY`. False if the queue runs out first."""
    while graph.next_queued[row] < _QUEUED:
        queued = graph.queue[row, graph.next_queued[row]]
        is_new = queued != _NOBODY and graph.is_kept[queued]
        for neighbour in graph.watched[row]:
            is_new &= neighbour != queued
        if is_new or queued == _NOBODY:
            return True
        graph.next_queued[row] += 1
    return False


@step
def _drop(graph: _Graph, row: int) -> None:
    graph.is_kept[row] = False
    link = graph.first_link[row]
    while link != _NOBODY:
        associate, following = link // _WATCHED, graph.next_link[link]
        watched, rank = graph.watched[associate], 0
        for neighbour in watched:
            if neighbour != row:
                watched[rank] = neighbour
                rank += 1
        _watch(graph, link, rank, graph.queue[associate, graph.next_queued[associate]])
        link = following
