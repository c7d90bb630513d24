"""`ibl export`."""

from pathlib import Path

import click

from iblearn.cli.options import pass_workspace
from iblearn.cli.printing import note, print_table
from iblearn.warehouse.results import export as exporting
from iblearn.warehouse.workspace import Workspace


@click.command()
@click.argument("file", metavar="FILE.duckdb", type=click.Path(path_type=Path))
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@pass_workspace
def export(workspace: Workspace, file: Path, force: bool) -> None:
    """Write the results and the data sets' rows as one DuckDB file of real tables.

    \b
    Example:
      ibl export results-2025.duckdb
    """
    counts = exporting.export(workspace, file, force)
    print_table(["table", "rows"], [[t, f"{n:,}"] for t, n in counts.items()], right={"rows"})
    note(f"Wrote {file}")
