"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from iblearn.cli.printing import note
from iblearn.warehouse.workspace import Workspace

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
        workspace = Workspace.at(click.get_current_context().meta.get(_WORKSPACE))
        workspace.check_format()
        _update_views(workspace)
        command(workspace=workspace, **arguments)
        if not _update_views(workspace):
            note(
                f"{workspace.database} is open elsewhere or unreadable, so its views lack new data "
                "sets or a new location. The next command tries again."
            )

    return with_workspace


def _update_views(workspace: Workspace) -> bool:
    from iblearn.warehouse.results import catalog

    return not catalog.is_workspace(workspace) or catalog.prepare(workspace)
