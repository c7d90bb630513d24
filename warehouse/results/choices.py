"""The measure and the cost matrix that the latest run on each version of a data set asked for.

They are one small file that is replaced whole, since a file for each run would double the time
that `summary` takes. It is CSV, which DuckDB reads in one go: Parquet it opens twice, and could
find another file the second time.
"""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ..workspace import Workspace, publish

Costs = Mapping[str, Mapping[str, float]]
"""By true class, then by predicted class. Unless listed, a mistake costs 1 and a hit nothing."""

COLUMNS = dict.fromkeys(("dataset_version", "measure", "label", "prediction"), "varchar")
COLUMNS["cost"] = "double"


class Choice(NamedTuple):
    measure: str | None
    costs: Costs


def file_of(workspace: Workspace) -> Path:
    return workspace.results / "measures.csv"


def record(workspace: Workspace, choices: Mapping[str, Choice]) -> None:
    """Replace the choices for these versions. The caller holds the workspace's lock."""
    path, before = file_of(workspace), []
    if path.exists():
        with path.open(newline="", encoding="utf-8") as file:
            before = list(csv.reader(file))
    rows = [list(COLUMNS), *(row for row in before[1:] if row[0] not in choices)]
    for version, (measure, costs) in choices.items():
        rows += [[version, measure, "", "", ""]] if measure else []
        rows += [
            [version, "", label, prediction, repr(float(cost))]
            for label, own in costs.items()
            for prediction, cost in own.items()
        ]
    if rows != before:
        with workspace.staging() as scratch:
            with (scratch / path.name).open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows(rows)
            publish(scratch / path.name, path)
