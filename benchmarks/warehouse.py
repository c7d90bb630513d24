"""Queries on a full workspace, beside DuckDB's bare scan: `python -m benchmarks.warehouse`."""

import hashlib
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import Race, run
from iblearn.flows.experiments.spec import DatasetSpec, Experiment, Generated
from iblearn.flows.orchestration.pool import Direct
from iblearn.flows.run import execute
from iblearn.warehouse.results import recording, schemas, views
from iblearn.warehouse.workspace import Workspace

RUNS, TRIALS_EACH = 1000, 100


def fill(workspace):
    """One real run, and copies of it as if its data had changed every night."""
    led = DatasetSpec(generate=Generated(domain="led", rows=300))
    learners = ["ib2", "ib3"]
    execute(
        Experiment(name="led", datasets=[led], learners=learners, trials=50), workspace, Direct()
    )
    real = pq.read_table(sorted(workspace.results.glob("trials/*.parquet"))).to_pylist()
    for night in range(1, RUNS):
        copies = [
            row | {"trial_id": _hash(night, n), "dataset_version": _hash(night)}
            for n, row in enumerate(real)
        ]
        copy = recording.Run(workspace, "led", "{}")
        copy.recorded = set  # Each would read all earlier runs, and no copy is among them.
        copy.add(pa.Table.from_pylist(copies, schema=schemas.TRIALS))
        copy.commit()


def _hash(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def recorded():
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace.at(Path(folder, "workspace"))
        fill(workspace)

        # Each side opens a connection of its own, so that neither keeps file footers in a cache.
        def count():
            with views.opened() as connection:
                query = f"select count(*) from '{workspace.results}/trials/*.parquet'"
                assert connection.sql(query).fetchall() == [(RUNS * TRIALS_EACH,)]

        def in_a_client():
            with views.opened(workspace.database, access_mode="read_only") as connection:
                assert len(connection.sql("select * from summary").fetchall()) == 2 * RUNS

        def in_ibl_sql():
            with views.connect(workspace) as connection:
                assert len(connection.sql("select * from summary").fetchall()) == 2 * RUNS

        def check():
            assert len(recording.Run(workspace, "", "").recorded()) == RUNS * TRIALS_EACH

        for work, ours in {
            "`select * from summary` in results.duckdb": in_a_client,
            "`select * from summary` as `ibl sql` runs it": in_ibl_sql,
            "the check for what is recorded": check,
        }.items():
            title = f"{work}, {RUNS:,} runs, {RUNS * TRIALS_EACH:,} trials"
            yield Race(title, "`count(*)` of the same files", ours, count, floor=3, slower=True)


if __name__ == "__main__":
    run({"recorded": recorded})
