"""A `[[predict]]` table: scoring each of its files once, and recording that."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from ibl_core.errors import InputError

from ...warehouse.concepts import store
from ...warehouse.output import is_parquet, write_table
from ...warehouse.reading import files
from ...warehouse.results import scorings, views
from ...warehouse.results.files import add_file
from ...warehouse.results.recording import Run
from .. import references
from ..experiments.spec import Experiment, PredictSpec
from ..outputs import require_writable
from .drift.monitor import DriftError
from .drift.rules import Drift
from .loading import load
from .predict import Predictions, predicting


@dataclass(frozen=True)
class ScoredFile:
    """A file that this run scored."""

    scoring_id: str
    concept: str
    file: str
    out: Path
    rows: int
    drift: list[Drift]
    notes: list[str]


def files_to_score(spec: PredictSpec) -> dict[Path, Path]:
    """Each file that the table matches now, with its output. A glob may match none."""
    outs: dict[Path, Path] = {}
    for pattern in spec.path:
        found = files.matching(pattern)
        if not found and not set("*?[") & set(str(pattern)):
            raise InputError(f"There is no file {pattern}.")
        for path in found:
            stem = files.File.at(path, path.name).stem
            outs[path] = spec.out.with_name(spec.out.name.replace("{name}", stem))
    inputs: dict[Path, Path] = {}
    for path, out in outs.items():
        if any(out.resolve().match(str(pattern.resolve())) for pattern in spec.path):
            raise InputError(f"Cannot write {out}: `path` matches it. Choose another folder.")
        if (other := inputs.setdefault(out, path)) != path:
            raise InputError(
                f"{other} and {path} would both be written to {out}. In the file name of `out`, "
                "{name} stands for the name of each, and those must differ."
            )
    return outs


def identify(spec: PredictSpec, path: Path, out: Path, experiment: Experiment) -> tuple[str, str]:
    """The ID of the file's scoring, which outlasts a move of the project, and the file's hash."""
    content = files.content_hash([files.File.at(path, path.name)])
    place = os.path.relpath(out, experiment.folder)
    key = json.dumps([spec.concept, path.name, content, place])
    return hashlib.sha256(key.encode()).hexdigest()[:24], content


def score(spec: PredictSpec, path: Path, out: Path, experiment: Experiment, run: Run) -> ScoredFile:
    """The output comes before the record, so a kill between them only has it written again."""
    workspace, state = run.workspace, files.File.at(path, path.name)
    scoring_id, content = identify(spec, path, out, experiment)
    beside = (experiment.folder or Path()) / Path(spec.concept).expanduser()
    concept = beside if beside.is_file() else spec.concept
    version = references.concept(workspace, concept)
    is_named = isinstance(version, store.Version)
    saved = load(workspace, version.parquet if isinstance(version, store.Version) else concept)
    require_writable(out, workspace, [concept, *experiment.references])
    about = {
        "concept": spec.concept,
        "concept_version": int(str(version).rpartition("@")[2]) if is_named else None,
        "file": path.name,
        "content_hash": content,
    }
    how = spec.model_dump(include={"explain", "allow_absent", "allow_drift", "threshold"})
    data = [references.DataSpec(path=[path])]
    try:
        with predicting(workspace, saved, data, spec.options, typed=is_parquet(out), **how) as rows:
            batches = iter(rows)
            if (first := next(batches, None)) is None:
                raise InputError(f"{path.name} has no rows to predict.")
            write_table(out, first.schema, chain([first], batches))
    except DriftError as error:
        stopped = about | {"status": "stopped", "rows": error.rows}
        _record(run, f"{scoring_id}-stopped", stopped, error.drift)
        raise
    files.require_unchanged([state])
    _record(
        run, scoring_id, about | {"status": "scored", "out": str(out)} | _figures(rows), rows.drift
    )
    return ScoredFile(
        scoring_id, spec.concept, path.name, out, rows.tally.rows, rows.drift, rows.notes
    )


def _figures(predictions: Predictions) -> dict[str, Any]:
    tally = predictions.tally
    total = tally.predicted.total()
    return {
        "rows": tally.rows,
        "classes": [{"label": c, "share": n / total} for c, n in sorted(tally.predicted.items())],
        "n_labelled": tally.tested.total() + tally.errors.rows,
        "accuracy": tally.accuracy if tally.tested else None,
        "balanced_accuracy": tally.balanced_accuracy if tally.tested else None,
        "rmse": tally.errors.scores["rmse"] if tally.errors.rows else None,
        "distance": predictions.distance(),
    }


def _record(run: Run, scoring_id: str, row: dict[str, Any], drift: list[Drift]) -> None:
    levels = {each.level for each in drift}
    row = row | {
        "scoring_id": scoring_id,
        "run_id": run.id,
        "scored_at": datetime.now(UTC),
        "level": next((level for level in ("changed", "drifted") if level in levels), "none"),
        "drift": list(map(asdict, drift)),
        "format": scorings.FORMAT,
    }
    with views.opened() as connection:
        schema = connection.sql(scorings.NO_ROWS).to_arrow_table().schema
    file = scorings.file_of(run.workspace, scoring_id)
    with run.workspace.lock():
        if not file.exists():
            add_file(run.workspace, pa.Table.from_pylist([row], schema), f"scorings/{file.name}")
