"""Where two sequences of rows, each given as one hash a row, hold the same rows.

Equal rows prove little, since data repeat themselves. Equal runs of rows, too long for chance, do.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

_ENOUGH_ROWS = 256
_ODDS = math.log(100_000)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def common_start(one: Hashes, other: Hashes) -> int:
    """The number of rows before the first difference."""
    length = min(len(one), len(other))
    differs = one[:length] != other[:length]
    return int(differs.argmax()) if differs.any() else length


def start_within(rows: Hashes, earlier: Hashes) -> int | None:
    """The first place in `earlier` from which the two agree, until either of them ends."""
    if not len(rows):
        return None
    places = np.flatnonzero(earlier == rows[0])
    for step in range(1, min(len(rows), _ENOUGH_ROWS)):
        if len(places) <= 1:
            break
        ahead = places + step
        places = places[(ahead >= len(earlier)) | (earlier.take(ahead, mode="clip") == rows[step])]
    for place in places[:_ENOUGH_ROWS].tolist():
        if common_start(rows, earlier[place:]) == min(len(rows), len(earlier) - place):
            return int(place)
    return None


def is_beyond_chance(run: Hashes, history: Sequence[Hashes]) -> bool:
    """Whether rows drawn as often as the history has them would hardly ever give this run."""
    values, repeats = np.unique(run[:_ENOUGH_ROWS], return_counts=True)
    total = sum(map(len, history))
    found = np.concatenate([values, *(rows[np.isin(rows, values)] for rows in history)])
    counts = np.maximum(np.unique(found, return_counts=True)[1] - 1, 1)
    return float(repeats @ np.log(total / counts)) > math.log(total) + _ODDS


def shares_rows(rows: Hashes, earlier: Hashes, least_share: float) -> bool:
    """Whether that share of the shorter one's rows, or runs of rows, is in both, and not by chance.

    Rows that `earlier` has just once are the evidence. How often fresh rows would meet them follows
    from the number that it has twice (the Good-Turing estimate).
    """
    for ours, theirs in zip(_runs(rows), _runs(earlier), strict=False):
        values, counts = np.unique(theirs, return_counts=True)
        singles = values[counts == 1]
        shared = int(np.isin(singles, ours).sum())
        expected = len(singles) * -math.expm1(
            -2 * ((counts == 2).sum() + 0.5) * len(ours) / len(theirs) / max(len(singles), 1)
        )
        is_much = shared >= least_share * min(len(ours), len(singles))
        if is_much and shared > max(2, 1.5 * expected + 3 * math.sqrt(expected)):
            return True
    return False


def _runs(rows: Hashes) -> Iterable[Hashes]:
    """A hash for each run of 1, 4 and 16 rows."""
    for width in (1, 2, 4, 8, 16):
        if not len(rows):
            return
        if width in (1, 4, 16):
            yield rows
        rows = (rows[:-width] ^ (rows[:-width] >> np.uint64(29))) * _MIXER + rows[width:]
