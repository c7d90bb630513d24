"""`iblearn.run`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import polars as pl

from ibl_core.errors import InputError
from iblearn.api.condense import CondenseResult
from iblearn.api.keywords import reading_options, several
from iblearn.api.update import UpdateResult
from iblearn.flows.concepts.update import Updated
from iblearn.flows.experiments import spec
from iblearn.flows.experiments.spec import DatasetSpec, Experiment, LearnerSpec
from iblearn.flows.job import job
from iblearn.flows.options import given, validated
from iblearn.flows.orchestration.pool import Direct
from iblearn.flows.progress import Callback
from iblearn.flows.references import FRAME, Data, DataSpec, data_keys
from iblearn.flows.run import IncompleteError, Outcome, execute
from iblearn.formatting import dataset, summary
from iblearn.formatting.blocks import Block, Displayed, Note
from iblearn.warehouse.workspace import Workspace

_CURVE_SHARES = [0.02, 0.05, 0.1, 0.2, 0.4, 0.7, 1.0]


@dataclass(frozen=True, repr=False)
class RunResult(Displayed):
    outcome: Outcome

    @property
    def summary(self) -> pl.DataFrame:
        """The `summary` view's rows for the trials asked for, whichever run recorded them."""
        return pl.DataFrame(self.outcome.summary)

    @property
    def concepts(self) -> list[UpdateResult | CondenseResult]:
        """The results of the experiment's `[[concepts]]` and `[[condense]]` tables."""
        done = self.outcome.concepts
        return [UpdateResult(d) if isinstance(d, Updated) else CondenseResult(d) for d in done]

    def news(self) -> Iterator[str]:
        """What this run added."""
        for concept in self.concepts:
            yield from concept.news()
        for each in self.outcome.scored:
            yield f"Scored {each.file} with {each.concept}: {each.rows:,} rows to {each.out}."
            yield from each.notes
        if self.outcome.data:
            computed = self.outcome.computed
            recorded = sum(self.outcome.summary["trials"].to_pylist()) - computed
            yield f"Ran {computed:,} trials; {recorded:,} were recorded already."

    def blocks(self) -> Iterator[Block]:
        for data in self.outcome.data:
            if data.test:
                yield from dataset.in_short(data.dataset)
            yield from dataset.in_short(data.test or data.dataset, data.notes)
        yield from map(Note, [*self.news(), ""])
        yield from summary.blocks(self.outcome)


class IncompleteRunError(InputError):
    """Some data sets or learners failed. `result` holds the rest, which are recorded."""

    result: RunResult | None = None


def run(
    experiment_or_data: Data,
    *,
    name: str | None = None,
    learners: str | Sequence[str | Mapping[str, Any]] | None = None,
    trials: int | None = None,
    seed: int | None = None,
    measure: str | None = None,
    costs: Mapping[str, Mapping[str, float]] | None = None,
    folds: int | None = None,
    group: str | int | Literal[False] | None = None,
    time: str | int | None = None,
    test: Data = None,
    curve: bool = False,
    direct: bool | None = None,
    scheduler: str | None = None,
    workspace: str | Path | None = None,
    progress: Callback | None = None,
    **reading: Any,
) -> RunResult:
    """Run an experiment file, a bundled experiment, or learners on data, and record the trials.

    A learner is a name, or `{"name": …, "params": {…}}`. `folds`, `group`, `time`, `test`,
    `curve` and `reading`, which is `target` and the other reading options, are for data.
    `group=False` splits row by row. With `direct=False` or a Dask `scheduler`, the run is a
    Prefect flow. `measure` is what learners are compared by, and `costs` has each mistake's cost,
    by true and then predicted class.
    """
    if direct and scheduler:
        raise InputError("`scheduler` needs Prefect, so it does not go with `direct`.")
    with job(workspace, progress) as place:
        about_data = reading_options(reading) | given(
            protocol=given(folds=folds, group=group, time=time) or None,
            sweep={"train_size": _CURVE_SHARES} if curve else None,
        )
        if test is not None:
            keys = data_keys(place, test) | {"remember": False}
            test_data = validated(DataSpec, keys)
            about_data |= (
                {"test_file": keys["path"]} if test_data.path else {"test_data": test_data}
            )
        experiment = _experiment(place, experiment_or_data, name, about_data)
        changes = given(name=name, trials=trials, seed=seed, learners=_chosen(learners, experiment))
        changes |= given(measure=measure, costs=costs)
        experiment = validated(Experiment, dict(experiment) | changes)
        try:
            if direct is False or scheduler:
                from iblearn.flows.orchestration.start import run_as_flow  # It loads a server.

                return RunResult(run_as_flow(experiment, place, scheduler))
            return RunResult(execute(experiment, place, Direct()))
        except IncompleteError as error:
            incomplete = IncompleteRunError(str(error))
            incomplete.result = RunResult(error.outcome) if error.outcome else None
            raise incomplete from None


def experiment_file(workspace: Workspace, what: Data) -> Path | None:
    """The file that is meant, if not data. A user's data come before a bundled name."""
    if not isinstance(what, str | Path):
        return None
    if Path(what).suffix.lower() == ".toml":
        return Path(what)
    if Path(what).is_file() or "ingested" in data_keys(workspace, what):
        return None
    return spec.bundled().get(str(what).removeprefix("bundled:"))


def _experiment(
    workspace: Workspace, what: Data, name: str | None, about_data: dict[str, Any]
) -> Experiment:
    if file := experiment_file(workspace, what):
        if about_data:
            raise InputError(
                f"{what} is an experiment, which itself says how its data are read and split. Only "
                "the learners, trials, seed, measure and where to run can be chosen here."
            )
        return spec.load(file)
    data = validated(DatasetSpec, data_keys(workspace, what) | about_data | given(name=name))
    return Experiment(
        name=data.ingested or (data.path[0].stem if data.path else FRAME), datasets=[data]
    )


def _chosen(learners: Any, experiment: Experiment) -> list[Any] | None:
    """A bare name keeps the parameters that the experiment gives it."""
    known: list[LearnerSpec] = experiment.learners or []
    return [
        chosen
        for learner in several(learners)
        for chosen in [spec for spec in known if spec.name == learner] or [learner]
    ] or None
