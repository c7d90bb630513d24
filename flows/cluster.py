"""Sharing batches among the workers of an existing Dask cluster. Needs the `dask` extra."""

from collections.abc import Callable
from importlib.metadata import version
from itertools import islice
from typing import Any

import distributed
from prefect.settings import get_current_settings
from prefect_dask.task_runners import DaskTaskRunner

from flows.batches import Batch, Done
from flows.cli.printing import note
from flows.cluster_checks import Privacy, obstacle
from ibl_core.errors import InputError
from warehouse.workspace import Workspace

_LEAST_IN_FLIGHT = 64
_IN_FLIGHT_PER_THREAD = 4


def share_out(
    address: str, task: Any, batches: list[Batch], collect: Callable[[Done], None]
) -> None:
    """Collect `task(batch)` of every batch. Dask repeats the tasks of a worker that it loses."""
    with DaskTaskRunner(address=address) as runner:
        try:
            client: Any = runner.client
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach the Dask scheduler at {address}: {error}") from error
        _check(client, batches[0].workspace)
        threads = sum(client.nthreads().values())
        if not threads:
            note(f"The Dask scheduler at {address} has no workers yet. Waiting for them.")

        # A few at a time, so that results are committed while later batches are still handed out.
        waiting = iter(batches)
        in_flight = {}
        finishing = distributed.as_completed(loop=client.loop)

        def submit(count: int) -> None:
            for batch in islice(waiting, count):
                future = runner.submit(task, {"batch": batch})
                in_flight[future.wrapped_future] = batch, future
                finishing.add(future.wrapped_future)

        submit(max(_IN_FLIGHT_PER_THREAD * threads, _LEAST_IN_FLIGHT))
        for finished in finishing:
            batch, future = in_flight.pop(finished)
            try:
                done = future.result()
            except Exception as error:
                if client.status != "running":
                    raise ConnectionError(f"Lost the Dask scheduler at {address}.") from error
                done = batch.failed(error)
            collect(done)
            submit(1)


def _check(client: Any, workspace: Workspace) -> None:
    """Raise now what would otherwise fail every batch."""
    try:
        client.register_plugin(Privacy())
        api = get_current_settings().api.url
        found = client.run(obstacle, version("iblearn"), workspace, api, on_error="return")
    except ImportError as error:
        raise InputError(f"Install iblearn[dask] on the Dask cluster: {error}") from error
    for worker, problem in found.items():
        # A worker that has just died is Dask's to replace.
        if problem and not isinstance(problem, OSError):
            raise InputError(f"The Dask worker at {worker} cannot run trials: {problem}")
