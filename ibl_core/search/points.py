"""Equal rows as one point, so that duplicates cost one distance and one vote count."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ibl_core.arrays import Floats, Ints
from ibl_core.compiled import kernel

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_SAMPLE = 4096


class Points(NamedTuple):
    """Distinct rows, numbered in order of first appearance."""

    of_row: Ints
    first_row: Ints


class Cells(NamedTuple):
    """The rows of each point, by class. A cell is one class at one point."""

    of_point: Ints
    """Point p has cells `of_point[p]` up to `of_point[p + 1]`."""
    label: Ints
    start: Ints
    """Cell c has rows `row[start[c]:start[c + 1]]`, oldest first."""
    row: Ints


def find_points(rows: Floats) -> Points:
    """Rows count as equal when their bits are; others that tie are simply separate points."""
    of_row, first_row = np.empty((2, len(rows)), np.int64)
    table = np.zeros(2 << len(rows).bit_length(), np.uint32)
    count = _number_rows(rows.view(np.uint64), table, of_row, first_row)
    return Points(of_row, first_row[:count])


def find_common_points(rows: Floats) -> Points:
    """As `find_points`, but if a sample has no repeats, they are too rare to be worth finding."""
    if len(rows) > 8 * _SAMPLE:
        sample = rows[np.random.default_rng(0).choice(len(rows), _SAMPLE, replace=False)]
        if len(find_points(sample).first_row) == _SAMPLE:
            each = np.arange(len(rows))
            return Points(each, each)
    return find_points(rows)


def find_cells(points: Points, labels: Ints) -> Cells:
    rows = len(labels)
    if len(points.first_row) == rows:
        each = np.arange(rows + 1)
        return Cells(each, np.require(labels, np.int64, ["C", "W"]), each, each[:-1])
    order = grouped(points.of_row, grouped(labels, np.arange(rows)))
    point, label = points.of_row[order], labels[order]
    opens = np.ones(rows + 1, bool)
    opens[1:-1] = (point[1:] != point[:-1]) | (label[1:] != label[:-1])
    start = np.flatnonzero(opens)
    of_point = np.searchsorted(point[start[:-1]], np.arange(len(points.first_row) + 1))
    return Cells(of_point, label[start[:-1]], start, order)


def grouped(keys: Ints, order: Ints) -> Ints:
    """`order`, sorted stably by key in linear time."""
    counts = np.bincount(keys)
    out = np.empty_like(order)
    _deal(keys[order], order, np.cumsum(counts) - counts, out)
    return out


@kernel
def _deal(keys: Ints, items: Ints, next_place: Ints, out: Ints) -> None:
    for at in range(len(items)):
        out[next_place[keys[at]]] = items[at]
        next_place[keys[at]] += 1


@kernel
def _number_rows(
    bits: NDArray[np.uint64], table: NDArray[np.uint32], of_row: Ints, first_row: Ints
) -> int:
    """An open-addressed hash table whose entries are point numbers plus one."""
    mask = len(table) - 1
    for row in range(len(bits)):
        mixed = np.uint64(0)
        for column in range(bits.shape[1]):
            mixed = (mixed ^ bits[row, column]) * _MIXER
            mixed ^= mixed >> np.uint64(32)
        of_row[row] = np.int64((mixed * _MIXER) >> np.uint64(24)) & mask
    count = 0
    for row in range(len(bits)):
        place = of_row[row]
        while table[place]:
            other, column = first_row[table[place] - 1], 0
            while column < bits.shape[1] and bits[row, column] == bits[other, column]:
                column += 1
            if column == bits.shape[1]:
                break
            place = (place + 1) & mask
        if not table[place]:
            first_row[count] = row
            count += 1
            table[place] = count
        of_row[row] = table[place] - 1
    return count
