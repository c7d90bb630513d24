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
_EDIT_ODDS = math.log(1000)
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


def shares_rows(rows: Hashes, earlier: Hashes, is_suspected: bool) -> bool:
    """Whether many rows, or runs of rows, are in both, and not by chance. Suspicion needs fewer.

    Rows that occur once on each side are the evidence. Were the two drawn alike, a row that occurs
    twice in all would as readily have both on one side, so those pairs say what to expect.
    """
    for ours, theirs in zip(_runs(rows), _runs(earlier), strict=False):
        (our, our_counts), (their, their_counts) = (
            np.unique(side, return_counts=True) for side in (ours, theirs)
        )
        our_singles, their_singles = our[our_counts == 1], their[their_counts == 1]
        shared = len(np.intersect1d(our_singles, their_singles, assume_unique=True))
        pairs = len(np.setdiff1d(our[our_counts == 2], their, assume_unique=True))
        pairs += len(np.setdiff1d(their[their_counts == 2], our, assume_unique=True))
        apart = 2 * len(ours) * len(theirs) / (len(ours) + len(theirs)) ** 2
        fewer = min(len(our_singles), len(their_singles))
        if is_suspected and not pairs and shared > max(1, fewer / 2):  # Too few rows for odds.
            return True
        is_much = shared >= fewer * (0.1 if is_suspected else 0.5)
        if is_much and _binomial_surprise(shared, pairs, apart) > _EDIT_ODDS:
            return True
    return False


def cells_agree(ours: Hashes, theirs: Hashes) -> bool:
    """Whether most cells of two equal-sized tables agree, beyond what rows out of step do."""
    rows = len(ours)
    if rows < 3:
        return False
    out_of_step = np.array([(ours == np.roll(theirs, by, 0)).mean(1) for by in range(1, rows)])
    chance = out_of_step.mean()
    gain = (ours == theirs).mean() - chance
    return bool(gain > max((1 - chance) / 2, 6 * out_of_step.std() / math.sqrt(rows)))


def _binomial_surprise(hits: int, misses: int, chance: float) -> float:
    """Minus the log of Chernoff's bound on the chance of so many hits."""
    total = hits + misses
    if hits <= chance * total:
        return 0
    counts = ((hits, chance), (misses, 1 - chance))
    return sum(count * math.log(count / total / p) for count, p in counts if count)


def _runs(rows: Hashes) -> Iterable[Hashes]:
    """A hash for each run of 1, 4 and 16 rows."""
    for width in (1, 2, 4, 8, 16):
        if not len(rows):
            return
        if width in (1, 4, 16):
            yield rows
        rows = (rows[:-width] ^ (rows[:-width] >> np.uint64(29))) * _MIXER + rows[width:]
