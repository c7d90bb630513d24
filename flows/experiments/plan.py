"""Which trials an experiment asks for."""

import json
import math
from collections.abc import Collection, Iterator
from dataclasses import asdict
from itertools import product
from typing import Any

from ibl_core.errors import InputError

from ..options import given
from . import tuning, user_code
from .datasets import PreparedDataset
from .spec import MAX_TRIALS, Experiment, LearnerSpec
from .targets import why_not
from .trials import Trial, params_json, version_of

_MAX_SETTINGS = 10_000

Plan = list[tuple[PreparedDataset, list[Trial]]]
Setting = tuple[str, str]
"""A learner, and all its parameters as JSON."""


def settings(experiment: Experiment) -> list[Setting]:
    """Each distinct setting of the experiment's grids, checked. None if it names no learners."""
    learners = experiment.learners or []
    count = sum(math.prod(map(len, learner.axes)) for learner in learners)
    if count > _MAX_SETTINGS:
        raise InputError(f"The grids have {count:,} settings; the limit is {_MAX_SETTINGS:,}.")
    total = (count or 3) * sum(
        (experiment.trials or (spec.protocol or experiment.protocol).folds or 1)
        * sum(sweep.conditions for sweep in spec.sweep or experiment.sweep)
        for spec in experiment.datasets
    )
    if total > MAX_TRIALS:
        raise InputError(f"That makes {total:,} trials; the limit is {MAX_TRIALS:,} a run.")
    models = [params.get("for") for learner in learners for params in learner.grid()]
    for name in dict.fromkeys([*(learner.name for learner in learners), *filter(None, models)]):
        if isinstance(name, str) and user_code.is_import(name):
            user_code.load(name, filter(None, [experiment.folder]))
    found = (
        (learner.name, params_json(learner.name, params, _tune(learner, experiment)))
        for learner in learners
        for params in learner.grid()
    )
    return list(dict.fromkeys(found))


def _tune(learner: LearnerSpec, experiment: Experiment) -> dict[str, Any] | None:
    if (count := math.prod(map(len, learner.tune.values()))) > _MAX_SETTINGS:
        raise InputError(f"`tune` has {count:,} settings; the limit is {_MAX_SETTINGS:,}.")
    return given(grid=learner.tune, measure=experiment.measure) if learner.tune else None


def _with_costs(params: str, prepared: PreparedDataset) -> str:
    """A trial that tunes by cost depends on its data set's costs."""
    values = json.loads(params)
    if values.get(tuning.KEY, {}).get("measure") != "cost":
        return params
    values[tuning.KEY]["costs"] = prepared.costs
    return json.dumps(values, sort_keys=True)


def plan_of(experiment: Experiment, data: list[PreparedDataset], asked: list[Setting]) -> Plan:
    """For each data set, the trials of those learners that can learn its target."""
    return [(prepared, list(_trials(experiment, prepared, asked))) for prepared in data]


def left_idle(data: list[PreparedDataset], asked: Collection[Setting]) -> list[str]:
    """Why each learner that suits none of the data sets has no trials."""
    busy = {name for prepared in data for name in prepared.learners}
    idle = dict.fromkeys(name for name, _ in asked if name not in busy)
    return [why_not([name], data[0].dataset) for name in idle]


def _trials(
    experiment: Experiment, prepared: PreparedDataset, asked: list[Setting]
) -> Iterator[Trial]:
    """In the order that reuses most: a split, its alteration, and a learner as its rows grow."""
    suited = [(name, _with_costs(p, prepared)) for name, p in asked if name in prepared.learners]
    suited = suited or [(name, params_json(name, {})) for name in prepared.learners]
    repetitions = range(prepared.protocol.trials(experiment.trials))
    for repetition, (alteration, sizes) in product(repetitions, prepared.study.items()):
        altered = asdict(alteration)
        for (learner, params), size in product(suited, sizes):
            seed = experiment.seed
            yield trial_of(prepared, learner, params, repetition, seed, train_size=size, **altered)


def trial_of(
    data: PreparedDataset, learner: str, params: str, repetition: int, seed: int, **conditions: Any
) -> Trial:
    return Trial(
        dataset_version=data.dataset.version,
        test_version=data.test.version if data.test else None,
        protocol=data.protocol_json,
        learner=learner,
        learner_version=version_of(learner, json.loads(params)),
        params=params,
        repetition=repetition,
        seed=seed,
        **conditions,
    )
