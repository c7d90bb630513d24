"""An experiment file as a Prefect deployment, served until the process is stopped."""

import asyncio
import re
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from multiprocessing import resource_tracker
from pathlib import Path
from uuid import UUID

import filelock
import tzlocal
from prefect.client.orchestration import get_client
from prefect.client.schemas import filters
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.objects import (
    ConcurrencyLimitConfig,
    ConcurrencyLimitStrategy,
    StateType,
)
from prefect.runner import Runner
from prefect.schedules import Cron, Interval, Schedule
from prefect.settings import get_current_settings
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType

from ibl_core.errors import InputError

from ...warehouse.datasets.store import name_hash
from ...warehouse.workspace import Workspace
from ..experiments.spec import Experiment, ScheduleSpec
from ..run import Outcome
from .prefect_flow import served_flow
from .start import prefect_server

_ONE_AT_A_TIME = ConcurrencyLimitConfig(
    limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
)


@dataclass(frozen=True)
class Served:
    """Where to find a deployment, and when it runs."""

    deployment: str
    schedule: Schedule | None
    ui_url: str | None
    api_url: str | None
    password_file: Path | None


def serve(
    file: Path,
    experiment: Experiment,
    workspace: Workspace,
    scheduler: str | None,
    port: int | None,
    announce: Callable[[Served], None],
    ended: Callable[[Outcome | Exception], None],
) -> None:
    """Serve until Ctrl-C or SIGTERM, then pause the schedule and stop the run in progress."""
    name = re.sub("[/%&<>]", "-", experiment.name)  # Prefect refuses these.
    schedule = _schedule(experiment.schedule) if experiment.schedule else None
    flow = served_flow(file, workspace, scheduler, ended)

    async def run(password_file: Path | None) -> None:
        # A run fetched early would hold the deployment's one slot while it waits.
        runner = Runner(prefetch_seconds=0)
        deployment = await runner.aadd_flow(
            flow,
            name=name,
            schedules=[schedule] if schedule else [],
            parameters={},  # Replaces any that the server has stored under this name.
            concurrency_limit=_ONE_AT_A_TIME,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        await _free_the_slot(deployment)
        settings = get_current_settings()
        urls = settings.ui_url, settings.api.url
        announce(Served(f"{flow.name}/{name}", schedule, *urls, password_file))
        _keep_ctrl_c_from_runs()
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, runner.handle_sigterm)
        await runner.start()

    # Until the runner takes the signal over.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _alone(name), prefect_server(full=True, port=port) as password_file:
        asyncio.run(run(password_file))


def _keep_ctrl_c_from_runs() -> None:
    """Leave it to the runner to stop its runs. One that is still starting would print a traceback.

    They inherit the signals that this thread blocks, so another thread receives Ctrl-C for us.
    """
    resource_tracker.ensure_running()  # Starting it later would lift the block.
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


def _schedule(spec: ScheduleSpec) -> Schedule:
    timezone = spec.timezone or tzlocal.get_localzone_name() or "UTC"
    if spec.interval:
        return Interval(timedelta(seconds=spec.interval), timezone=timezone)
    from prefect.server.schemas.schedules import CronSchedule

    cron = spec.cron or ""
    try:
        # Finding a date also refuses the 30th of February, which would otherwise never run.
        asyncio.run(CronSchedule(cron=cron, timezone=timezone).get_dates(1))
    except ValueError as error:
        raise InputError(
            f"schedule.cron: {cron!r} names no time. Give minute, hour, day, month and weekday, "
            'as in "30 2 * * *".'
        ) from error
    return Cron(cron, timezone=timezone)


@contextmanager
def _alone(name: str) -> Iterator[None]:
    """A second deployment of one name would silently replace the first."""
    settings = get_current_settings()
    key = name_hash(f"{settings.api.url} {name}")
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(settings.home / f"iblearn-{key}.lock", timeout=0))
        except filelock.Timeout as error:
            raise InputError(
                f"An experiment called {name!r} is being served already. "
                "Stop it, or give this one another `name`."
            ) from error
        yield


async def _free_the_slot(deployment: UUID) -> None:
    """A run that was killed with its server still holds the slot, and would cancel all others."""
    active = [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]
    async with get_client() as client:
        for run in await client.read_flow_runs(
            deployment_filter=filters.DeploymentFilter(
                id=filters.DeploymentFilterId(any_=[deployment])
            ),
            flow_run_filter=filters.FlowRunFilter(
                state=filters.FlowRunFilterState(type=filters.FlowRunFilterStateType(any_=active))
            ),
        ):
            why = "`ibl serve` ended during this run."
            await client.set_flow_run_state(run.id, Crashed(message=why), force=True)
        if limit := (await client.read_deployment(deployment)).global_concurrency_limit:
            free = GlobalConcurrencyLimitUpdate(active_slots=0)
            await client.update_global_concurrency_limit(limit.name, free)
