"""`ibl predict`."""

import sys
from pathlib import Path
from typing import Any

import click

import iblearn
from iblearn.cli.options import call, pass_workspace
from iblearn.cli.printing import show
from iblearn.cli.reading_options import reading_options


@click.command()
@click.argument("concept")
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="A .csv or .parquet file. [default: CSV on standard output]",
)
@click.option(
    "--threshold",
    metavar="[CLASS=]P",
    help="Predict this class, or the rarer of two, from this probability on.",
)
@click.option("--explain", is_flag=True, help="Add the rows that voted, with their shares.")
@click.option("--allow-absent", is_flag=True, help="Take columns that DATA lacks as missing.")
@click.option("--allow-drift", is_flag=True, help="Score DATA even if attributes have changed.")
@reading_options
@pass_workspace
def predict(concept: str, data: tuple[str, ...], out: Path | None, **options: Any) -> None:
    """Write DATA's rows with their prediction and probabilities, and any labels' score.

    CONCEPT is a name, NAME@VERSION, a concept file or a trial's ID. DATA is a file of any size, or
    the name of an ingested data set. It is read as the training data was, and columns are matched
    by name.

    \b
    Examples:
      ibl predict customers-condensed new.csv --out scored.csv
      ibl predict churn.parquet new.csv --explain
    """
    show(call(iblearn.predict, concept, data, out=out or sys.stdout.buffer, **options).blocks())
