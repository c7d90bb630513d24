"""Exact searches over a fixed set of rows."""

from collections.abc import Callable

import numpy as np

from ibl_core.arrays import Floats, Ints, Singles
from ibl_core.compiled import kernel, step
from ibl_core.metric import TIE, Metric
from ibl_core.search import space as spaces
from ibl_core.search.gather import Near, gather
from ibl_core.search.layout import LEAF, Layout
from ibl_core.search.points import Cells, find_cells, find_points
from ibl_core.search.space import Space
from ibl_core.search.voting import Voters, clear_tally, elect
from ibl_core.threads import blocks, team

_SCAN_BLOCK = 256
_TREE_BLOCK = 2048
_MOST_BOUNDS = 1 << 24


class Index:
    """Rows, oldest first, ready to be searched. Labels are class codes, needed only to vote.

    The layout is chosen on first use, and again once enough queries have come to repay a tree.
    """

    def __init__(self, rows: Floats, metric: Metric, labels: Ints | None = None) -> None:
        rows = np.require(rows, np.float64, ["C", "W"])
        points = find_points(rows)
        self.metric = Metric.of(
            metric.nominal, metric.low, metric.high, metric.weight, metric.farthest
        )
        self._rows = len(rows)
        self._points = rows if len(points.first_row) == len(rows) else rows[points.first_row]
        self._cells = cells = find_cells(
            points, np.zeros(len(rows), int) if labels is None else labels
        )
        self._voters = Voters(np.diff(cells.start), cells.row[cells.start[:-1]])
        self._candidates = np.diff(cells.start[cells.of_point])
        self._space: Space | None = None
        self._queries_seen = 0
        self._tree_tried = False

    def classify(self, queries: Floats) -> Ints:
        """Each query's class by its nearest row, under the tie rule."""
        return self._vote(queries, None)

    def votes(self, queries: Floats, classes: int) -> tuple[Ints, Floats]:
        """Each query's class, and how many of its tied nearest rows have each class."""
        tallies = np.zeros((len(queries), classes))
        return self._vote(queries, tallies), tallies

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

        def rank(part: slice, block: Floats, layout: Layout, bounds: Singles, near: Near) -> None:
            _rank_block(
                layout,
                self.metric,
                block,
                bounds,
                self._candidates,
                near,
                self._cells,
                left_out[part],
                rows[part],
                distances[part],
            )

        if k:
            self._search(queries, k + spare, rank)
        return rows, distances

    def _vote(self, queries: Floats, tallies: Floats | None) -> Ints:
        winners = np.empty(len(queries), np.int64)
        classes = self._cells.label.max() + 1

        def vote(part: slice, block: Floats, layout: Layout, bounds: Singles, near: Near) -> None:
            _vote_block(
                layout,
                self.metric,
                block,
                bounds,
                self._candidates,
                near,
                self._cells,
                self._voters,
                winners[part],
                np.zeros((1, classes)) if tallies is None else tallies[part],
                tallies is not None,
            )

        self._search(queries, 1, vote)
        return winners

    def _search(
        self, queries: Floats, k: int, job: Callable[[slice, Floats, Layout, Singles, Near], None]
    ) -> None:
        queries = np.require(queries, np.float64, ["C", "W"])
        space = self._space_for(queries, k)
        layout = space.layout
        size = _TREE_BLOCK if layout.tree.leaves else _SCAN_BLOCK
        size = max(min(size, _MOST_BOUNDS * LEAF // max(int(layout.loose[0]), 1)), 16)

        def search(part: slice) -> None:
            block = queries[part]
            job(part, block, layout, space.bounds(block), Near.space_for(layout, k))

        with team() as threads:
            threads.run(search, blocks(len(queries), size))

    def _space_for(self, queries: Floats, k: int) -> Space:
        self._queries_seen += len(queries)
        count, space = len(self._points), self._space
        if not self._tree_tried and spaces.tree_is_worth_trying(
            self.metric, count, self._queries_seen
        ):
            self._tree_tried = True
            treed = Space.treed(self._points, count, self.metric)
            if spaces.tree_wins(treed, queries, self._candidates, k):
                space = treed
        self._space = space = space or Space.flat(self._points, count, self.metric)
        if self._queries_seen >= spaces.FEWEST_QUERIES_TO_BOUND:
            space.prepare(queries)
        return space


@kernel
def _vote_block(
    layout: Layout,
    metric: Metric,
    queries: Floats,
    bounds: Singles,
    candidates: Ints,
    near: Near,
    cells: Cells,
    voters: Voters,
    winners: Ints,
    tallies: Floats,
    keep_tallies: bool,
) -> None:
    for query in range(len(queries)):
        found = gather(layout, metric, queries[query], bounds[query], candidates, near)
        tally = tallies[query if keep_tallies else 0]
        winners[query] = elect(cells, voters, near, found, np.inf, tally)
        if not keep_tallies:
            clear_tally(cells, near, found, tally)


@kernel
def _rank_block(
    layout: Layout,
    metric: Metric,
    queries: Floats,
    bounds: Singles,
    candidates: Ints,
    near: Near,
    cells: Cells,
    left_out: Ints,
    rows: Ints,
    distances: Floats,
) -> None:
    for query in range(len(queries)):
        found = gather(layout, metric, queries[query], bounds[query], candidates, near)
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
