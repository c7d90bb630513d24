"""`iblearn.sql`."""

from pathlib import Path

import polars as pl

from iblearn.flows.job import job
from iblearn.flows.query import querying


def sql(query: str, *, workspace: str | Path | None = None) -> pl.DataFrame:
    """Run DuckDB SQL on the workspace's views."""
    with job(workspace) as place, querying(place) as connection:
        result = connection.sql(query)
        return pl.DataFrame() if result is None else pl.DataFrame(result.pl())
