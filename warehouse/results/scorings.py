"""The record of each file that an experiment has scored, and the SQL of the views of it.

A scoring is one small file, whose name says what was scored and how that ended.
"""

from pathlib import Path

from ..workspace import Workspace

FORMAT = 1
SEED = "results/scorings/_empty.parquet"
COLUMNS = {
    "scoring_id": "varchar",
    "run_id": "varchar",
    "scored_at": "timestamptz",
    "concept": "varchar",
    "concept_version": "bigint",
    "file": "varchar",
    "content_hash": "varchar",
    "out": "varchar",
    "status": "varchar",
    "level": "varchar",
    "rows": "bigint",
    "classes": "struct(label varchar, share double)[]",
    "n_labelled": "bigint",
    "accuracy": "double",
    "balanced_accuracy": "double",
    "rmse": "double",
    "distance": "double",
    "drift": """struct(attribute varchar, shift double, missing double, training_missing double,
        unseen double, "level" varchar, reason varchar)[]""",
    "format": "bigint",
}
NO_ROWS = "select {} where false".format(
    ", ".join(f'null::{kind} as "{column}"' for column, kind in COLUMNS.items())
)
_KNOWN = f"""{{scorings}} where case when format > {FORMAT}
    then error('A scoring has a newer format. Upgrade iblearn.') else true end"""
QUERIES = {
    "scorings": f"select * exclude (drift, format) from {_KNOWN}",
    "drift": f"""select scoring_id, scored_at, concept, concept_version, file,
        unnest(drift, recursive := true) from {_KNOWN}""",
}


def file_of(workspace: Workspace, scoring_id: str) -> Path:
    return workspace.results / "scorings" / f"{scoring_id}.parquet"
