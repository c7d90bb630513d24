"""A k-d tree with a box at every node, for any mix of numeric, nominal and missing values.

Boxes hold raw values, so they stay valid while ranges and weights change.
"""

import numpy as np

from ibl_core.arrays import Floats, Ints
from ibl_core.compiled import kernel, step
from ibl_core.metric import Metric, least_missing_cost
from ibl_core.search.layout import LEAF, Layout, Tree, put

_LOW, _HIGH, _CAP = range(3)


def build_tree(points: Floats, metric: Metric, room: int) -> Layout:
    """`points` under a tree, with room for more loose ones."""
    order = np.arange(len(points))
    # Room for leaves of one point each; pages that are never touched cost nothing.
    child, start, stop, level = np.empty((4, 2 * len(points)), np.int64)
    spread = np.empty(points.shape[1])
    nodes = _split_all(points, metric, order, child, start, stop, level, spread)
    box = np.empty((nodes, points.shape[1], 3))
    tree = Tree(child[:nodes].copy(), box, (nodes + 1) // 2, int(level[:nodes].max()) + 1)
    layout = Layout.empty(tree, room)
    _fill(layout, points, metric, order, start, stop)
    return layout


@step
def box_bound(metric: Metric, query: Floats, box: Floats) -> float:
    """No point in the box is nearer to `query` than this."""
    total = 0.0
    for attribute in range(len(query)):
        here = query[attribute]
        if here == here:
            gap = max(max(box[attribute, _LOW] - here, here - box[attribute, _HIGH]), 0.0)
            gap *= metric.scale[attribute]
            square = gap * gap if gap * gap < box[attribute, _CAP] else box[attribute, _CAP]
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
def _split_all(
    points: Floats,
    metric: Metric,
    order: Ints,
    child: Ints,
    start: Ints,
    stop: Ints,
    level: Ints,
    spread: Floats,
) -> int:
    """Depth first, which keeps a subtree's points in cache. Returns the number of nodes."""
    start[0], stop[0], level[0], child[0] = 0, len(points), 0, -1
    node, nodes, leaves = 0, 1, 0
    while node >= 0:
        members = order[start[node] : stop[node]]
        later = child[node]  # Until a node is split, this links it to the next one waiting.
        if len(members) <= LEAF:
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
def _fill(
    layout: Layout, points: Floats, metric: Metric, order: Ints, start: Ints, stop: Ints
) -> None:
    """Copy the points into their leaves and set the boxes, children before parents."""
    child, box = layout.tree.child, layout.tree.box
    for node in range(len(child) - 1, -1, -1):
        below = child[node]
        if below < 0:
            for at in range(start[node], stop[node]):
                put(layout, ~below, order[at], points[order[at]])
        for attribute in range(box.shape[1]):
            if below < 0:
                low, high, cap = np.inf, -np.inf, 1.0 if metric.nominal[attribute] else np.inf
                for slot in range(layout.size[~below]):
                    value = layout.columns[~below, attribute, slot]
                    low = value if value < low else low
                    high = value if value > high else high
                    if value != value:
                        cap = least_missing_cost(metric, attribute)
            else:
                one, other = box[below, attribute], box[below + 1, attribute]
                low, high = min(one[_LOW], other[_LOW]), max(one[_HIGH], other[_HIGH])
                cap = min(one[_CAP], other[_CAP])
            box[node, attribute, _LOW] = low
            box[node, attribute, _HIGH] = high
            box[node, attribute, _CAP] = cap
