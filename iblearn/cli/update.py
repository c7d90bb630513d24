"""`ibl update`."""

from typing import Any

import click

import iblearn
from ibl_core.registry import LEARNERS
from iblearn.cli.options import call, pass_workspace
from iblearn.cli.printing import show
from iblearn.cli.reading_options import reading_options


@click.command()
@click.argument("concept")
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--learner",
    type=click.Choice(list(LEARNERS), case_sensitive=False),
    metavar="NAME",
    help="Start the concept with ib1, ib2 or ib3, if there is none of that name.",
)
@click.option("--name", help="Go on under this name, from a file, a trial or an earlier version.")
@click.option(
    "--key",
    metavar="COLUMN[,…]",
    help="The columns that identify a row, or none. By default, an identifier that is unique.",
)
@click.option("--keep-order", is_flag=True, help="Never shuffle the rows.")
@click.option("--as-new", is_flag=True, help="Learn edited rows on top of the old ones.")
@click.option("--afresh", is_flag=True, help="Make the next version from DATA alone.")
@reading_options
@pass_workspace
def update(concept: str, data: tuple[str, ...], **options: Any) -> None:
    """Continue an IB1, IB2 or IB3 concept with the rows of DATA that it has not learned.

    DATA is one or more files, or the name of an ingested data set. Each row is classified before it
    is learned, and the `updates` view has that accuracy. Earlier versions of the concept remain.

    \b
    Examples:
      ibl update churn customers.csv --learner ib3 --target churned
      ibl update churn customers.csv
      ibl update churn 'days/*.csv' --key customer,day
      ibl sql "select version, rows_learned, accuracy from updates"
    """
    show(call(iblearn.update, concept, data, **options).blocks())
