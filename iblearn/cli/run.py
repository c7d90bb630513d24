"""`ibl run`."""

from pathlib import Path
from typing import Any

import click

from ibl_core.errors import InputError
from ibl_core.registry import LEARNERS
from iblearn.cli.options import pass_workspace
from iblearn.cli.reading_options import reading_options
from iblearn.flows.experiments import spec as experiments
from iblearn.flows.experiments.spec import Experiment, LearnerSpec
from iblearn.warehouse.reading.options import ReadOptions
from iblearn.warehouse.workspace import Workspace

_CURVE_SHARES = [0.02, 0.05, 0.1, 0.2, 0.4, 0.7, 1.0]

scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run the trials on this Dask scheduler's workers."
)


@click.command()
@click.argument("what", metavar="demo|paper|noise|irrelevant|FILE.toml|DATA")
@click.option(
    "--learner",
    "learners",
    multiple=True,
    type=click.Choice(list(LEARNERS), case_sensitive=False),
    metavar="NAME",
    help="Run only this one of `ibl learners`; may be repeated. "
    "[default: ib1, ib2 and ib3, or the regressors for a numeric target]",
)
@click.option("--trials", type=int, help="Trials of each learner on each data set. [default: 10]")
@click.option("--seed", type=int, help="Decides the splits and the learners' chance. [default: 0]")
@click.option("--folds", type=int, help="Cross-validate DATA, in place of random 70/30 splits.")
@click.option("--test", metavar="FILE", help="Train on all of DATA and test on this file.")
@click.option("--curve", is_flag=True, help="Train on growing shares of DATA's training rows.")
@click.option("--direct", is_flag=True, help="Run the same steps without Prefect.")
@scheduler_option
@reading_options
@pass_workspace
def run(
    workspace: Workspace,
    what: str,
    learners: tuple[str, ...],
    trials: int | None,
    seed: int | None,
    folds: int | None,
    test: str | None,
    curve: bool,
    direct: bool,
    scheduler: str | None,
    options: ReadOptions,
) -> None:
    """Run an experiment, record its trials and print the summary.

    DATA is a file, or the name of an ingested data set. A trial that is already recorded is not
    run again.

    \b
    Examples:
      ibl run demo
      ibl run customers.csv --target churned --learner ib3 --folds 10
      ibl run houses.csv --target price --curve
      ibl run nightly.toml --direct
    """
    if direct and scheduler:
        raise click.UsageError("--scheduler needs Prefect, so it does not go with --direct.")
    about_data = options.model_dump(exclude_defaults=True)
    about_data |= _given(test_file=test, protocol=None if folds is None else {"folds": folds})
    about_data |= {"sweep": {"train_size": _CURVE_SHARES}} if curve else {}
    experiment = _experiment(what, about_data, workspace)
    changes = _given(trials=trials, seed=seed, learners=_chosen(learners, experiment) or None)
    experiment = experiments.validated(Experiment, {**dict(experiment), **changes})
    _run(experiment, workspace, direct, scheduler)


def _experiment(what: str, about_data: dict[str, Any], workspace: Workspace) -> Experiment:
    from iblearn.flows.experiments.datasets import meant_by
    from iblearn.warehouse import datasets
    from iblearn.warehouse.concepts import store

    path = Path(what)
    file = path if path.suffix.lower() == ".toml" else None
    if not (path.is_file() or datasets.latest(workspace, what) or store.find(workspace, what)):
        file = file or experiments.bundled().get(what.removeprefix("bundled:"))
    if file:
        if about_data:
            raise InputError(
                f"{what} is an experiment, which itself says how its data are read and split. "
                "Of the options, only --learner, --trials, --seed, --direct and --scheduler apply."
            )
        return experiments.load(file)
    dataset = experiments.validated(experiments.DatasetSpec, meant_by(workspace, what) | about_data)
    return Experiment(name=dataset.ingested or path.stem, datasets=[dataset])


def _chosen(names: tuple[str, ...], experiment: Experiment) -> list[LearnerSpec]:
    """These learners, with the parameters that the experiment gives them."""
    return [
        learner
        for name in names
        for learner in [known for known in experiment.learners or () if known.name == name]
        or [LearnerSpec(name=name)]
    ]


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _run(experiment: Experiment, workspace: Workspace, direct: bool, scheduler: str | None) -> None:
    from iblearn.cli.summary import print_outcome
    from iblearn.flows.orchestration.start import run_as_flow
    from iblearn.flows.run import IncompleteError, execute

    try:
        if direct:
            outcome = execute(experiment, workspace)
        else:
            outcome = run_as_flow(experiment, workspace, scheduler)
    except IncompleteError as error:
        if error.outcome:
            print_outcome(error.outcome, workspace)
        raise
    print_outcome(outcome, workspace)
