"""`ibl ingest`."""

import json
from dataclasses import asdict

import click

from iblearn.cli.decisions import print_decisions
from iblearn.cli.options import pass_workspace
from iblearn.cli.printing import note, say
from iblearn.cli.reading_options import reading_options
from iblearn.warehouse.datasets.ingest import stage
from iblearn.warehouse.datasets.store import Dataset, find
from iblearn.warehouse.reading.options import ReadOptions
from iblearn.warehouse.results import catalog
from iblearn.warehouse.workspace import Workspace


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--name", help="The data set's name. [default: the first file's]")
@reading_options
@click.option("--like", metavar="NAME", help="Read a test file as this data set was read.")
@click.option("--afresh", is_flag=True, help="Forget how this data set's last version was read.")
@click.option("--json", "as_json", is_flag=True, help="Print the decisions as JSON.")
@pass_workspace
def ingest(
    workspace: Workspace,
    files: tuple[str, ...],
    name: str | None,
    options: ReadOptions,
    like: str | None,
    afresh: bool,
    as_json: bool,
) -> None:
    """Read FILES into Parquet as one data set, and show how they were read.

    Takes delimited text, ARFF, KEEL, Parquet and xlsx. Overrides are saved, and apply to later
    files of the same data set.

    \b
    Examples:
      ibl ingest customers.csv --target churned
      ibl ingest 'sales-*.csv' --name sales --nominal store --date-order dmy
      ibl ingest adult.test --name adult-test --like adult
    """
    workspace.check_format()
    model = find(workspace, like) if like else None
    with stage(workspace, files, name, options, model, remember=not afresh) as staged:
        dataset = staged.commit()
    catalog.prepare(workspace)
    if staged.reused:
        note(f"Already ingested, as {dataset.name}.")
    if as_json:
        click.echo(json.dumps(_as_json(dataset), indent=2))
    else:
        print_decisions(dataset)
        say(f"Stored in {dataset.parquet}")


def _as_json(dataset: Dataset) -> dict[str, object]:
    plain = ("name", "version", "content_hash", "rows", "target", "task", "classes", "unlabelled")
    return {key: getattr(dataset, key) for key in plain} | {
        "parquet": str(dataset.parquet),
        "attributes": [asdict(attribute) for attribute in dataset.attributes],
        "rejected": [asdict(line) for line in dataset.rejected],
        "layout": dataset.layout,
        "notes": dataset.notes,
    }
