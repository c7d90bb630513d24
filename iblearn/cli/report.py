"""`ibl report`."""

from pathlib import Path

import click

from iblearn.cli.options import pass_workspace
from iblearn.cli.printing import note
from iblearn.warehouse.workspace import Workspace


@click.command()
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="report.html",
    show_default=True,
    help="The page to write. An earlier report of that name is replaced.",
)
@click.option(
    "--run",
    "runs",
    metavar="RUN",
    multiple=True,
    help="Only what this run recorded: its ID, an experiment's name, or `latest`.",
)
@click.option(
    "--dataset",
    "datasets",
    metavar="NAME",
    multiple=True,
    help="Only this data set, by its name or a version.",
)
@click.option("--learner", "learners", metavar="NAME", multiple=True, help="Only this learner.")
@pass_workspace
def report(
    workspace: Workspace,
    out: Path,
    runs: tuple[str, ...],
    datasets: tuple[str, ...],
    learners: tuple[str, ...],
) -> None:
    """Write the results as one HTML page that works offline.

    --run, --dataset and --learner may each be repeated.

    \b
    Examples:
      ibl report
      ibl report --run noise --out noise.html
      ibl report --dataset voting --learner ib2 --learner ib3
    """
    from iblearn.reporting import Selection
    from iblearn.reporting.refit import write_report

    learners = tuple(name.lower() for name in learners)
    for line in write_report(workspace, out, Selection(runs, datasets, learners)):
        note(line)
    note(f"Wrote {out}")
