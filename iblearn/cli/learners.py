"""`ibl learners`."""

import json
import textwrap

import click

from ibl_core import registry
from iblearn.cli.printing import say

_INDENT = max(map(len, registry.LEARNERS)) + 2


@click.command()
@click.argument("name", required=False, type=click.Choice(list(registry.LEARNERS), False))
def learners(name: str | None) -> None:
    """List the learners, when to choose each, and its parameters with their defaults.

    \b
    Examples:
      ibl learners
      ibl learners ib3
    """
    for entry in [registry.LEARNERS[name]] if name else registry.LEARNERS.values():
        defaults = entry.load()().get_params()
        say(f"{entry.name:<{_INDENT}}{entry.summary}")
        listed = " ".join(f"{key}={json.dumps(value)}" for key, value in defaults.items())
        for line in textwrap.wrap(listed, 79 - _INDENT):
            say(" " * _INDENT + line)
        if name:
            say()
            say(f"In Python it is ibl_core.{entry.class_name}.")
            about = entry.load().__doc__.partition(">>>")[0]
            for line in textwrap.wrap(" ".join(about.split()), 79):
                say(line)
