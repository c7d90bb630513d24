"""`ibl predict`."""

import sys
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ibl_core.errors import InputError
from iblearn.cli.errors_in_words import in_words
from iblearn.cli.options import pass_workspace
from iblearn.cli.printing import note, say
from iblearn.cli.reading_options import reading_options
from iblearn.warehouse.reading.options import ReadOptions
from iblearn.warehouse.workspace import Workspace

if TYPE_CHECKING:
    from iblearn.flows.concepts.predict import Tally

_SETTLED = ("target", "numeric", "nominal", "ignore", "verbatim")


@click.command()
@click.argument("concept")
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="A .csv or .parquet file. [default: CSV on standard output]",
)
@click.option("--explain", is_flag=True, help="Add the nearest retained rows and their distances.")
@click.option("--allow-absent", is_flag=True, help="Take columns that DATA lacks as missing.")
@reading_options
@pass_workspace
def predict(
    workspace: Workspace,
    concept: str,
    data: tuple[str, ...],
    out: Path | None,
    explain: bool,
    allow_absent: bool,
    options: ReadOptions,
) -> None:
    """Write DATA's rows with a `prediction` column, and the score if they have labels.

    CONCEPT is a name, NAME@VERSION, a concept file or a trial's ID. DATA is a file of any size, or
    the name of an ingested data set. It is read as the training data was, and columns are matched
    by name.

    \b
    Examples:
      ibl predict customers-condensed new.csv --out scored.csv
      ibl predict churn.parquet new.csv --explain
    """
    from iblearn.flows.concepts.loading import resolve
    from iblearn.flows.concepts.predict import predicting
    from iblearn.warehouse import datasets
    from iblearn.warehouse.output import require_writable
    from iblearn.warehouse.writing import is_parquet, write_csv, write_table

    if out:
        require_writable(out, workspace, [concept, *data])
    saved = resolve(workspace, concept)
    if options.target == saved.target:
        options = options.model_copy(update={"target": None})
    if given := [f"--{key}" for key in _SETTLED if getattr(options, key)]:
        raise InputError(
            f"{given[0]} does not apply: the concept has settled its attributes, and its target "
            f"is {saved.target!r}."
        )
    stored = {name: datasets.latest(workspace, name) for name in data if not Path(name).is_file()}
    files = tuple(str(found.parquet) if (found := stored.get(name)) else name for name in data)
    typed = out is not None and is_parquet(out)
    with predicting(
        saved, files, options, explain=explain, allow_absent=allow_absent, typed=typed
    ) as predictions:
        batches = iter(predictions)
        first = next(batches, None)
        if first is None:
            raise InputError(f"{', '.join(data)} has no rows to predict.")
        schema, batches = first.schema, chain([first], batches)
        if out is None:
            write_csv(sys.stdout.buffer, schema, batches)
            sys.stdout.flush()
        else:
            write_table(out, schema, batches)
    for line in predictions.notes:
        note(line)
    if out:
        note(f"Wrote {predictions.tally.rows:,} rows to {out}.")
    if predictions.tally.tested or predictions.tally.errors.rows:
        (say if out and out.is_file() else note)(_score(predictions.tally))


def _score(tally: "Tally") -> str:
    if tally.errors.rows:
        return f"{in_words(tally.errors.scores)} on {tally.errors.rows:,} labelled rows."
    return (
        f"Accuracy {tally.accuracy:.1%} ({tally.hits.total():,} of {tally.tested.total():,} "
        f"labelled rows); balanced accuracy {tally.balanced_accuracy:.1%}."
    )
