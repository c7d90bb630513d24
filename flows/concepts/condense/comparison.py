"""The kept rows as a training set: a model on them, on random rows and on all."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...experiments import subsets
from .models import on_all_rows
from .splits import Line, Row, Setting, Splits

_STEP = 2


@dataclass(frozen=True)
class Comparison:
    """`lines` has `condensed`, `random`, `full` and, for classes, `balanced`."""

    lines: dict[str, Line]
    worth: float | None
    """The share of the training rows that, drawn at random, scores as the kept rows do."""
    is_bound: bool
    """Whether `worth` is only the least or the most that was tried, and the truth is beyond it."""
    is_capped: bool
    """Whether `full` is of a random sample, because all rows would take too long."""


def on_kept_rows(model: str, selector: str, chosen: list[dict[str, Any]]) -> list[Setting]:
    """The model's setting on each split, where the selector has these parameters."""
    subset: dict[str, Any] = {subsets.KEY: selector}
    if selector in subsets.CORESETS:
        subset["for"] = chosen[0].get("model", subsets.ANY)
    return [(model, subset | {k: v for k, v in each.items() if k == "keep"}) for each in chosen]


def compare(splits: Splits, model: str, kept: list[Row], measure: str) -> Comparison:
    """`kept` has its trials on the kept rows."""
    sizes = [row["n_retained"] for row in kept]
    if max(sizes) - min(sizes) == 1:  # By rounding. One size makes one setting in the summary.
        sizes = [max(sizes)] * len(sizes)
    draws = subsets.DRAWS[: 1 if measure == "r2" else 2]
    settings = {draw: _drawn(model, draw, sizes) for draw in draws}
    settings["full"] = [(model, on_all_rows(model, len(train))) for train, _ in splits.sides]
    lines = splits.lines({"condensed": kept} | splits.recorded(settings))
    is_capped = any(params for _, params in settings["full"])
    if not is_capped:
        lines["full"] = replace(lines["full"], rows=splits.mean_train_rows)
    if any(measure not in line.scores for line in lines.values()):
        return Comparison(lines, None, False, is_capped)
    rows, is_bound = _random_rows_worth(splits, model, sizes, lines, measure)
    return Comparison(lines, rows / splits.mean_train_rows, is_bound, is_capped)


def _drawn(model: str, draw: str, sizes: list[int]) -> list[Setting]:
    return [(model, {subsets.KEY: draw, "keep": size}) for size in sizes]


def _random_rows_worth(
    splits: Splits, model: str, sizes: list[int], lines: dict[str, Line], measure: str
) -> tuple[float, bool]:
    """Double the random rows until they score as well, and interpolate in the logarithm."""
    goal, below, full = (lines[key].scores[measure].mean for key in ("condensed", "random", "full"))
    rows, most = float(np.mean(sizes)), lines["full"].rows or splits.mean_train_rows
    if goal <= below or goal >= full:
        return rows if goal <= below else most, True
    while True:
        more, above = most, full
        if _STEP * rows < most:
            sizes, more = [_STEP * size for size in sizes], _STEP * rows
            found = splits.recorded({"condensed": _drawn(model, "random", sizes)})
            above = splits.lines(found)["condensed"].scores[measure].mean
        if above >= goal:
            return rows * math.pow(more / rows, (goal - below) / (above - below)), False
        rows, below = more, above
