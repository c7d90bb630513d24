"""`ibl concept`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ibl_core.errors import InputError
from iblearn.cli.errors_in_words import in_words
from iblearn.cli.options import pass_workspace
from iblearn.cli.printing import note, print_table, say
from iblearn.warehouse.workspace import Workspace

if TYPE_CHECKING:
    from iblearn.warehouse.concepts.saved import SavedConcept

_MOST_LISTED = 30


@click.command()
@click.argument("reference", metavar="CONCEPT")
@click.option("--name", help="Store it in the workspace, as this name's next version.")
@click.option("--out", type=click.Path(path_type=Path), help="Write it as a .parquet concept file.")
@click.option(
    "--rows",
    type=click.Path(path_type=Path),
    help="Write the data set's rows that it retains to a .csv or .parquet file.",
)
@pass_workspace
def concept(
    workspace: Workspace, reference: str, name: str | None, out: Path | None, rows: Path | None
) -> None:
    """Show a concept, or save it under a name or as a file.

    CONCEPT is a name, NAME@VERSION, a concept file or a trial's ID. The `concepts` view lists the
    named ones.

    \b
    Examples:
      ibl concept customers-condensed
      ibl concept customers-condensed --out churn.parquet
      ibl concept 3f2a9c0e51b7d6a48e09c1d2 --name best-ib3
    """
    from iblearn.flows.concepts.loading import resolve
    from iblearn.warehouse.concepts import file, store
    from iblearn.warehouse.output import require_writable
    from iblearn.warehouse.writing import is_parquet

    for path in filter(None, (out, rows)):
        require_writable(path, workspace, [reference])
    if out and rows and out.resolve() == rows.resolve():
        raise InputError(f"--out and --rows are both {out}. Give each its own file.")
    if out and not is_parquet(out):
        raise InputError(f"A concept file is Parquet. For its rows as CSV, give --rows {out}.")
    saved = resolve(workspace, reference)
    _print_concept(saved)
    if name is not None:
        note(f"Saved the concept {store.add(workspace, name, saved)}.")
    if out:
        file.write(saved, out)
        note(f"Wrote the concept to {out}.")
    if rows:
        note(f"Wrote {_export(workspace, saved, rows):,} rows to {rows}.")


def _export(workspace: Workspace, saved: "SavedConcept", out: Path) -> int:
    from iblearn.warehouse import datasets
    from iblearn.warehouse.datasets import exported_rows

    dataset = datasets.stored(workspace, saved.provenance.dataset_version or "")
    if dataset is None or saved.retained_ids is None:
        why = f"are not of one data set in {workspace.root}"
        if saved.row_ids is None:
            why = "are prototypes, which no data set has"
        raise InputError(
            f"This concept's rows {why}. The concept file (--out FILE.parquet) "
            "holds their attributes and labels, and any Parquet reader opens it."
        )
    return exported_rows.export(dataset, saved.retained_ids, out)


def _print_concept(saved: "SavedConcept") -> None:
    import numpy as np

    held, origin = saved.concept, saved.provenance
    retained = len(held.predictors)
    probation = len(held.stored) - retained
    say(
        f"{saved.learner_name}{f' on {origin.dataset}' if origin.dataset else ''}: retains "
        f"{retained:,} {'prototypes for' if saved.row_ids is None else 'of'} "
        f"{held.rows_seen:,} rows"
        f"{f', with {probation:,} on probation' if probation else ''}."
    )
    if origin.accuracy is not None:
        say(f"Accuracy on held-out rows: {origin.accuracy:.1%}.")
    if saved.is_regression:
        if errors := in_words(origin.model_extra or {}):
            say(f"On held-out rows: {errors}.")
        say(f"It has seen {saved.target} from {held.classes[0]:g} to {held.classes[-1]:g}.")
    else:
        kept = np.bincount(held.predictors.labels, minlength=len(held.classes))
        classes = zip(held.classes.tolist(), held.class_counts, kept, strict=True)
        _print_some(
            [saved.target, "rows", "retained"], [[c, f"{n:,}", f"{k:,}"] for c, n, k in classes]
        )
    weights = saved.weights / (saved.weights.max() or 1)
    _print_some(
        ["attribute", "kind", "relative weight"],
        [
            [held.schema.names[at], held.schema.attributes[at].kind, f"{weights[at]:.2g}"]
            for at in np.argsort(-weights, kind="stable")
        ],
    )


def _print_some(columns: list[str], rows: list[list[str]]) -> None:
    say()
    print_table(columns, rows[:_MOST_LISTED], right=columns[1:])
    if len(rows) > _MOST_LISTED:
        say(f"… and {len(rows) - _MOST_LISTED:,} more.")
