"""`ibl concept`."""

from pathlib import Path
from typing import Any

import click

import iblearn
from iblearn.cli.options import pass_workspace
from iblearn.cli.printing import show


@click.command()
@click.argument("reference", metavar="CONCEPT")
@click.option("--name", help="Store it in the workspace, as this name's next version.")
@click.option("--out", type=click.Path(path_type=Path), help="Write it as a .parquet concept file.")
@click.option(
    "--rows",
    type=click.Path(path_type=Path),
    help="Write the data set's rows that it retains to a .csv or .parquet file.",
)
@click.option(
    "--promote", is_flag=True, help="Have NAME@VERSION serve: override a rejection, or roll back."
)
@pass_workspace
def concept(reference: str, **options: Any) -> None:
    """Show a concept, or save it under a name or as a file.

    CONCEPT is a name, NAME@VERSION, a concept file or a trial's ID. The `concepts` view lists the
    named ones.

    \b
    Examples:
      ibl concept customers-condensed
      ibl concept customers-condensed --out churn.parquet
      ibl concept customers-condensed@2 --promote
      ibl concept 3f2a9c0e51b7d6a48e09c1d2 --name best-ib3
    """
    show(iblearn.concept(reference, **options).blocks())
