"""Exact searches over a fixed set of rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ibl_core.arrays import Floats, Ints, Singles
from ibl_core.compiled import kernel, step
from ibl_core.metric import TIE, Metric
from ibl_core.search import space as spaces
from ibl_core.search.gather import Near, gather
from ibl_core.search.layout import LEAF, Layout
from ibl_core.search.points import Cells, find_cells, find_common_points
from ibl_core.search.space import Space
from ibl_core.search.tree import local_order
from ibl_core.search.voting import Voters, clear_tally, elect
from ibl_core.threads import blocks, team

_SCAN_BLOCK = 256
_TREE_BLOCK = 2048
_MOST_BOUNDS = 1 << 24
_CACHED_BYTES = 1 << 20
_FEWEST_TO_COLLAPSE = 512


class _Block(NamedTuple):
    """Some queries, with all that `gather` needs for them."""

    layout: Layout
    metric: Metric
    candidates: Ints
    queries: Floats
    place: Ints
    """Each query's row in the output."""
    bounds: Singles
    near: Near


class Index:
    """Rows, oldest first, ready to be searched. Labels are class codes, needed only to vote.

    The layout is chosen on first use, and again once enough queries have come to repay a tree.
    """

    def __init__(self, rows: Floats, metric: Metric, labels: Ints | None = None) -> None:
        rows = np.require(rows, np.float64, ["C", "W"])
        points = find_common_points(rows)
        cells = find_cells(points, np.zeros(len(rows), np.int64) if labels is None else labels)
        self.metric = metric.copy()
        self._rows, self._cells = len(rows), cells
        self._classes = int(cells.label.max()) + 1
        if len(points.first_row) == len(rows):
            self._points, self._candidates = rows, np.ones(len(rows), np.int64)
            self._voters = Voters(self._candidates, cells.row)
        else:
            self._points = rows[points.first_row]
            self._candidates = np.diff(cells.start[cells.of_point])
            self._voters = Voters(np.diff(cells.start), cells.row[cells.start[:-1]])
        self._space: Space | None = None
        self._queries_seen = 0
        self._tree_tried = False

    def classify(self, queries: Floats) -> Ints:
        """Each query's class by its nearest row, under the tie rule."""
        queries = np.require(queries, np.float64, ["C", "W"])
        if len(queries) < _FEWEST_TO_COLLAPSE:
            return self._vote(queries)
        points = find_common_points(queries)
        if len(points.first_row) == len(queries):
            return self._vote(queries)
        return self._vote(queries[points.first_row])[points.of_row]

    def nearest(self, queries: Floats, k: int, own: Ints | None = None) -> tuple[Ints, Floats]:
        """Positions and squared distances of the k nearest rows, or of all if there are fewer.

        They come nearest first and tied rows oldest first, so a tie at the edge goes to the oldest.
        `own` is a position to leave out for each query. Distance could not tell a row from its
        duplicates, and with missing values a row is not even at distance 0 from itself.
        """
        spare = int(own is not None)
        k = min(k, self._rows - spare)
        left_out = np.full(len(queries), -1) if own is None else np.array(own, np.int64)
        rows, distances = np.empty((len(queries), k), np.int64), np.empty((len(queries), k))

        def rank(block: _Block) -> None:
            _rank_block(block, self._cells, left_out, rows, distances)

        if k:
            self._search(queries, k + spare, rank)
        return rows, distances

    def _vote(self, queries: Floats) -> Ints:
        winners = np.empty(len(queries), np.int64)

        def vote(block: _Block) -> None:
            _vote_block(block, self._cells, self._voters, winners, np.zeros(self._classes))

        self._search(queries, 1, vote)
        return winners

    def _search(self, queries: Floats, k: int, job: Callable[[_Block], None]) -> None:
        queries = np.require(queries, np.float64, ["C", "W"])
        space = self._space_for(queries, k)
        layout, order = space.layout, np.arange(len(queries))
        size = _TREE_BLOCK if layout.tree.leaves else _SCAN_BLOCK
        size = max(min(size, _MOST_BOUNDS * LEAF // max(int(layout.loose[0]), 1)), 16)
        if layout.tree.leaves and len(queries) > size and layout.columns.nbytes > _CACHED_BYTES:
            order = local_order(queries, self.metric)

        def search(part: slice) -> None:
            some, near = queries.take(order[part], axis=0), Near.space_for(layout, k)
            bounds = space.bounds(some)
            job(_Block(layout, self.metric, self._candidates, some, order[part], bounds, near))

        with team() as threads:
            threads.run(search, blocks(len(queries), size))

    def _space_for(self, queries: Floats, k: int) -> Space:
        self._queries_seen += len(queries)
        count, space = len(self._points), self._space
        if not self._tree_tried and spaces.tree_is_worth_trying(
            self.metric, count, self._queries_seen
        ):
            self._tree_tried = True
            treed = Space(self._points, count, self.metric, self.metric, tree=True)
            if spaces.tree_wins(treed, queries, self._candidates, k):
                space = treed
        space = space or Space(self._points, count, self.metric, self.metric, tree=False)
        self._space = space
        if self._queries_seen >= spaces.FEWEST_QUERIES_TO_BOUND:
            space.prepare(queries)
        return space


@step
def _gather(block: _Block, at: int) -> int:
    query, bounds = block.queries[at], block.bounds[at]
    return gather(block.layout, block.metric, query, bounds, block.candidates, block.near)


@kernel
def _vote_block(block: _Block, cells: Cells, voters: Voters, winners: Ints, tally: Floats) -> None:
    for at, query in enumerate(block.place):
        found = _gather(block, at)
        winners[query] = cells.label[elect(cells, voters, block.near, found, np.inf, tally)]
        clear_tally(cells, block.near, found, tally)


@kernel
def _rank_block(block: _Block, cells: Cells, left_out: Ints, rows: Ints, distances: Floats) -> None:
    near = block.near
    for number, query in enumerate(block.place):
        found = _gather(block, number)
        _sort_by_distance(near, found)
        ranked, ranked_distance = rows[query], distances[query]
        filled, tie_start, reach = 0, 0, -1.0
        for at in range(found):
            point, distance = near.point[at], near.distance[at]
            for cell in range(cells.of_point[point], cells.of_point[point + 1]):
                for member in range(cells.start[cell], cells.start[cell + 1]):
                    row, place = cells.row[member], filled
                    if row == left_out[query]:
                        continue
                    if distance > reach:
                        tie_start, reach = filled, distance * TIE
                    while place > tie_start and ranked[place - 1] > row:
                        if place < len(ranked):
                            ranked[place] = ranked[place - 1]
                            ranked_distance[place] = ranked_distance[place - 1]
                        place -= 1
                    if place == len(ranked):
                        break  # The cell's later rows are younger still.
                    ranked[place], ranked_distance[place] = row, distance
                    filled = min(filled + 1, len(ranked))


@step
def _sort_by_distance(near: Near, found: int) -> None:
    """Shell sort: two arrays in step, in place, and quick on the usual handful of points."""
    gap = 1
    while gap < found // 9:
        gap = 3 * gap + 1
    while gap:
        for at in range(gap, found):
            point, distance, place = near.point[at], near.distance[at], at
            while place >= gap and near.distance[place - gap] > distance:
                near.point[place] = near.point[place - gap]
                near.distance[place] = near.distance[place - gap]
                place -= gap
            near.point[place], near.distance[place] = point, distance
        gap //= 3
