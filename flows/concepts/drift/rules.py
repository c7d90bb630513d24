"""The fixed rules that call an attribute changed, or drifted. docs/concepts.md states them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ibl_core.arrays import Floats

from .training import Trained

Level = Literal["none", "drifted", "changed"]

FEWEST_ROWS = 30
_FEWEST_TRAINING_ROWS = 50
_EMPTY = 0.99
_UNIT_FACTOR = 4
_NOTED_FACTOR = 10
_FAR_WIDTHS = 10
_NOTED_SHARE = 0.2


@dataclass(frozen=True)
class Scored:
    """An attribute in a file. `values` are those that a sample of its rows has."""

    rows: int
    values: Floats
    missing: float
    unseen: float
    categories: int
    is_empty_by_segment: bool


@dataclass(frozen=True)
class Drift:
    """A row of the `drift` view. `unseen` is the share of values that are new to the concept."""

    attribute: str
    shift: float | None
    missing: float
    training_missing: float | None
    unseen: float | None
    level: Level
    reason: str | None


def compare(old: Trained, new: Scored) -> Drift:
    is_compared = bool(len(old.values) and len(new.values)) and old.kind != "vector"
    shift = _shift(old, new) if is_compared else None
    level: Level = "none"
    reason = None
    if new.rows >= FEWEST_ROWS and old.rows >= _FEWEST_TRAINING_ROWS:
        judged = shift if len(new.values) >= FEWEST_ROWS and not old.is_date else None
        if reason := _emptied(old, new) or (None if judged is None else _changed(old, new)):
            level = "changed"
        elif reason := _gaps(old, new) or (None if judged is None else _drifted(old, new, judged)):
            level = "drifted"
    unseen = new.unseen if is_compared else None
    return Drift(old.name, shift, new.missing, old.missing, unseen, level, reason)


def of_constant(name: str, training_rows: int, rows: int, present: int, commonest: int) -> Drift:
    """Of a column that the concept ignores, so that no change in it is a cause to stop."""
    shift = 1 - commonest / present if present else None
    is_judged = present >= FEWEST_ROWS and training_rows >= _FEWEST_TRAINING_ROWS
    varies = is_judged and (shift or 0) > _margin(present, training_rows)
    reason = "it varies, but was constant in training and is ignored" if varies else None
    return Drift(
        name, shift, 1 - present / rows, None, None, "drifted" if varies else "none", reason
    )


def _shift(old: Trained, new: Scored) -> float:
    """The Kolmogorov-Smirnov distance, or the largest change in a category's share."""
    points = np.union1d(old.values, new.values)
    before, after = (np.searchsorted(np.sort(s.values), points, "right") for s in (old, new))
    gaps = before / len(old.values) - after / len(new.values)
    return float(np.abs(np.diff(gaps, prepend=0) if old.kind == "nominal" else gaps).max())


def _emptied(old: Trained, new: Scored) -> str | None:
    if new.missing >= _EMPTY and old.missing <= 0.5 and not new.is_empty_by_segment:
        return _missing(old, new)
    return None


def _changed(old: Trained, new: Scored) -> str | None:
    if old.is_ordered:
        return None
    if old.kind == "nominal":
        _, counts = np.unique(old.values, return_counts=True)
        is_renamed = new.unseen == 1 and new.categories >= len(counts) > 1 and counts.min() >= 3
        return "none of its categories is known" if is_renamed else None
    if old.low >= old.high:
        return None
    if _has_other_unit(old, new):
        return _medians(old, new)
    reach = _FAR_WIDTHS * (old.high - old.low)
    if ((new.values < old.low - reach) | (new.values > old.high + reach)).mean() > 0.5:
        return f"most values are far outside the training range, {old.low:g} to {old.high:g}"
    return None


def _has_other_unit(old: Trained, new: Scored) -> bool:
    """A segment of the rows stays within the range, and a counter moves without spreading."""
    sizes = _sizes(new.values)
    largest, smallest = max(-old.low, old.high), max(old.low, -old.high, 0)
    above = (sizes > 2 * largest).sum()
    match _rescaled(old, new, _UNIT_FACTOR):
        case "up":
            return bool(above >= max(3, 0.05 * len(sizes)))
        case "down":
            return bool((sizes < smallest / 2).mean() > 0.5)
    return False


def _rescaled(old: Trained, new: Scored, factor: float) -> Literal["up", "down"] | None:
    """Whether the median and the interquartile range have both moved by the factor."""
    before, after = _sizes(old.values), _sizes(new.values)
    in_training = len(before) / len(old.values) * (1 - old.missing) * old.rows
    if len(before) < 3 or min(in_training, len(after)) < FEWEST_ROWS / 2:
        return None
    was, now = _median_and_spread(before), _median_and_spread(after)
    if (now >= was * factor).all():
        return "up"
    return "down" if (now <= was / factor).all() else None


def _gaps(old: Trained, new: Scored) -> str | None:
    has_more = new.missing - old.missing > _margin(new.rows, len(old.values) or old.rows)
    return _missing(old, new) if has_more else None


def _drifted(old: Trained, new: Scored, shift: float) -> str | None:
    margin = _margin(len(new.values), len(old.values))
    if old.kind == "nominal":
        # Good and Turing's estimate of the share of categories that the stored rows lack.
        expected = (np.unique(old.values, return_counts=True)[1] == 1).sum() / len(old.values)
        if new.unseen > expected + margin:
            return f"{new.unseen:.0%} of its values are categories that no stored row has"
        shift -= expected
    elif new.unseen > _margin(len(new.values), old.rows * (1 - old.missing)):
        return (
            f"{new.unseen:.0%} of its values are outside the training range, "
            f"{old.low:g} to {old.high:g}"
        )
    elif _rescaled(old, new, _NOTED_FACTOR) and shift > margin:
        return _medians(old, new)
    # Rows that a learner chose are unlike the rest on purpose.
    return f"its distribution shifted by {shift:.2f}" if old.is_sample and shift > margin else None


def _margin(rows: float, others: float) -> float:
    """Two samples of one table are further apart than this about once in 100,000 times."""
    return max(_NOTED_SHARE, 2.5 * float(np.sqrt(1 / rows + 1 / others)))


def _sizes(values: Floats) -> Floats:
    """Zero is the same in any unit."""
    sizes: Floats = np.abs(values[values != 0])
    return sizes


def _median_and_spread(sizes: Floats) -> Floats:
    lower, median, upper = np.quantile(sizes, [0.25, 0.5, 0.75])
    return np.array([median, upper - lower])


def _medians(old: Trained, new: Scored) -> str:
    was, now = (np.median(_sizes(side.values)) for side in (old, new))
    return f"its typical size is {now:g}, and was {was:g}"


def _missing(old: Trained, new: Scored) -> str:
    return f"it is missing in {new.missing:.0%} of rows, and was in {old.missing:.0%}"
