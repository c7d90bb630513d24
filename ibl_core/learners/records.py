"""IB3's tests of an instance's record against its class's frequency."""

from typing import NamedTuple

import numpy as np

from ibl_core.arrays import Flags, Floats, Ints
from ibl_core.compiled import kernel, step


class Tests(NamedTuple):
    z_accept: float
    z_drop: float
    wald: bool
    """Wald intervals, and not Wilson's. They have no width at first, so records start at 1 of 1."""


@step
def bound(hits: float, attempts: float, z: float, wald: bool) -> float:
    """The upper end of a proportion's confidence interval or, for a negative z, the lower."""
    if attempts == 0:
        return 1.0 if np.copysign(1.0, z) > 0 else 0.0
    share = hits / attempts
    variance = share * (1 - share) / attempts
    if wald:
        return float(share + z * np.sqrt(variance))
    pull = z * z / attempts
    if hits == (attempts if z > 0 else 0):
        return share  # Exactly 0 or 1, which rounding would blur.
    return float((share + pull / 2 + z * np.sqrt(variance + pull / (4 * attempts))) / (1 + pull))


@step
def accept_above(tests: Tests, count: float, seen: float) -> float:
    """What the lower bound of an instance's accuracy must exceed, given its class's count."""
    return bound(count, seen, tests.z_accept, tests.wald)


@step
def drop_below(tests: Tests, count: float, seen: float) -> float:
    """What the upper bound of an instance's accuracy must not fall under."""
    return bound(count, seen, -tests.z_drop, tests.wald)


@step
def is_acceptable(tests: Tests, hits: float, attempts: float, bar: float) -> bool:
    return bound(hits, attempts, -tests.z_accept, tests.wald) > bar


@step
def is_poor(tests: Tests, hits: float, attempts: float, bar: float) -> bool:
    return bound(hits, attempts, tests.z_drop, tests.wald) < bar


@kernel
def mark_acceptable(tests: Tests, records: Floats, bars: Floats, out: Flags) -> None:
    """`records` has a row of hits and a row of attempts."""
    for at in range(len(out)):
        out[at] = is_acceptable(tests, records[0, at], records[1, at], bars[at])


@kernel
def highest_bars(tests: Tests, labels: Ints, counts: Ints, seen: int, out: Floats) -> None:
    """The most that `accept_above` reaches for each class while rows with `labels` are counted.

    It rises only at a row of the class, so those rows and the start are all there is to check.
    """
    for label in range(len(counts)):
        out[label] = accept_above(tests, float(counts[label]), float(seen))
    for row in range(len(labels)):
        label = labels[row]
        counts[label] += 1
        bar = accept_above(tests, float(counts[label]), float(seen + row + 1))
        out[label] = max(out[label], bar)
