"""`ibl export`."""

from pathlib import Path
from typing import Any

import click

import iblearn
from iblearn.cli.options import pass_workspace
from iblearn.cli.printing import show


@click.command()
@click.argument("file", metavar="FILE.duckdb", type=click.Path(path_type=Path))
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@pass_workspace
def export(file: Path, **options: Any) -> None:
    """Write the results and the data sets' rows as one DuckDB file of real tables.

    \b
    Example:
      ibl export results-2025.duckdb
    """
    show(iblearn.export(file, **options).blocks())
