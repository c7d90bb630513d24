"""What every job does first and last."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..warehouse.results import catalog
from ..warehouse.workspace import Workspace
from .progress import Callback, announce, reporting_to


@contextmanager
def job(workspace: str | Path | None, progress: Callback | None = None) -> Iterator[Workspace]:
    """The workspace, with `results.duckdb` brought up to date before the block and after it."""
    place = Workspace.at(workspace)
    place.check_format()
    _update_views(place)
    with reporting_to(progress):
        yield place
        if not _update_views(place):
            announce(
                f"{place.database} is open elsewhere or unreadable, so its views lack new data "
                "sets or a new location. The next command tries again."
            )


def _update_views(workspace: Workspace) -> bool:
    return not catalog.is_workspace(workspace) or catalog.prepare(workspace)
