"""Starting the Prefect flow privately and quietly. Prefect is imported only once it is set up."""

import os
from contextlib import AbstractContextManager, nullcontext

from flows.experiment import Experiment
from flows.sources import check_small_files
from flows.steps import Outcome, settings
from warehouse.workspace import Workspace

# Prefect reads these when it is imported. The user's own environment has the last word.
_DEFAULTS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    # Only the terminal is quiet: a server still gets the logs.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
}


def configure_prefect() -> None:
    """Call this before anything imports Prefect."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)


def run_as_flow(experiment: Experiment, workspace: Workspace) -> Outcome:
    """Run an experiment on the configured Prefect server, or else on an embedded one."""
    # Prefect takes seconds to start, and nobody should wait that long to hear of a typing error.
    settings(experiment)
    check_small_files(experiment, workspace)

    configure_prefect()
    from flows.prefect_flow import experiment_flow

    with _server():
        return experiment_flow(experiment, str(workspace.root))


def _server() -> AbstractContextManager[object]:
    from prefect.client.orchestration import get_client
    from prefect.settings import get_current_settings

    if get_current_settings().api.url is None:
        from flows.embedded_server import embedded_server

        return embedded_server()
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            address = client.api_url.copy_with(username=None, password=None)
            raise ConnectionError(
                f"The Prefect server at {address} does not answer ({error}). "
                "Start it, unset PREFECT_API_URL, or use --direct."
            )
    return nullcontext()
