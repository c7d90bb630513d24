"""`ibl update`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ibl_core.errors import InputError
from ibl_core.registry import LEARNERS
from iblearn.cli.options import pass_workspace
from iblearn.cli.printing import note, say
from iblearn.cli.reading_options import reading_options
from iblearn.warehouse.reading.options import ReadOptions
from iblearn.warehouse.workspace import Workspace

if TYPE_CHECKING:
    from iblearn.flows.concepts.update import Origin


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
@click.option("--keep-order", is_flag=True, help="Never shuffle the rows.")
@click.option("--as-new", is_flag=True, help="Learn rows that look like edits of learned ones.")
@click.option("--afresh", is_flag=True, help="Make the next version from DATA alone.")
@reading_options
@pass_workspace
def update(
    workspace: Workspace,
    concept: str,
    data: tuple[str, ...],
    learner: str | None,
    name: str | None,
    keep_order: bool,
    as_new: bool,
    afresh: bool,
    options: ReadOptions,
) -> None:
    """Continue an IB1, IB2 or IB3 concept with the rows of DATA that it has not learned.

    DATA is one or more files, or the name of an ingested data set. Each row is classified before it
    is learned, and the `updates` view has that accuracy. Earlier versions of the concept remain.

    \b
    Examples:
      ibl update churn customers.csv --learner ib3 --target churned
      ibl update churn customers.csv
      ibl update churn 'days/*.csv'
      ibl sql "select version, rows_learned, accuracy from updates"
    """
    from iblearn.flows.concepts import update as updating
    from iblearn.flows.experiments import datasets as sources
    from iblearn.flows.experiments.spec import ConceptSpec, validated

    name, origin = _meant(workspace, concept, name, may_start=bool(learner or options.target))
    source = sources.meant_by(workspace, data[0])
    if len(data) > 1:
        source = {"path": list(data), "remember": True}
    how = {"name": name, "learner": learner, "keep_order": keep_order, "as_new": as_new}
    spec = validated(ConceptSpec, source | how | options.model_dump(exclude_defaults=True))
    updated = updating.update(spec, workspace, origin=origin, afresh=afresh)
    for line in updated.notes:
        note(line)
    say(str(updated))


def _meant(
    workspace: Workspace, reference: str, name: str | None, may_start: bool
) -> tuple[str, "Origin | None"]:
    """The name that gets the next version, and the concept that it starts from if it is new."""
    from iblearn.flows.concepts.loading import resolve
    from iblearn.flows.concepts.update import Origin
    from iblearn.warehouse.concepts import store
    from iblearn.warehouse.concepts.description import is_concept_file
    from iblearn.warehouse.reading.files import File, content_hash

    path, version = Path(reference), store.find(workspace, reference)
    if path.is_file() and (version is None or is_concept_file(path)):
        key, usual = content_hash([File.at(path, path.name)]), path.stem
    elif version:
        if name in (None, version.name):
            if version != store.find(workspace, version.name):
                raise InputError(f"{version} is not the latest version. Give --name to branch off.")
            return version.name, None
        key, usual = str(version), version.name
    elif re.fullmatch("[0-9a-f]{24}", reference):
        key, usual = reference, f"trial-{reference[:8]}"
    elif may_start:
        return name or reference, None
    else:
        known = ", ".join(version.name for version in store.listing(workspace))
        raise InputError(
            f"There is no concept {reference!r}. To start one, give --learner ib3 and --target."
            + f" The workspace has: {known}." * bool(known)
        )
    return name or usual, Origin(resolve(workspace, reference), key)
