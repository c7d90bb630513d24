"""How `ibl run` prints an experiment's results."""

import json
import math
from collections import Counter
from collections.abc import Set
from functools import cache
from typing import Any

from iblearn.cli.decisions import note_decisions
from iblearn.cli.printing import note, print_table, say
from iblearn.flows.experiments.trials import params_json
from iblearn.flows.run import Outcome, SummaryRow
from iblearn.warehouse.workspace import Workspace

_MOST_SIDE_BY_SIDE = 5
_CONDITIONS = {
    "class_noise": "class noise",
    "attribute_noise": "attribute noise",
    "noisy_test": "noisy test",
    "irrelevant": "irrelevant",
    "train_size": "rows",
}


def print_outcome(outcome: Outcome, workspace: Workspace) -> None:
    """What was read and run, then a row for each data set and learner, then published figures."""
    for prepared in outcome.data:
        note_decisions(prepared.dataset)
        if prepared.test:
            note_decisions(prepared.test)
    for line in str(outcome).splitlines():
        note(line)
    note(f"Query them with `ibl sql`, or open {workspace.database}")
    note("")
    if not outcome.cells:
        return
    shared = _shared(outcome.cells)
    if shared:
        say(f"With {' '.join(sorted(shared))}")
    rows = _side_by_side(outcome.cells, shared) or summary_table(outcome.cells, shared)
    columns = list(rows[0])
    figures = [column for column in columns if column not in ("dataset", "learner")]
    print_table(columns, [list(row.values()) for row in rows], right=figures)
    if any(cell.published for cell in outcome.cells):
        say()
        _print_beside_published(outcome.cells, shared)


def summary_table(cells: list[SummaryRow], shared: Set[str] = frozenset()) -> list[dict[str, Any]]:
    """A row for each cell, as it is shown. The `shared` settings and blank columns are left out."""
    rows = [
        {
            "dataset": place["dataset"],
            "learner": _learner(cell, shared),
            **place,
            "trials": cell.summary["trials"],
            **_figures(cell.summary),
        }
        for cell, place in zip(cells, _places(cells), strict=True)
    ]
    filled = {column for row in rows for column, value in row.items() if value != ""}
    return [{column: row[column] for column in row if column in filled} for row in rows]


def _figures(summary: dict[str, Any]) -> dict[str, str]:
    return {
        "accuracy %": _with_error(summary, "accuracy"),
        "balanced %": _decimal(summary["balanced_accuracy"], 100),
        "RMSE": " ± ".join(filter(None, _amounts(summary["rmse"], summary["rmse_se"]))),
        "MAE": _amounts(summary["rmse"], summary["mae"])[1],
        "R²": "" if summary["r2"] is None else f"{summary['r2']:z.3f}",
        "storage %": _with_error(summary, "storage"),
        "rows kept": _decimal(summary["n_retained"]),
    }


def _places(cells: list[SummaryRow]) -> list[dict[str, str]]:
    """Each cell's data set, and the conditions that any of the cells was studied under."""
    split_twice = _split_twice(cells)
    studied = [key for key in _CONDITIONS if any(cell.summary[key] for cell in cells)]
    return [
        {"dataset": _dataset(cell, split_twice)}
        | {_CONDITIONS[key]: _condition(cell.summary[key]) for key in studied}
        for cell in cells
    ]


def _condition(value: float | None) -> str:
    if value is None:
        return "all"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else f"{100 * value:g}%"


def _side_by_side(cells: list[SummaryRow], shared: Set[str]) -> list[dict[str, Any]]:
    """For a study of a few classifiers, a row for each condition. It says what the cells hold."""
    places = _places(cells)
    learners = dict.fromkeys((_learner(cell, shared) for cell in cells), "")
    trials = {cell.summary["trials"] for cell in cells}
    is_study = len(places[0]) > 1 and all(cell.summary["rmse"] is None for cell in cells)
    if not (is_study and 1 < len(learners) <= _MOST_SIDE_BY_SIDE and len(trials) == 1):
        return []
    say(f"Accuracy %, and storage % where it is below 100. Means of {trials.pop():,} trial(s).")
    rows: dict[tuple[str, ...], dict[str, Any]] = {}
    for cell, place in zip(cells, places, strict=True):
        accuracy, storage = (_decimal(cell.summary[key], 100) for key in ("accuracy", "storage"))
        row = rows.setdefault(tuple(place.values()), place | learners)
        row[_learner(cell, shared)] = (
            accuracy if storage in ("", "100.0") else f"{accuracy} / {storage:>4}"
        )
    return list(rows.values())


def _print_beside_published(cells: list[SummaryRow], shared: set[str]) -> None:
    split_twice = _split_twice(cells)
    columns = ["accuracy %", "published", "gap", "storage %", "published", "gap"]
    print_table(
        ["dataset", "learner", *columns],
        [
            [
                _dataset(cell, split_twice),
                _learner(cell, shared) + (f" ({cell.published.name})" * bool(cell.published.name)),
                *_beside(cell.summary["accuracy"], cell.published.accuracy),
                *_beside(cell.summary["storage"], cell.published.storage),
            ]
            for cell in cells
            if cell.published
        ],
        title="Ours beside the published figures",
        right=columns,
    )


def _split_twice(cells: list[SummaryRow]) -> set[str]:
    """The data sets that ran under more than one protocol."""
    pairs = {(cell.summary["dataset"], cell.summary["protocol"]) for cell in cells}
    return {name for name, count in Counter(name for name, _ in pairs).items() if count > 1}


def _dataset(cell: SummaryRow, split_twice: set[str]) -> str:
    name = cell.summary["dataset"]
    protocol = json.loads(cell.summary["protocol"]).values() if name in split_twice else ()
    return " ".join([name, *map(str, protocol)])


def _shared(cells: list[SummaryRow]) -> set[str]:
    """The settings that every learner with such a parameter has."""
    learners = {(cell.summary["learner"], cell.summary["params"]): cell for cell in cells}.values()
    having = Counter(key for cell in learners for key in _defaults(cell.summary["learner"]))
    given = Counter(setting for cell in learners for setting in _settings(cell))
    least = min(2, len(learners))
    return {s for s, count in given.items() if least <= count == having[s.partition("=")[0]]}


def _settings(cell: SummaryRow) -> list[str]:
    """The learner's parameters that are not at their defaults."""
    defaults = _defaults(cell.summary["learner"])
    params = json.loads(cell.summary["params"])
    return [f"{key}={value}" for key, value in params.items() if value != defaults[key]]


@cache
def _defaults(learner: str) -> Any:
    return json.loads(params_json(learner, {}))


def _learner(cell: SummaryRow, shared: Set[str]) -> str:
    return " ".join([cell.summary["learner"], *(s for s in _settings(cell) if s not in shared)])


def _with_error(summary: dict[str, Any], figure: str) -> str:
    mean, error = _decimal(summary[figure], 100), _decimal(summary[f"{figure}_se"], 100)
    return f"{mean} ± {error}" if error else mean


def _beside(ours: float | None, published: float | None) -> list[str]:
    gap = "" if ours is None or published is None else f"{100 * ours - published:+z.1f}"
    return [_decimal(ours, 100), _decimal(published), gap]


def _amounts(first: float | None, other: float | None) -> tuple[str, str]:
    """Both to the place of the first one's fourth digit."""
    if first is None:
        return "", ""
    form = f",.{max(3 - math.floor(math.log10(first)), 0)}f" if 1e-6 < first < 1e15 else ".3g"
    return format(first, form), "" if other is None else format(other, form)


def _decimal(value: float | None, scale: int = 1) -> str:
    # A mean's last bits vary with the order of summing, and must not tip an exact half.
    return "" if value is None else f"{round(value * scale, 9):,.1f}"
