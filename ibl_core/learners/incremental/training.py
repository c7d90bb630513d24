"""Incremental training, a segment of rows at a time.

A segment lays the store out afresh, which clears dropped instances and tightens the bounds.
Within it, each block of rows has its leaves bounded by matrix product and is then learned in order.
"""

import math
from dataclasses import replace

import numpy as np

from ibl_core.arrays import Flags, Floats, Ints
from ibl_core.concept import Concept, Instances
from ibl_core.learners.incremental.kernel import Ledger, Pool, Rule, train_block
from ibl_core.learners.incremental.records import highest_bars, mark_acceptable
from ibl_core.metric import Metric
from ibl_core.robust import next_checkpoint
from ibl_core.search import space as spaces
from ibl_core.search.gather import Near
from ibl_core.search.points import Points, find_cells, find_points
from ibl_core.search.space import Space
from ibl_core.search.voting import Voters
from ibl_core.threads import Team, blocks, team

_BLOCK = 512
_SHORTEST_SEGMENT = 1024
_FEWEST_FOR_RECORDS = 50


def train(rule: Rule, concept: Concept, rows: Instances) -> tuple[Concept, Ints]:
    """The concept after `rows`, and the class each was given just before it was learned."""
    predicted = np.empty(len(rows), np.int64)
    done, evidence = 0, np.zeros((2, len(concept.schema)))
    with team() as threads:
        while done < len(rows):
            part = np.arange(done, min(done + _segment_length(concept), len(rows)))
            segment = rows.take(part)
            concept, predicted[part] = _learn_segment(rule, concept, segment, evidence, threads)
            done += len(part)
    return replace(concept, retained=_retained(rule, concept)), predicted


def _retained(rule: Rule, concept: Concept) -> Flags:
    """Which stored instances predict."""
    stored, counts = concept.stored, concept.class_counts
    acceptable = _candidates(rule, stored, _highest_bars(rule, counts, stored.labels[:0]))
    if rule.falls_back and acceptable.any():
        is_unserved = np.bincount(stored.labels[acceptable], minlength=len(counts)) == 0
        is_common = counts * 10 >= concept.rows_seen
        if concept.rows_seen < _FEWEST_FOR_RECORDS or (is_unserved & is_common).any():
            return np.ones(len(stored), bool)
        # All of a rare class's instances would give a mistyped label a region of its own.
        acceptable |= is_unserved[stored.labels] & (2 * stored.hits >= stored.attempts)
    return acceptable if acceptable.any() else ~acceptable


def _segment_length(concept: Concept) -> int:
    """Long enough to repay the layout; short enough that ranges and class shares hardly move."""
    repaying = max(8192, 64 * math.isqrt(len(concept.stored)))
    latest = concept.stored.values[-repaying // 8 :]
    if len(concept.stored) > repaying and 4 * len(find_points(latest).first_row) < len(latest):
        repaying = len(concept.stored)  # Instances pile up on few points, so searching stays cheap.
    # With many attributes all distances are alike, and a slightly loose bound rules out nothing.
    steady = concept.rows_seen // (2 if len(concept.schema) < 100 else 8)
    if concept.sample is not None:  # The scaling holds still until the next checkpoint.
        to_checkpoint = next_checkpoint(concept.rows_seen) - concept.rows_seen
        if concept.schema.vectors:  # Their ranges still widen row by row.
            repaying = min(repaying, max(_SHORTEST_SEGMENT, steady))
        return min(repaying, to_checkpoint)
    return max(_SHORTEST_SEGMENT, min(steady, repaying))


def _learn_segment(
    rule: Rule, concept: Concept, rows: Instances, evidence: Floats, threads: Team
) -> tuple[Concept, Ints]:
    stored = len(concept.stored)
    everyone = concept.stored.followed_by(rows)
    seen = concept.having_seen(rows)
    values, narrowest, widest = everyone.values, concept.metric, seen.metric
    if concept.sample is not None:
        values = concept.sample.checkpoint.leaving(widest.unmapped).apply(values)
        narrowest, widest = narrowest.for_scaled_values(), widest.for_scaled_values()
    points = find_points(values)
    pool = Pool(
        values,
        everyone.labels,
        points.of_row,
        np.concatenate([np.zeros(stored), _draws(concept, len(rows))]),
        np.arange(len(everyone)) < stored,
        np.empty(len(everyone), np.int64),
    )
    ledger = _open_ledger(rule, concept, everyone, points, evidence)
    space = _lay_out(values[points.first_row], ledger, narrowest, widest, values[stored:])
    metric = narrowest.copy()
    near = Near.space_for(space.layout, 1)
    for part in blocks(len(rows), _BLOCK):
        block = values[stored:][part]
        # A product's bound would not outlast a change of weights, as a tree's boxes do.
        if len(rows) >= spaces.FEWEST_QUERIES_TO_BOUND and not rule.learns_weights:
            space.prepare(block)
        bounds = space.bounds(block, threads)
        train_block(rule, space.layout, metric, pool, ledger, near, stored + part.start, bounds)
    kept = _close_ledger(ledger, everyone, pool.is_stored)
    learned = replace(seen, metric=seen.metric._replace(weight=metric.weight), stored=kept)
    return learned, pool.predicted[stored:]


def _draws(concept: Concept, count: int) -> Floats:
    """One value a row from the seed's stream, so that batch sizes make no difference."""
    stream = np.random.PCG64(concept.seed)
    stream.advance(concept.rows_seen)
    return np.random.Generator(stream).random(count)


def _candidates(rule: Rule, instances: Instances, bars: Floats) -> Flags:
    """Which instances may classify, given what each class's records must clear."""
    out = np.ones(len(instances), bool)
    if rule.keeps_records:
        records = np.array([instances.hits, instances.attempts], float)
        mark_acceptable(rule.tests, records, bars[instances.labels], out)
    return out


def _highest_bars(rule: Rule, class_counts: Ints, labels_to_come: Ints) -> Floats:
    bars = np.empty(len(class_counts))
    highest_bars(rule.tests, labels_to_come, class_counts.copy(), int(class_counts.sum()), bars)
    return bars


def _open_ledger(
    rule: Rule, concept: Concept, everyone: Instances, points: Points, evidence: Floats
) -> Ledger:
    stored, counts = len(concept.stored), concept.class_counts
    cells = find_cells(points, everyone.labels)
    cells = cells._replace(row=cells.row.copy())
    filled = np.add.reduceat(cells.row < stored, cells.start[:-1], dtype=np.int64)
    highest_bar = _highest_bars(rule, counts, everyone.labels[stored:])
    sure = np.zeros(len(points.first_row), np.int64)
    sure[points.of_row[:stored][_candidates(rule, concept.stored, highest_bar)]] = 1
    return Ledger(
        cells,
        filled,
        everyone.hits[cells.row].astype(float),
        everyone.attempts[cells.row].astype(float),
        Voters(filled.copy(), cells.row[cells.start[:-1]]),
        points.first_row < stored,
        sure,
        highest_bar,
        counts.copy(),
        np.zeros(len(counts)),
        evidence,
        np.arange(len(everyone)),
        np.array([concept.rows_seen, stored, stored]),
    )


def _close_ledger(ledger: Ledger, everyone: Instances, is_stored: Flags) -> Instances:
    start = ledger.cells.start
    taken = np.flatnonzero(
        np.arange(start[-1]) < np.repeat(start[:-1] + ledger.filled, np.diff(start))
    )
    slot_of = np.empty(len(everyone), np.int64)
    slot_of[ledger.cells.row[taken]] = taken
    kept = np.flatnonzero(is_stored)
    hits, attempts = (
        record[slot_of[kept]].astype(np.int64) for record in (ledger.hits, ledger.attempts)
    )
    return replace(everyone.take(kept), hits=hits, attempts=attempts)


def _lay_out(
    points: Floats, ledger: Ledger, narrowest: Metric, widest: Metric, queries: Floats
) -> Space:
    placed = int(ledger.is_placed.sum())
    if spaces.tree_is_worth_trying(widest, placed, len(queries)):
        treed = Space(points, placed, narrowest, widest, tree=True)
        if spaces.tree_wins(treed, queries, ledger.sure, 1):
            return treed
    return Space(points, placed, narrowest, widest, tree=False)
