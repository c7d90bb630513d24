"""How `ibl run` prints an experiment's results."""

import json
from collections import Counter
from collections.abc import Set
from functools import cache
from typing import Any

from flows.cli.decisions import note_decisions
from flows.cli.printing import note, print_table, say
from flows.steps import Cell, Outcome
from flows.trials import params_json
from warehouse.workspace import Workspace


def print_outcome(outcome: Outcome, workspace: Workspace) -> None:
    """What was read and run, then a row for each data set and learner, then published figures."""
    for ready in outcome.data:
        note_decisions(ready.dataset)
        if ready.test:
            note_decisions(ready.test)
    for line in str(outcome).splitlines():
        note(line)
    note(f"Query them with `ibl sql`, or open {workspace.database}")
    note("")
    if not outcome.cells:
        return
    shared = set.intersection(*(set(_settings(cell)) for cell in outcome.cells))
    if shared:
        say(f"All with {' '.join(sorted(shared))}")
    rows = summary_table(outcome.cells, shared)
    columns = list(rows[0])
    print_table(columns, [list(row.values()) for row in rows], right=columns[2:])
    if any(cell.published for cell in outcome.cells):
        say()
        _print_beside_published(outcome.cells, shared)


def summary_table(cells: list[Cell], shared: Set[str] = frozenset()) -> list[dict[str, Any]]:
    """A row for each cell, as it is shown. The `shared` settings are left out."""
    split_twice = _split_twice(cells)
    return [
        {
            "dataset": _dataset(cell, split_twice),
            "learner": _learner(cell, shared),
            "trials": cell.summary["trials"],
            "accuracy %": _with_error(cell.summary, "accuracy"),
            "balanced %": _decimal(cell.summary["balanced_accuracy"], 100),
            "storage %": _with_error(cell.summary, "storage"),
            "rows kept": _decimal(cell.summary["n_retained"]),
        }
        for cell in cells
    ]


def _print_beside_published(cells: list[Cell], shared: set[str]) -> None:
    split_twice = _split_twice(cells)
    columns = ["accuracy %", "published", "gap", "storage %", "published", "gap"]
    print_table(
        ["dataset", "learner", *columns],
        [
            [
                _dataset(cell, split_twice),
                _learner(cell, shared),
                *_beside(cell.summary["accuracy"], cell.published.accuracy),
                *_beside(cell.summary["storage"], cell.published.storage),
            ]
            for cell in cells
            if cell.published
        ],
        title="Ours beside the published figures",
        right=columns,
    )


def _split_twice(cells: list[Cell]) -> set[str]:
    """The data sets that ran under more than one protocol."""
    pairs = {(cell.summary["dataset"], cell.summary["protocol"]) for cell in cells}
    return {name for name, count in Counter(name for name, _ in pairs).items() if count > 1}


def _dataset(cell: Cell, split_twice: set[str]) -> str:
    name = cell.summary["dataset"]
    protocol = json.loads(cell.summary["protocol"]).values() if name in split_twice else ()
    return " ".join([name, *map(str, protocol)])


def _settings(cell: Cell) -> list[str]:
    """The learner's parameters that are not at their defaults."""
    defaults = _defaults(cell.summary["learner"])
    params = json.loads(cell.summary["params"])
    return [f"{key}={value}" for key, value in params.items() if value != defaults[key]]


@cache
def _defaults(learner: str) -> Any:
    return json.loads(params_json(learner, {}))


def _learner(cell: Cell, shared: Set[str]) -> str:
    return " ".join([cell.summary["learner"], *(s for s in _settings(cell) if s not in shared)])


def _with_error(summary: dict[str, Any], figure: str) -> str:
    mean, error = _decimal(summary[figure], 100), _decimal(summary[f"{figure}_se"], 100)
    return f"{mean} ± {error}" if error else mean


def _beside(ours: float | None, published: float | None) -> list[str]:
    gap = "" if ours is None or published is None else f"{100 * ours - published:+z.1f}"
    return [_decimal(ours, 100), _decimal(published), gap]


def _decimal(value: float | None, scale: int = 1) -> str:
    return "" if value is None else f"{value * scale:,.1f}"
