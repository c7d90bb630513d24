"""`ibl ingest`."""

import json
from dataclasses import asdict
from typing import Any

import click

import iblearn
from iblearn.cli.options import call, pass_workspace
from iblearn.cli.printing import show
from iblearn.cli.reading_options import reading_options
from iblearn.formatting.blocks import Note


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--name", help="The data set's name. [default: the first file's]")
@reading_options
@click.option("--like", metavar="NAME", help="Read a test file as this data set was read.")
@click.option("--afresh", is_flag=True, help="Forget how this data set's last version was read.")
@click.option("--json", "as_json", is_flag=True, help="Print the decisions as JSON.")
@pass_workspace
def ingest(files: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Read FILES into Parquet as one data set, and show how they were read.

    Takes delimited text, ARFF, KEEL, Parquet and xlsx. Overrides are saved, and apply to later
    files of the same data set.

    \b
    Examples:
      ibl ingest customers.csv --target churned
      ibl ingest 'sales-*.csv' --name sales --nominal store --date-order dmy
      ibl ingest adult.test --name adult-test --like adult
    """
    result = call(iblearn.ingest, files, **options)
    if as_json:
        click.echo(json.dumps(_as_json(result), indent=2))
    show(block for block in result.blocks() if isinstance(block, Note) or not as_json)


def _as_json(dataset: Any) -> dict[str, object]:
    plain = ("name", "version", "content_hash", "rows", "target", "task", "classes", "unlabelled")
    return {key: getattr(dataset, key) for key in plain} | {
        "parquet": str(dataset.parquet),
        "attributes": [asdict(attribute) for attribute in dataset.attributes],
        "rejected": [asdict(line) for line in dataset.rejected],
        "layout": dataset.layout,
        "notes": dataset.notes,
    }
