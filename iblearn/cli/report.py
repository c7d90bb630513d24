"""`ibl report`."""

from pathlib import Path
from typing import Any

import click

import iblearn
from iblearn.cli.options import pass_workspace
from iblearn.cli.printing import show


@click.command()
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="report.html",
    show_default=True,
    help="The page to write or, as .svg or .pdf, its critical-difference diagram. An earlier "
    "report of that name is replaced.",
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
@click.option("--measure", metavar="NAME", help="Go by this, and not by the latest run's measure.")
@pass_workspace
def report(learners: tuple[str, ...], **options: Any) -> None:
    """Write the results as one HTML page that works offline.

    --run, --dataset and --learner may each be repeated.

    \b
    Examples:
      ibl report
      ibl report --run noise --out noise.html
      ibl report --out ranks.pdf
      ibl report --dataset voting --learner ib2 --learner ib3
    """
    show(
        iblearn.report(
            learners=[name if ":" in name else name.lower() for name in learners], **options
        ).blocks()
    )
