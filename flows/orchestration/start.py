"""Starting a Prefect flow and its server. Prefect is imported only once it is set up."""

from contextlib import AbstractContextManager, nullcontext
from http import HTTPStatus
from importlib.util import find_spec
from pathlib import Path

from ibl_core.errors import InputError

from ...warehouse.workspace import Workspace
from ..experiments.datasets import check_if_small
from ..experiments.plan import settings
from ..experiments.spec import Experiment
from ..run import Outcome
from .embedded_server import embedded_server
from .prefect_settings import prefect_defaults


def run_as_flow(
    experiment: Experiment, workspace: Workspace, scheduler: str | None = None
) -> Outcome:
    """Run an experiment on the configured Prefect server, or else on an embedded one."""
    # Prefect takes seconds to start, and nobody should wait that long to hear of a typing error.
    check(experiment, scheduler)
    # Of several, the sound ones are run.
    if len(experiment.datasets) == 1 and not (experiment.concept_jobs or experiment.predict):
        check_if_small(experiment.datasets[0], experiment, workspace)

    with prefect_defaults(), prefect_server():
        from .prefect_flow import run_flow

        return run_flow(experiment, workspace, scheduler)


def check(experiment: Experiment, scheduler: str | None) -> None:
    """Raise what would stop every run of the experiment, whatever its data."""
    settings(experiment)
    if scheduler and not find_spec("prefect_dask"):
        raise InputError("`scheduler` needs the dask extra: pip install 'iblearn[dask]'")


def prefect_server(full: bool = False, port: int | None = 0) -> AbstractContextManager[Path | None]:
    """The configured server, checked, or else `embedded_server(full, port)`."""
    from prefect.client.orchestration import get_client
    from prefect.exceptions import PrefectHTTPStatusError
    from prefect.settings import get_current_settings

    if get_current_settings().api.url is None:
        return embedded_server(full, port)
    with get_client(sync_client=True) as client:
        address = client.api_url.copy_with(username=None, password=None)
        if error := client.api_healthcheck():
            raise ConnectionError(
                f"The Prefect server at {address} does not answer ({error}). "
                "Start it, or unset PREFECT_API_URL."
            )
        try:
            client.hello()  # The health check needs no password.
        except PrefectHTTPStatusError as refusal:
            if refusal.response.status_code == HTTPStatus.UNAUTHORIZED:
                raise ConnectionError(
                    f"The Prefect server at {address} wants a password. "
                    "Set PREFECT_API_AUTH_STRING to it, or unset PREFECT_API_URL."
                ) from refusal
    return nullcontext()
