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
def bound(count: float, seen: float, z: float, wald: bool) -> float:
    """The upper end of a frequency's confidence interval or, for a negative z, the lower."""
    share = count / seen
    variance = share * (1 - share) / seen
    if wald:
        return float(share + z * np.sqrt(variance))
    if count == (seen if z > 0 else 0):
        return share  # Exactly 0 or 1, which rounding would blur.
    pull = z * z / seen
    return float((share + pull / 2 + z * np.sqrt(variance + pull / (4 * seen))) / (1 + pull))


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
    return _is_significant(hits - attempts * bar, hits, attempts, bar, tests.z_accept, tests.wald)


@step
def is_poor(tests: Tests, hits: float, attempts: float, bar: float) -> bool:
    return _is_significant(attempts * bar - hits, hits, attempts, bar, tests.z_drop, tests.wald)


@step
def _is_significant(
    lead: float, hits: float, attempts: float, bar: float, z: float, wald: bool
) -> bool:
    """Whether `bar` is outside the record's interval, on the side where `lead` is positive.

    That is so when the lead, in hits, exceeds z standard deviations: at `bar` for Wilson's
    interval, at the record's own accuracy for Wald's. Squared, the test needs no root or division.
    """
    variance = hits * (attempts - hits) if wald else attempts * attempts * bar * (1 - bar)
    # At a round z the two can be exactly equal, and rounding must not then tip the balance.
    return (lead > 1e-15 * attempts) & (lead * lead * attempts > z * z * variance * (1 + 1e-12))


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
        out[label] = accept_above(tests, float(counts[label]), float(max(seen, 1)))
    for row in range(len(labels)):
        label = labels[row]
        counts[label] += 1
        bar = accept_above(tests, float(counts[label]), float(seen + row + 1))
        out[label] = max(out[label], bar)
