"""Where points lie: columnar leaves, the first under a tree, the rest in order of arrival."""

from typing import NamedTuple

import numpy as np

from ibl_core.arrays import Floats, Ints
from ibl_core.compiled import kernel, step

LEAF = 32
"""Points in a full leaf."""


class Tree(NamedTuple):
    """A binary tree over the first `leaves` leaves. Node 0 is the root, if there is one."""

    child: Ints
    """A node's first child, with the second right after it; or `~leaf` at the bottom."""
    box: Floats
    """Per node and attribute: the lowest value, the highest, and a cap on the squared gap."""
    leaves: int
    depth: int

    @classmethod
    def none(cls, width: int) -> "Tree":
        return cls(np.empty(0, np.int64), np.empty((0, width, 3)), 0, 0)


class Layout(NamedTuple):
    columns: Floats
    """Raw values by leaf, attribute and slot."""
    point: Ints
    """The point in each slot of each leaf."""
    size: Ints
    tree: Tree
    loose: Ints
    """One number, which kernels may raise: how many points lie after the tree's leaves."""

    @classmethod
    def empty(cls, tree: Tree, room: int) -> "Layout":
        """Unfilled leaves for `tree` and for `room` loose points."""
        leaves = tree.leaves + -(-room // LEAF)
        return cls(
            np.zeros((leaves, tree.box.shape[1], LEAF)),
            np.empty((leaves, LEAF), np.int64),
            np.zeros(leaves, np.int64),
            tree,
            np.zeros(1, np.int64),
        )


@step
def append(layout: Layout, point: int, values: Floats) -> None:
    """Add a loose point."""
    leaf, slot = layout.tree.leaves + layout.loose[0] // LEAF, layout.loose[0] % LEAF
    for attribute in range(len(values)):
        layout.columns[leaf, attribute, slot] = values[attribute]
    layout.point[leaf, slot] = point
    layout.size[leaf] += 1
    layout.loose[0] += 1


@kernel
def append_all(layout: Layout, points: Floats) -> None:
    for point in range(len(points)):
        append(layout, point, points[point])
