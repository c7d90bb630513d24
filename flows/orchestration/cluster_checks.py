"""What runs on a Dask worker before any trial, and so before Prefect is imported there."""

import socket
from contextlib import suppress
from importlib.metadata import version
from urllib.parse import urlsplit

from distributed import WorkerPlugin

from ...warehouse.workspace import Workspace

_CONNECT_SECONDS = 20


def privacy_plugin() -> WorkerPlugin:
    """Turns Prefect's analytics off on each worker, also on those that join during the run."""

    # A local class is pickled whole. A worker that cannot unpickle a plugin cannot join, and a
    # killed run cannot take its plugin back.
    class Privacy(WorkerPlugin):
        def setup(self, worker: object) -> None:
            with suppress(ImportError):
                from .prefect_settings import keep_private

                keep_private()

    return Privacy()


def obstacle(wanted_version: str, workspace: Workspace, api: str | None) -> str | None:
    """Why this worker cannot take part, if it cannot."""
    if version("iblearn") != wanted_version:
        return f"it has iblearn {version('iblearn')}, and this machine has {wanted_version}."
    if not workspace.format_file.exists():
        return f"it does not see the workspace at {workspace.root}. Share it under that path."
    address = urlsplit(api or "")
    if address.hostname in ("127.0.0.1", "localhost", "::1") and address.port:
        try:
            socket.create_connection((address.hostname, address.port), _CONNECT_SECONDS).close()
        except OSError:
            return (
                "Prefect's server is on this machine's loopback. "
                "Set PREFECT_API_URL to a server that the workers can reach."
            )
    return None
