"""A k-d tree with a box at every node, for any mix of numeric, nominal and missing values.

Boxes hold raw values, so they stay valid while ranges and weights change.
"""

from typing import NamedTuple

import numpy as np

from ibl_core.arrays import Floats, Ints
from ibl_core.compiled import kernel, step
from ibl_core.metric import Metric, least_missing_cost, raised
from ibl_core.search.layout import LEAF, Layout, Tree
from ibl_core.threads import blocks, team

_LOW, _HIGH, _CAP = range(3)


class _Nodes(NamedTuple):
    """Points sorted into nodes. Node i has the points `order[start[i]:stop[i]]`."""

    order: Ints
    child: Ints
    start: Ints
    stop: Ints
    level: Ints


def build_tree(points: Floats, metric: Metric, room: int) -> Layout:
    """`points` under a tree, with room for more loose ones."""
    nodes = _split(points, metric, LEAF)
    count = len(nodes.child)
    box = np.empty((count, points.shape[1], 3))
    tree = Tree(nodes.child.copy(), box, (count + 1) // 2, int(nodes.level.max()) + 1)
    layout = Layout.empty(tree, room)

    def fill(part: slice) -> None:
        _fill_leaves(layout, points, metric, nodes, part.start, part.stop)

    with team() as threads:
        threads.run(fill, blocks(count, 4096))
    _join_boxes(tree)
    return layout


def local_order(points: Floats, metric: Metric) -> Ints:
    """An order in which near points come together, so that searches from them share the cache."""
    return _split(points, metric, 4 * LEAF).order


def _split(points: Floats, metric: Metric, leaf_size: int) -> _Nodes:
    # Room for leaves of one point each; pages that are never touched cost nothing.
    nodes = _Nodes(np.arange(len(points)), *np.empty((4, 2 * len(points)), np.int64))
    count = _split_all(points, metric, leaf_size, nodes, np.empty(points.shape[1]))
    return _Nodes(nodes.order, *(column[:count] for column in nodes[1:]))


@step
def box_bound(metric: Metric, query: Floats, box: Floats) -> float:
    """No point in the box is nearer to `query` than this."""
    total = 0.0
    for attribute in range(len(query)):
        here = query[attribute]
        if here == here:
            gap = max(max(box[attribute, _LOW] - here, here - box[attribute, _HIGH]), 0.0)
            square = raised(metric, gap * metric.scale[attribute])
            square = square if square < box[attribute, _CAP] else box[attribute, _CAP]
        else:
            square = least_missing_cost(metric, attribute)
        if metric.weight[attribute] > 0:
            total += metric.weight[attribute] * square
    return total


@step
def _choose_cut(points: Floats, metric: Metric, members: Ints, spread: Floats) -> tuple[int, float]:
    """The attribute that adds most to distances in a sample of `members`, and where to cut it."""
    half = len(members) // 2
    stride = half // min(6 + len(members) // 64, 128)
    for attribute in range(len(spread)):
        spread[attribute] = 0.0
    for at in range(0, half, stride):
        one, other = points[members[at]], points[members[at + half]]
        for attribute in range(len(spread)):
            gap = (one[attribute] - other[attribute]) * metric.scale[attribute]
            either = one[attribute] == one[attribute] or other[attribute] == other[attribute]
            spread[attribute] += gap * gap if gap * gap < 1.0 else 1.0 * either
    best = 0
    for attribute in range(len(spread)):
        spread[attribute] *= metric.weight[attribute]
        if spread[attribute] > spread[best]:
            best = attribute
    total, present, low, high = 0.0, 0, np.inf, -np.inf
    for at in range(0, half, stride):
        for value in (points[members[at], best], points[members[at + half], best]):
            if value == value:
                total, present = total + value, present + 1
                low, high = min(low, value), max(high, value)
    # Missing values go right of every cut, so where they add most, cut off just them.
    missing = 2 * -(-half // stride) - present
    span = (high - low) * metric.scale[best]
    return best, np.inf if 6 * missing > span * span * present else total / present


@kernel
def _split_all(points: Floats, metric: Metric, leaf_size: int, out: _Nodes, spread: Floats) -> int:
    """Depth first, which keeps a subtree's points in cache. Returns the number of nodes."""
    order, child, start, stop, level = out
    start[0], stop[0], level[0], child[0] = 0, len(points), 0, -1
    node, nodes, leaves = 0, 1, 0
    while node >= 0:
        members = order[start[node] : stop[node]]
        later = child[node]  # Until a node is split, this links it to the next one waiting.
        if len(members) <= leaf_size:
            child[node] = ~leaves
            node, leaves = later, leaves + 1
            continue
        attribute, cut = _choose_cut(points, metric, members, spread)
        left = 0
        for at in range(len(members)):
            member = members[at]
            members[at] = members[left]
            members[left] = member
            left += points[member, attribute] <= cut
        if left == 0 or left == len(members):
            left = len(members) // 2
        start[nodes], stop[nodes] = start[node], start[node] + left
        start[nodes + 1], stop[nodes + 1] = start[node] + left, stop[node]
        level[nodes] = level[nodes + 1] = level[node] + 1
        child[node], child[nodes], child[nodes + 1] = nodes, nodes + 1, later
        node, nodes = nodes, nodes + 2
    return nodes


@kernel
def _fill_leaves(
    layout: Layout, points: Floats, metric: Metric, nodes: _Nodes, first: int, last: int
) -> None:
    """Copy the points of the bottom nodes among these into their leaves, and set their boxes."""
    for node in range(first, last):
        leaf = ~nodes.child[node]
        if leaf < 0:
            continue
        members = nodes.order[nodes.start[node] : nodes.stop[node]]
        layout.size[leaf] = len(members)
        for slot in range(len(members)):
            layout.point[leaf, slot] = members[slot]
        for attribute in range(points.shape[1]):
            column, box = layout.columns[leaf, attribute], layout.tree.box[node, attribute]
            low, high, has_gap = np.inf, -np.inf, False
            for slot in range(len(members)):
                value = column[slot] = points[np.uint64(members[slot]), attribute]
                low = value if value < low else low
                high = value if value > high else high
                has_gap |= value != value
            is_capped = has_gap or metric.nominal[attribute]
            box[_LOW], box[_HIGH] = low, high
            box[_CAP] = least_missing_cost(metric, attribute) if is_capped else np.inf


@kernel
def _join_boxes(tree: Tree) -> None:
    for node in range(len(tree.child) - 1, -1, -1):
        below = tree.child[node]
        for attribute in range(tree.box.shape[1] if below >= 0 else 0):
            one, other = tree.box[below, attribute], tree.box[below + 1, attribute]
            tree.box[node, attribute, _LOW] = min(one[_LOW], other[_LOW])
            tree.box[node, attribute, _HIGH] = max(one[_HIGH], other[_HIGH])
            tree.box[node, attribute, _CAP] = min(one[_CAP], other[_CAP])
