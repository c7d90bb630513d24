"""`ibl condense`."""

import json
import math
from pathlib import Path

import click

from iblearn.cli.options import pass_workspace
from iblearn.cli.reading_options import reading_options
from iblearn.flows.concepts.condense.models import MODELS
from iblearn.warehouse.reading.options import ReadOptions
from iblearn.warehouse.workspace import Workspace


class _LearnerOption(click.Option):
    """Its help is worked out when it is shown, because that loads every learner."""

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        from iblearn.flows.concepts.condense import selectors

        self.help = f"What picks the rows: {', '.join(selectors())}. [default: {self.default}]"
        return super().get_help_record(ctx)


def _share_or_count(_: click.Context, __: click.Parameter, given: str | None) -> float | int | None:
    if given is None:
        return None
    text = given.strip()
    try:
        if text.isdecimal() and int(text) > 0:
            return int(text)
        is_percent = text.endswith("%")
        share = float(text.removesuffix("%")) / (100 if is_percent else 1)
        if 0 < share < 1 or (share == 1 and is_percent):
            return round(share, 12)
    except ValueError:
        pass
    raise click.BadParameter("give a share, such as 5%, or a number of rows, such as 200.")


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
    callback=_share_or_count,
    help="A share or number of rows. [default: 5%, or more of a small table]",
)
@click.option(
    "--max-loss",
    metavar="POINTS",
    callback=_points,
    help="Keep the fewest rows within this many points of the accuracy on all rows.",
)
@click.option(
    "--learner",
    cls=_LearnerOption,
    type=str.lower,
    default="condenser",
    metavar="NAME",
)
@click.option("--name", help="The concept's name. [default: the data set's, with -condensed]")
@click.option(
    "--out", type=click.Path(path_type=Path), help="Write the kept rows to a .csv or .parquet file."
)
@click.option(
    "--evaluate-with",
    "model",
    type=click.Choice(list(MODELS)),
    help="Also measure the kept rows as a training set for this model.",
)
@click.option(
    "--trials",
    "splits",
    type=click.IntRange(2, 1000),
    metavar="N",
    help="Held-out splits to measure on. [default: 10, 5 or 3, by the table's size]",
)
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), default=0, metavar="S")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@reading_options
@pass_workspace
def condense(
    workspace: Workspace,
    data: str,
    keep: float | int | None,
    max_loss: float | None,
    learner: str,
    name: str | None,
    out: Path | None,
    model: str | None,
    splits: int | None,
    seed: int,
    as_json: bool,
    options: ReadOptions,
) -> None:
    """Shrink a training set, say what that costs on held-out rows, and save the concept.

    DATA is a file, or the name of an ingested data set or of a concept.

    \b
    Examples:
      ibl condense customers.csv --target churned --out fewer.csv
      ibl condense customers --max-loss 1 --name churn
      ibl condense customers --keep 500 --evaluate-with forest
    """
    if keep is not None and max_loss is not None:
        raise click.UsageError("Give --keep or --max-loss, not both.")

    from iblearn.cli import condensed as shown
    from iblearn.cli.decisions import note_decisions
    from iblearn.flows.concepts import condense as condensing
    from iblearn.flows.concepts.condense.size import Budget, CondenseOptions
    from iblearn.flows.experiments.datasets import ingest_one
    from iblearn.warehouse.concepts.store import require_name
    from iblearn.warehouse.datasets import exported_rows
    from iblearn.warehouse.output import require_writable

    choice = CondenseOptions(learner, Budget(keep, max_loss), splits, seed, model)
    condensing.require_possible(choice)
    if name is not None:
        require_name(name)
    if out:
        require_writable(out, workspace, [data, name or data])
    dataset = ingest_one(workspace, data, options, learner)
    if out:  # A file may prove to be a data set of another name.
        require_writable(out, workspace, [dataset.name])
    note_decisions(dataset)
    result = condensing.condense(workspace, dataset, choice, name)
    if out:
        exported_rows.export(dataset, result.row_ids, out, data)
    if as_json:
        click.echo(json.dumps(shown.as_json(result, choice, out), indent=2))
    else:
        shown.print_condensed(result, choice, out)
