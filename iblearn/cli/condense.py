"""`ibl condense`."""

import json
import math
import shlex
from pathlib import Path
from typing import Any

import click

import iblearn
from ibl_core.registry import able_to
from iblearn.cli.options import call, pass_workspace, split_options
from iblearn.cli.printing import note, show
from iblearn.cli.reading_options import reading_options
from iblearn.flows.options import parse_keep


def _keep(_: click.Context, __: click.Parameter, given: str | None) -> float | int | None:
    try:
        return None if given is None else parse_keep(given)
    except ValueError as error:
        raise click.BadParameter(f"{error}.") from None


def _points(_: click.Context, __: click.Parameter, given: str | None) -> float | None:
    try:
        points = None if given is None else float(given.removesuffix("%"))
    except ValueError:
        points = math.nan
    if points is None or 0 <= points <= 100:
        return points
    raise click.BadParameter("give points of accuracy from 0 to 100, such as 1.")


@click.command()
@click.argument("data")
@click.option(
    "--keep",
    metavar="5%|N",
    callback=_keep,
    help="A share or number of rows. [default: 5%, or more of a small table]",
)
@click.option(
    "--max-loss",
    metavar="POINTS",
    callback=_points,
    help="Keep the fewest rows within this many points of the score on all rows.",
)
@click.option(
    "--learner",
    type=str.lower,
    metavar="NAME",
    help=f"What picks the rows: {', '.join(able_to('select'))}. [default: condenser]",
)
@click.option(
    "--for",
    "model",
    metavar="MODEL",
    help="Choose rows to train this model: any, boosting, forest, logistic, svm or MODULE:NAME.",
)
@click.option("--name", help="The concept's name. [default: the data set's, with -condensed]")
@click.option(
    "--out", type=click.Path(path_type=Path), help="Write the kept rows to a .csv or .parquet file."
)
@click.option(
    "--evaluate-with",
    type=click.Choice(["boosting", "forest", "logistic", "svm"]),
    help="Also measure the kept rows as a training set for this model.",
)
@click.option(
    "--trials",
    type=click.IntRange(2, 1000),
    metavar="N",
    help="Held-out splits to measure on. [default: 10, 5 or 3, by the table's size]",
)
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), default=0, metavar="S")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@split_options
@reading_options
@pass_workspace
def condense(data: str, as_json: bool, **options: Any) -> None:
    """Shrink a training set, say what that costs on held-out rows, and save the concept.

    DATA is a file, or the name of an ingested data set or of a concept.

    \b
    Examples:
      ibl condense customers.csv --target churned --out fewer.csv
      ibl condense customers --max-loss 1 --name churn
      ibl condense customers --for boosting --out train.csv
    """
    from iblearn.formatting import condensed, dataset

    if options["keep"] is not None and options["max_loss"] is not None:
        raise click.UsageError("Give --keep or --max-loss, not both.")
    result = call(iblearn.condense, data, **options)
    if as_json:
        show(dataset.in_short(result.details.dataset, result.details.evaluation.notes))
        click.echo(json.dumps(condensed.as_json(result.details), indent=2, default=str))
        return
    show(result.blocks())
    note(f"  To use it: ibl predict {shlex.quote(result.details.version.name)} FILE")
    if not options["out"]:
        note(f"  Its rows: ibl concept {shlex.quote(result.concept)} --rows FILE.csv")
