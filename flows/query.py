"""A user's SQL on a workspace's views."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from ibl_core.errors import InputError

from ..warehouse.results import views
from ..warehouse.workspace import Workspace


@contextmanager
def querying(workspace: Workspace) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection with every view. What DuckDB refuses in the block is bad input."""
    try:
        with views.connect(workspace) as connection:
            yield connection
    except duckdb.Error as error:
        if isinstance(error, duckdb.CatalogException) and not workspace.format_file.exists():
            raise InputError(
                f"There are no results in {workspace.root}. Run an experiment, such as demo, or "
                "give another `workspace`."
            ) from error
        raise InputError(str(error)) from error
