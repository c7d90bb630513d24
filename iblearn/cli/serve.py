"""`ibl serve`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ibl_core.errors import InputError
from iblearn.cli.options import pass_workspace
from iblearn.cli.printing import READS_TOML, note, say
from iblearn.cli.run import scheduler_option
from iblearn.warehouse.workspace import Workspace

if TYPE_CHECKING:
    from iblearn.flows.orchestration.serve import Served
    from iblearn.flows.run import Outcome


@click.command()
@click.argument("file", metavar="FILE.toml", type=click.Path(path_type=Path))
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="For the Prefect server, if none is configured. [default: 4200 or, if taken, any]",
)
@scheduler_option
@pass_workspace
def serve(workspace: str | None, file: Path, port: int | None, scheduler: str | None) -> None:
    """Run an experiment on its schedule, until stopped.

    The file says when, as in schedule = { cron = "30 2 * * *", timezone = "Europe/Paris" } or
    schedule = { interval = "6h" }. Each run does only the work that is new.

    \b
    Examples:
      ibl serve nightly.toml
      ibl serve nightly.toml --scheduler tcp://dask.example.com:8786
    """
    from iblearn.flows.experiments.datasets import check_if_small
    from iblearn.flows.experiments.spec import load
    from iblearn.flows.orchestration.prefect_settings import configure_prefect
    from iblearn.flows.orchestration.start import check

    click.get_current_context().meta[READS_TOML] = True
    place, experiment = Workspace.at(workspace), load(file)
    place.check_format()
    check(experiment, scheduler)
    # Better heard now than in the morning. It is no reason to stop: the data may be yet to come.
    for spec in experiment.datasets:
        try:
            check_if_small(spec, experiment, place)
        except (InputError, OSError) as error:
            note(f"A run would fail now: {error}")
    configure_prefect()
    from iblearn.flows.orchestration import serve as serving

    serving.serve(file.absolute(), experiment, place, scheduler, port, _announce, _log)


def _log(ending: "Outcome | Exception") -> None:
    from iblearn.api.run import RunResult
    from iblearn.flows.experiments.batches import reason

    lines = (
        f"Failed: {reason(ending)}".split("\n")
        if isinstance(ending, Exception)
        else RunResult(ending).news()
    )
    for line in lines:
        note(f"{datetime.now():%Y-%m-%d %H:%M:%S} {line}")


def _announce(served: "Served") -> None:
    schedule = served.schedule
    if schedule is None:
        when = "has no schedule, so it runs only when it is triggered"
    elif schedule.cron:
        when = f'runs at "{schedule.cron}" in {schedule.timezone}'
    else:
        when = f"runs every {schedule.interval}"
    note(f"The deployment {served.deployment} {when}. Ctrl-C stops it.")
    if served.password_file:
        note(f"The password, for the UI and PREFECT_API_AUTH_STRING, is in {served.password_file}")
    say(f"Prefect UI: {_without_password(served.ui_url)}")
    say(f"Prefect API: {_without_password(served.api_url)}")


def _without_password(url: str | None) -> str:
    scheme, separator, rest = (url or "").partition("://")
    return scheme + separator + rest.rpartition("@")[2]
