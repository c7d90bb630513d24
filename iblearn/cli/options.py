"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from iblearn.cli.printing import progress_bars

_WORKSPACE = "iblearn.workspace"


def _remember(ctx: click.Context, _: click.Parameter, path: str | None) -> None:
    if path is not None:
        ctx.meta[_WORKSPACE] = path


remember_workspace = click.option(
    "--workspace",
    type=click.Path(file_okay=False),
    callback=_remember,
    expose_value=False,
    help="The folder of data sets and results. [default: $IBL_WORKSPACE, else ./ibl-workspace]",
)


def pass_workspace(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command a `workspace` argument, from `--workspace` before or after its name."""

    @remember_workspace
    @wraps(command)
    def with_workspace(**arguments: Any) -> None:
        command(workspace=click.get_current_context().meta.get(_WORKSPACE), **arguments)

    return with_workspace


def split_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command `group`, which is False with `--no-group`, and `time`."""

    @click.option(
        "--group",
        metavar="COLUMN",
        help="Keep rows with the same value on one side of each split. "
        "[default: an identifier that repeats]",
    )
    @click.option("--no-group", is_flag=True, help="Split row by row, copies included.")
    @click.option("--time", metavar="COLUMN", help="Train on earlier rows and test on later ones.")
    @wraps(command)
    def with_group(group: str | None, no_group: bool, **arguments: Any) -> None:
        if no_group and group is not None:
            raise click.UsageError("Give --group or --no-group, not both.")
        command(group=False if no_group else group, **arguments)

    return with_group


def call(job: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call a function of `iblearn`, showing its progress."""
    with progress_bars() as progress:
        return job(*arguments, progress=progress, **options)
