"""`ibl run`."""

from typing import Any

import click

import iblearn
from ibl_core.registry import LEARNERS
from iblearn.cli.options import call, pass_workspace, split_options
from iblearn.cli.printing import READS_TOML, note, show
from iblearn.cli.reading_options import reading_options
from iblearn.warehouse.results.analyses import MEASURES
from iblearn.warehouse.workspace import Workspace

scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run the trials on this Dask scheduler's workers."
)


def _learners(ctx: click.Context, option: click.Parameter, names: tuple[str, ...]) -> list[str]:
    built_in = click.Choice(list(LEARNERS), case_sensitive=False)
    return [name if ":" in name else built_in.convert(name, option, ctx) for name in names]


@click.command()
@click.argument("what", metavar="demo|paper|noise|irrelevant|FILE.toml|DATA")
@click.option(
    "--learner",
    "learners",
    multiple=True,
    callback=_learners,
    metavar="NAME",
    help="Run only this one of `ibl learners`, or your own MODULE:NAME; may be repeated. "
    "[default: ib1, ib2 and ib3, or the regressors for a numeric target]",
)
@click.option("--name", help="The name of the run, and of DATA. [default: the file's]")
@click.option("--trials", type=int, help="Trials of each learner on each data set. [default: 10]")
@click.option("--seed", type=int, help="Decides the splits and the learners' chance. [default: 0]")
@click.option(
    "--measure",
    metavar="NAME",
    help=f"Compare by one of {', '.join(MEASURES)}. "
    "[default: accuracy; auc for uneven classes; rmse for numbers]",
)
@click.option("--folds", type=int, help="Cross-validate DATA, in place of random 70/30 splits.")
@click.option("--test", metavar="FILE", help="Train on all of DATA and test on this file.")
@click.option("--curve", is_flag=True, help="Train on growing shares of DATA's training rows.")
@click.option("--direct", is_flag=True, help="Run the same steps without Prefect.")
@scheduler_option
@split_options
@reading_options
@pass_workspace
def run(what: str, **options: Any) -> None:
    """Run an experiment, record its trials and print the summary.

    DATA is a file, or the name of an ingested data set. A trial that is already recorded is not
    run again.

    \b
    Examples:
      ibl run demo
      ibl run customers.csv --target churned --learner ib3 --folds 10
      ibl run houses.csv --target price --curve
      ibl run nightly.toml --direct
    """
    from iblearn.api.run import IncompleteRunError, experiment_file

    if options["direct"] and options["scheduler"]:
        raise click.UsageError("--scheduler needs Prefect, so it does not go with --direct.")
    workspace = Workspace.at(options["workspace"])
    click.get_current_context().meta[READS_TOML] = experiment_file(workspace, what)
    try:
        show(call(iblearn.run, what, **options).blocks())
    except IncompleteRunError as error:
        show(error.result.blocks() if error.result else ())
        raise
    note(f"Query the trials with `ibl sql`, or open {workspace.database}")
