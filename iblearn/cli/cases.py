"""`ibl cases`."""

import json
from pathlib import Path

import click

from ibl_core.cases import Design, design
from ibl_core.errors import InputError
from iblearn.cli.printing import note, say
from iblearn.warehouse.case_files import read_library, read_wanted


@click.command()
@click.argument("library", type=click.Path(path_type=Path))
@click.argument("wanted", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print the design as JSON.")
def cases(library: Path, wanted: Path, as_json: bool) -> None:
    """Find the case in LIBRARY that behaves as WANTED, or the fewest that do so together.

    \b
    Examples:
      ibl cases data/plumbing-cases.json data/mixing-tap.json
    """
    found = design(read_library(library), read_wanted(wanted))
    if as_json:
        parts = [{"case": part.case, "roles": part.roles} for part in found.parts]
        about = {"exact": found.is_exact, "exhaustive": found.is_exhaustive}
        click.echo(json.dumps({**about, "parts": parts, "uncovered": found.uncovered}, indent=2))
    elif found.parts:
        _print(found)
    if not found.is_exhaustive:
        note("The search reached its limit, so a better design may exist.")
    if found.uncovered:
        lacking = (f"  {cause} {sign}> {effect}" for cause, sign, effect in found.uncovered)
        raise InputError("\n".join(["No case was found that supplies:", *lacking]))


def _print(found: Design) -> None:
    if found.uncovered:
        say("A partial design:")
    else:
        say("An exact match:" if found.is_exact else f"A design from {len(found.parts)} parts:")
    for part in found.parts:
        say(f"  {part.case}")
        for own, role in part.roles.items():
            say(f"    {own} = {role}")
