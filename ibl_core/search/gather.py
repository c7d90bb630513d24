"""For one query, every point as near as its k-th nearest candidate, ties included."""

from typing import NamedTuple

import numpy as np

from ibl_core.arrays import Floats, Ints, Singles
from ibl_core.compiled import step
from ibl_core.metric import TIE, Metric, measure
from ibl_core.search.layout import LEAF, Layout
from ibl_core.search.tree import box_bound


class Near(NamedTuple):
    """One thread's working space. `gather` leaves its answer in `point` and `distance`."""

    point: Ints
    distance: Floats
    best: Floats
    """A max-heap of the k least distances to candidates so far."""
    leaf: Floats
    likeliest: Ints
    """The loose leaves with the least bounds. Measuring them first rules out most others."""
    waiting: Ints
    waiting_bound: Floats
    work: Ints
    """One number: the work done so far, with 1 for a fork in the tree and 3 for a leaf."""

    @classmethod
    def space_for(cls, layout: Layout, k: int) -> "Near":
        slots, depth = layout.point.size, layout.tree.depth + 1
        return cls(
            np.empty(slots, np.int64),
            np.empty(slots),
            np.empty(k),
            np.empty(LEAF),
            np.empty(min(k, 32), np.int64),
            np.empty(depth, np.int64),
            np.empty(depth),
            np.zeros(1, np.int64),
        )


@step
def gather(
    layout: Layout, metric: Metric, query: Floats, bounds: Singles, candidates: Ints, near: Near
) -> int:
    """Fill `near` and return how many points it holds: all of them, if candidates are too few.

    `candidates` counts the rows at each point that count toward k. `bounds` has a lower bound for
    each of the first loose leaves; any further ones are measured. It is used up.
    """
    for rank in range(len(near.best)):
        near.best[rank] = np.inf
    tree = layout.tree
    waiting = min(tree.leaves, 1)
    near.waiting[0], near.waiting_bound[0] = 0, 0.0
    loose_leaves = (layout.loose[0] + LEAF - 1) // LEAF
    likely = _list_likeliest(bounds, near.likeliest)
    found = tried = cursor = 0
    while True:
        reach = near.best[0] * TIE
        if waiting:
            waiting -= 1
            if near.waiting_bound[waiting] > reach:
                continue
            below = tree.child[near.waiting[waiting]]
            if below >= 0:
                first = box_bound(metric, query, tree.box[below])
                second = box_bound(metric, query, tree.box[below + 1])
                swap = int(second < first)
                near.waiting[waiting], near.waiting[waiting + 1] = below + 1 - swap, below + swap
                near.waiting_bound[waiting] = max(first, second)
                near.waiting_bound[waiting + 1] = min(first, second)
                waiting += 2
                near.work[0] += 1
                continue
            leaf = ~below
        elif tried < likely and bounds[near.likeliest[tried]] <= reach:
            leaf = tree.leaves + near.likeliest[tried]
            bounds[near.likeliest[tried]] = np.nan
            tried += 1
        else:
            cursor = _next_within(bounds, cursor, reach)
            if cursor >= loose_leaves:
                break
            leaf = tree.leaves + cursor
            cursor += 1
        found = _visit(layout, metric, query, leaf, candidates, near, found)
    return _keep_within(near, found, near.best[0] * TIE)


@step
def _list_likeliest(bounds: Singles, leaves: Ints) -> int:
    count, leaf, bar = 0, 0, np.inf
    while leaf < len(bounds):
        place = min(count, len(leaves) - 1)
        while place and bounds[leaves[place - 1]] > bounds[leaf]:
            leaves[place] = leaves[place - 1]
            place -= 1
        leaves[place], count = leaf, min(count + 1, len(leaves))
        if count == len(leaves):
            bar = bounds[leaves[count - 1]]
        leaf = _next_within(bounds, leaf + 1, bar)
    return count


@step
def _next_within(bounds: Singles, leaf: int, reach: float) -> int:
    """The first leaf from `leaf` on that `bounds` does not put beyond `reach`."""
    rest = bounds[leaf:]
    for at in range(len(rest)):
        if rest[at] <= reach:
            return leaf + at
    return leaf + len(rest)


@step
def _visit(
    layout: Layout,
    metric: Metric,
    query: Floats,
    leaf: int,
    candidates: Ints,
    near: Near,
    found: int,
) -> int:
    measure(metric, query, layout.columns[leaf], near.leaf)
    near.work[0] += 3
    reach = near.best[0] * TIE
    for slot in range(layout.size[leaf]):
        distance = near.leaf[slot]
        if distance <= reach:
            point = layout.point[leaf, slot]
            near.point[found], near.distance[found] = point, distance
            found += 1
            for _ in range(candidates[point]):
                if distance >= near.best[0]:
                    break
                _replace_largest(near.best, distance)
            reach = near.best[0] * TIE
    return found


@step
def _replace_largest(heap: Floats, value: float) -> None:
    hole = 0
    while 2 * hole + 1 < len(heap):
        below = 2 * hole + 1
        if below + 1 < len(heap) and heap[below + 1] > heap[below]:
            below += 1
        if heap[below] <= value:
            break
        heap[hole], hole = heap[below], below
    heap[hole] = value


@step
def _keep_within(near: Near, found: int, reach: float) -> int:
    kept = 0
    for at in range(found):
        near.point[kept], near.distance[kept] = near.point[at], near.distance[at]
        kept += near.distance[at] <= reach
    return kept
