"""Points laid out for searching, by tree or by scan, whichever will cost less."""

from typing import Any, NamedTuple

import numpy as np

from ibl_core.arrays import Flags, Floats, Ints, Singles
from ibl_core.compiled import kernel
from ibl_core.metric import Metric
from ibl_core.search.gather import Near, gather
from ibl_core.search.layout import LEAF, Layout, Tree, append_all
from ibl_core.search.scan import MOST_ONE_HOT, Embedding, leaf_bounds
from ibl_core.search.tree import build_tree
from ibl_core.threads import Team, blocks

FEWEST_LEAVES_TO_BOUND = 8
"""Below this, measuring every leaf is quicker than bounding them."""
FEWEST_QUERIES_TO_BOUND = 32
_PROBES = 16
_WORTH_SHARING = 30_000


class _Scan(NamedTuple):
    embedding: Embedding
    vectors: Singles
    leaves: int
    """How many loose leaves have their vectors."""
    refunds: list[Any]


class Space:
    """A layout, and the vectors that bound its loose leaves.

    It may be searched with any ranges from those of `narrowest` to those of `metric`.
    """

    def __init__(
        self, points: Floats, placed: int, narrowest: Metric, metric: Metric, *, tree: bool
    ) -> None:
        """The first `placed` of `points`, under a tree or loose, with room for the others."""
        self.points, self.narrowest, self.metric = points, narrowest, metric
        self._scan: _Scan | None = None
        if tree:
            self.layout = build_tree(points[:placed], metric, len(points) - placed)
        else:
            self.layout = Layout.empty(Tree.none(points.shape[1]), len(points))
            append_all(self.layout, points[:placed])

    def prepare(self, queries: Floats) -> None:
        """Get ready to bound, for these queries, the loose leaves that are full by now."""
        leaves = int(self.layout.loose[0]) // LEAF
        if leaves < FEWEST_LEAVES_TO_BOUND or self.metric.power != 2:
            return
        gapped, scan = _gapped(queries), self._scan
        loose = slice(self.layout.tree.leaves, None)
        point = self.layout.point[loose].reshape(-1)
        if scan is None or (gapped & ~scan.embedding.gapped).any():
            gapped |= _gapped(self.points) if scan is None else scan.embedding.gapped
            embedding = Embedding(self.metric, self.narrowest, self.points, gapped)
            scan = _Scan(embedding, np.empty((len(point), embedding.width), np.float32), 0, [])
        if scan.leaves < leaves:
            for start in range(scan.leaves * LEAF, leaves * LEAF, 2048):
                part = slice(start, min(start + 2048, leaves * LEAF))
                scan.vectors[part] = scan.embedding.of_points(self.points.take(point[part], axis=0))
            refunds = scan.embedding.refunds(self.layout.columns[loose][:leaves])
            self._scan = scan._replace(leaves=leaves, refunds=refunds)

    def bounds(self, queries: Floats, threads: Team | None = None) -> Singles:
        """Each query's lower bound for each leaf that `prepare` has got ready."""
        scan = self._scan
        # The gaps can be wrong only if another caller's thread has prepared in the meantime.
        if scan is None or (_gapped(queries) & ~scan.embedding.gapped).any():
            return np.empty((len(queries), 0), np.float32)
        out = np.empty((len(queries), scan.leaves), np.float32)
        embedded, vectors = scan.embedding.of_queries(queries), scan.vectors[: scan.leaves * LEAF]

        def bound(part: slice) -> None:
            leaf_bounds(embedded[part], vectors, out[part])
            scan.embedding.apply_refunds(scan.refunds, queries[part], out[part])

        if threads and vectors.size >= _WORTH_SHARING:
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
    affordable = scan_cost / (12 + 2.5 * len(space.metric.scale))
    _probe(
        space.layout, space.metric, probes, np.empty(0, np.float32), candidates, near, affordable
    )
    return bool(near.work[0] < affordable)


def _scan_cost(metric: Metric, points: int) -> float:
    """Nanoseconds for one query. Only the ratios to the other costs here matter."""
    if metric.power != 2:  # No matrix product gives these, so every leaf is measured.
        return points * 0.25 * len(metric.scale)
    columns = np.where(metric.nominal & (metric.high < MOST_ONE_HOT), metric.high + 1, 1)
    return float(points * (0.1 + 0.02 * np.maximum(columns, 1).sum()))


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
    most_work: float,
) -> None:
    for query in range(len(queries)):
        if near.work[0] < most_work:
            gather(layout, metric, queries[query], bounds, candidates, near)
