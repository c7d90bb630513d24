"""The row-by-row bookkeeping of IB1 to IB4: the part that cannot be vectorised.

The pool is the stored instances followed by the rows to come, so a row's place in it is its age.
Every pool row has a slot waiting in its cell, and a cell's instances sit together, oldest first.
"""

import math
from typing import NamedTuple

from ibl_core.arrays import Flags, Floats, Ints, Singles
from ibl_core.compiled import kernel, step
from ibl_core.learners.incremental.records import (
    Tests,
    accept_above,
    drop_below,
    is_acceptable,
    is_poor,
)
from ibl_core.metric import TIE, Metric, widen
from ibl_core.search.gather import Near, gather
from ibl_core.search.layout import Layout, append
from ibl_core.search.points import Cells
from ibl_core.search.voting import Voters, clear_tally, elect

SEEN, STORED, LISTED = range(3)


class Rule(NamedTuple):
    """What tells the algorithms apart."""

    stores_all: bool = False
    keeps_records: bool = False
    tests: Tests = Tests(0.0, 0.0, False)
    learns_weights: bool = False
    falls_back: bool = False


class Pool(NamedTuple):
    """Per pool row."""

    values: Floats
    labels: Ints
    point: Ints
    draw: Floats
    is_stored: Flags
    predicted: Ints


class Ledger(NamedTuple):
    """The store's state. `cells.row`, `hits` and `attempts` are indexed by slot."""

    cells: Cells
    filled: Ints
    """Instances in each cell."""
    hits: Floats
    attempts: Floats
    voters: Voters
    is_placed: Flags
    """Per point, whether it is in the layout."""
    sure: Ints
    """Per point, above 0 if it has a candidate whatever the class frequencies come to be."""
    highest_bar: Floats
    class_counts: Ints
    tally: Floats
    evidence: Floats
    """Per attribute, the two sums from which its weight follows, where weights are learned."""
    by_age: Ints
    """The stored pool rows, oldest first. Dropped ones are cleared out only when it is read."""
    totals: Ints
    """Rows `SEEN`, instances `STORED`, and entries `LISTED` in `by_age`."""


@kernel
def train_block(
    rule: Rule,
    layout: Layout,
    metric: Metric,
    pool: Pool,
    ledger: Ledger,
    near: Near,
    first: int,
    bounds: Singles,
) -> None:
    """Learn as many pool rows, from `first` on, as `bounds` has rows."""
    for row in range(first, first + len(bounds)):
        label = pool.labels[row]
        widen(metric, pool.values[row])
        ledger.class_counts[label] += 1
        ledger.totals[SEEN] += 1
        predicted = -1
        if ledger.totals[STORED]:
            found = gather(layout, metric, pool.values[row], bounds[row - first], ledger.sure, near)
            nearest = _nearest_candidate(rule, ledger, near, found)
            if nearest >= 0:
                reach = nearest * TIE
                cell = elect(ledger.cells, ledger.voters, near, found, reach, ledger.tally)
                chosen = ledger.voters.oldest[cell]
                clear_tally(ledger.cells, near, found, ledger.tally)
            else:
                chosen = _draw_instance(pool, ledger, pool.draw[row])
                reach = _distance_of(near, pool.point[chosen]) * TIE
            predicted = pool.labels[chosen]
            if rule.learns_weights:
                _reweigh(metric, pool, ledger, row, chosen)
            if rule.keeps_records:
                for at in range(found):
                    if near.distance[at] <= reach:
                        _record_attempt(rule.tests, pool, ledger, near.point[at], label)
        pool.predicted[row] = predicted
        if predicted != label or rule.stores_all:
            _store(rule, layout, pool, ledger, row)


@step
def _nearest_candidate(rule: Rule, ledger: Ledger, near: Near, found: int) -> float:
    """Its squared distance, or -1 if there is none. Brings the voters there up to date."""
    nearest = -1.0
    cells = ledger.cells
    for at in range(found):
        point, distance = near.point[at], near.distance[at]
        if nearest >= 0 and distance > nearest * TIE:
            continue
        for cell in range(cells.of_point[point], cells.of_point[point + 1]):
            if rule.keeps_records:
                _count_acceptable(rule.tests, ledger, cell)
            if ledger.voters.votes[cell] and (nearest < 0 or distance < nearest):
                nearest = distance
    return nearest


@step
def _count_acceptable(tests: Tests, ledger: Ledger, cell: int) -> None:
    count = 0
    if ledger.filled[cell]:
        of_class = float(ledger.class_counts[ledger.cells.label[cell]])
        bar = accept_above(tests, of_class, float(ledger.totals[SEEN]))
        slots = _slots(ledger, cell)
        hits, attempts = ledger.hits[slots], ledger.attempts[slots]
        for at in range(len(hits)):
            count += is_acceptable(tests, hits[at], attempts[at], bar)
        first = 0
        while count and not is_acceptable(tests, hits[first], attempts[first], bar):
            first += 1
        ledger.voters.oldest[cell] = ledger.cells.row[slots.start + first]
    ledger.voters.votes[cell] = count


@step
def _draw_instance(pool: Pool, ledger: Ledger, draw: float) -> int:
    if ledger.totals[LISTED] > ledger.totals[STORED]:
        kept = 0
        for at in range(ledger.totals[LISTED]):
            ledger.by_age[kept] = ledger.by_age[at]
            kept += pool.is_stored[ledger.by_age[at]]
        ledger.totals[LISTED] = kept
    return int(ledger.by_age[int(draw * ledger.totals[STORED])])


@step
def _distance_of(near: Near, point: int) -> float:
    """With no candidate anywhere, the search has returned every point."""
    at = 0
    while near.point[at] != point:
        at += 1
    return float(near.distance[at])


@step
def _record_attempt(tests: Tests, pool: Pool, ledger: Ledger, point: int, label: int) -> None:
    """Credit or debit each instance at the point, and drop those that are now poor."""
    cells, sure = ledger.cells, 0
    for cell in range(cells.of_point[point], cells.of_point[point + 1]):
        if not ledger.filled[cell]:
            continue
        own = cells.label[cell]
        bar = drop_below(tests, float(ledger.class_counts[own]), float(ledger.totals[SEEN]))
        slots = _slots(ledger, cell)
        hits, attempts = ledger.hits[slots], ledger.attempts[slots]
        hit, poor = 1.0 * (own == label), 0
        for at in range(len(hits)):
            hits[at] += hit
            attempts[at] += 1
            poor += is_poor(tests, hits[at], attempts[at], bar)
        if poor:
            _drop_poor(tests, pool, ledger, cell, bar, poor)
        at = 0
        while not sure and at < ledger.filled[cell]:
            sure = int(is_acceptable(tests, hits[at], attempts[at], ledger.highest_bar[own]))
            at += 1
    ledger.sure[point] = sure


@step
def _drop_poor(tests: Tests, pool: Pool, ledger: Ledger, cell: int, bar: float, poor: int) -> None:
    """Most that are dropped are young, so look for them from the young end."""
    row, hits, attempts = ledger.cells.row, ledger.hits, ledger.attempts
    kept = stop = _slots(ledger, cell).stop
    ledger.filled[cell] -= poor
    ledger.totals[STORED] -= poor
    while poor:
        kept -= 1
        if is_poor(tests, hits[kept], attempts[kept], bar):
            pool.is_stored[row[kept]] = False
            poor -= 1
    for slot in range(kept + 1, stop):
        row[kept], hits[kept], attempts[kept] = row[slot], hits[slot], attempts[slot]
        kept += pool.is_stored[row[slot]]


@step
def _slots(ledger: Ledger, cell: int) -> slice:
    start = ledger.cells.start[cell]
    return slice(start, start + ledger.filled[cell])


@step
def _reweigh(metric: Metric, pool: Pool, ledger: Ledger, row: int, chosen: int) -> None:
    """Credit attributes that are alike where the classes agree, or differ where they do not."""
    own, other = pool.labels[row], pool.labels[chosen]
    rarity = 1 - max(ledger.class_counts[own], ledger.class_counts[other]) / ledger.totals[SEEN]
    total, norm = ledger.evidence[0], ledger.evidence[1]
    first = 0
    while first < len(total):
        width, squares = max(metric.length[first], 1), 0.0  # A vector learns one weight.
        for at in range(first, first + width):
            squares += ((pool.values[row, at] - pool.values[chosen, at]) * metric.scale[at]) ** 2
        if squares == squares and rarity > 0:
            gap = min(math.sqrt(squares / width), 1.0)
            total[first] += rarity * (1 - gap if own == other else gap)
            norm[first] += rarity
            for at in range(first, first + width):
                metric.weight[at] = max(total[first] / norm[first] - 0.5, 0.0) / width
        first += width


@step
def _store(rule: Rule, layout: Layout, pool: Pool, ledger: Ledger, row: int) -> None:
    point = pool.point[row]
    if not ledger.is_placed[point]:
        ledger.is_placed[point] = True
        append(layout, point, pool.values[row])
    cell = ledger.cells.of_point[point]
    while ledger.cells.label[cell] != pool.labels[row]:
        cell += 1
    slot = _slots(ledger, cell).stop
    ledger.cells.row[slot] = row
    ledger.hits[slot] = ledger.attempts[slot] = rule.tests.wald
    ledger.filled[cell] += 1
    if not rule.keeps_records:
        ledger.sure[point] = 1
        ledger.voters.votes[cell] = ledger.filled[cell]
        ledger.voters.oldest[cell] = ledger.cells.row[ledger.cells.start[cell]]
    pool.is_stored[row] = True
    ledger.by_age[ledger.totals[LISTED]] = row
    ledger.totals[LISTED] += 1
    ledger.totals[STORED] += 1
