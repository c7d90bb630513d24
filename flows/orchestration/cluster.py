"""Sharing batches among the workers of an existing Dask cluster. Needs the `dask` extra."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib.metadata import version
from itertools import islice
from typing import Any
from uuid import uuid4

import distributed
from prefect.settings import get_current_settings
from prefect_dask.task_runners import DaskTaskRunner

from ibl_core.errors import InputError

from ...warehouse.workspace import Workspace
from ..experiments.batches import Batch, BatchResult
from ..progress import announce
from .cluster_checks import obstacle, privacy_plugin

_LEAST_IN_FLIGHT = 64
_IN_FLIGHT_PER_THREAD = 4


def share_out(
    address: str, task: Any, batches: list[Batch], collect: Callable[[BatchResult], None]
) -> None:
    """Collect `task(batch)` of every batch. Dask repeats the tasks of a worker that it loses."""
    with DaskTaskRunner(address=address) as runner, ExitStack() as stack:
        try:
            client: Any = runner.client
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach the Dask scheduler at {address}: {error}") from error
        _check(client, batches[0].workspace)
        plugin = f"iblearn-privacy-{uuid4().hex}"  # Another run may be using the cluster.
        stack.callback(_unregister, client, plugin)
        client.register_plugin(privacy_plugin(), name=plugin)
        threads = sum(client.nthreads().values())
        if not threads:
            announce(f"The Dask scheduler at {address} has no workers yet. Waiting for them.")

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


def _unregister(client: Any, plugin: str) -> None:
    if client.status == "running":
        # The scheduler drops the plugin first, and then tells workers, which may have gone.
        with suppress(OSError, KeyError, ValueError):
            client.unregister_worker_plugin(plugin)


def _check(client: Any, workspace: Workspace) -> None:
    """Raise now what would otherwise fail every batch. This changes nothing on the cluster."""
    try:
        client.run_on_scheduler(version, "iblearn")
    except ImportError as error:
        raise InputError(f"Install iblearn[dask] on the Dask scheduler: {error}") from error
    api = get_current_settings().api.url
    found = client.run(obstacle, version("iblearn"), workspace, api, on_error="return")
    for worker, problem in found.items():
        if isinstance(problem, OSError):  # A worker that has just died is Dask's to replace.
            continue
        if isinstance(problem, Exception):
            raise InputError(f"Install iblearn[dask] on the Dask worker at {worker}: {problem}")
        if problem:
            raise InputError(f"The Dask worker at {worker} cannot run trials: {problem}")
