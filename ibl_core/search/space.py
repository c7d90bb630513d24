"""Points laid out for searching, by tree or by scan, whichever will cost less."""

import numpy as np

from ibl_core.arrays import Flags, Floats, Ints, Singles
from ibl_core.compiled import kernel
from ibl_core.metric import Metric
from ibl_core.search.gather import Near, gather
from ibl_core.search.layout import LEAF, Layout, Tree, append_all
from ibl_core.search.scan import Embedding, leaf_bounds
from ibl_core.search.tree import build_tree
from ibl_core.threads import Team, blocks

FEWEST_LEAVES_TO_BOUND = 8
"""Below this, measuring every leaf is quicker than bounding them."""
FEWEST_QUERIES_TO_BOUND = 32
_PROBES = 16
_WORTH_SHARING = 30_000


class Space:
    """A layout, and the vectors that bound its loose leaves.

    `metric` must have ranges at least as wide as any that the layout is searched with.
    """

    def __init__(self, points: Floats, layout: Layout, metric: Metric) -> None:
        self.points, self.layout, self.metric = points, layout, metric
        self._scan: tuple[Embedding, Singles, int] | None = None

    @classmethod
    def flat(cls, points: Floats, placed: int, metric: Metric) -> "Space":
        """The first `placed` of `points` as loose points, with room for the others."""
        layout = Layout.empty(Tree.none(points.shape[1]), len(points))
        append_all(layout, points[:placed])
        return cls(points, layout, metric)

    @classmethod
    def treed(cls, points: Floats, placed: int, metric: Metric) -> "Space":
        """The first `placed` of `points` under a tree, with room for the others."""
        return cls(points, build_tree(points[:placed], metric, len(points) - placed), metric)

    def prepare(self, queries: Floats) -> None:
        """Get ready to bound, for these queries, the loose leaves that are full by now."""
        leaves = int(self.layout.loose[0]) // LEAF
        if leaves < FEWEST_LEAVES_TO_BOUND:
            return
        gapped = _gapped(queries)
        if self._scan is None or (gapped & ~self._scan[0].gapped).any():
            gapped |= _gapped(self.points) if self._scan is None else self._scan[0].gapped
            embedding = Embedding(self.metric, self.points, gapped)
            room = self.layout.point.size - self.layout.tree.leaves * LEAF
            vectors, done = np.empty((room, embedding.width), np.float32), 0
        else:
            embedding, vectors, done = self._scan
        loose = self.layout.point[self.layout.tree.leaves :].reshape(-1)
        for start in range(done, leaves * LEAF, 2048):
            part = slice(start, min(start + 2048, leaves * LEAF))
            vectors[part] = embedding.of_points(self.points.take(loose[part], axis=0))
        self._scan = embedding, vectors, leaves * LEAF

    def bounds(self, queries: Floats, threads: Team | None = None) -> Singles:
        """Each query's lower bound for each leaf that `prepare` has got ready."""
        scan = self._scan
        # The gaps can be wrong only if another caller's thread has prepared in the meantime.
        if scan is None or (_gapped(queries) & ~scan[0].gapped).any():
            return np.empty((len(queries), 0), np.float32)
        embedding, vectors, count = scan
        out = np.empty((len(queries), count // LEAF), np.float32)
        embedded = embedding.of_queries(queries)

        def bound(part: slice) -> None:
            leaf_bounds(embedded[part], vectors[:count], out[part])

        if threads and count * embedding.width >= _WORTH_SHARING:
            threads.run(bound, blocks(len(queries), max(-(-len(queries) // threads.size), 64)))
        else:
            bound(slice(None))
        return out


def tree_is_worth_trying(metric: Metric, points: int, queries: int) -> bool:
    """Whether a tree that turns out useless would add little to the scan that follows."""
    width = len(metric.scale)
    margin = 1 if width <= 8 else 6
    build_cost = points * (60 + 5 * width)
    return points >= 16 * LEAF and queries * _scan_cost(metric, points) > margin * build_cost


def tree_wins(space: Space, queries: Floats, candidates: Ints, k: int) -> bool:
    """Whether a few of the queries, tried on the tree, cost less than a scan would."""
    probes = np.ascontiguousarray(queries[:: len(queries) // _PROBES + 1])
    near = Near.space_for(space.layout, k)
    scan_cost = len(probes) * _scan_cost(space.metric, int(space.layout.size.sum()))
    affordable = scan_cost / (60 + 12 * len(space.metric.scale))
    _probe(
        space.layout, space.metric, probes, np.empty(0, np.float32), candidates, near, affordable
    )
    return bool(near.measured[0] < affordable)


def _scan_cost(metric: Metric, points: int) -> float:
    """Nanoseconds for one query. Only the ratios to the other costs here matter."""
    columns = np.where(metric.nominal, np.clip(metric.high + 1, 1, 16), 1).sum()
    return float(points * (0.1 + 0.02 * columns))


def _gapped(rows: Floats) -> Flags:
    missing = np.isnan(rows)
    return np.asarray(missing.any(axis=0)) if missing.any() else np.zeros(rows.shape[1], bool)


@kernel
def _probe(
    layout: Layout,
    metric: Metric,
    queries: Floats,
    bounds: Singles,
    candidates: Ints,
    near: Near,
    most_leaves: float,
) -> None:
    for query in range(len(queries)):
        if near.measured[0] < most_leaves:
            gather(layout, metric, queries[query], bounds, candidates, near)
