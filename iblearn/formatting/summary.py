"""An experiment's summary: a row for each learner and baseline, then any published figures."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from functools import cache, partial
from typing import Any

from ibl_core.registry import LEARNERS, from_stored
from iblearn.flows.experiments.spec import Published
from iblearn.flows.experiments.trials import params_json
from iblearn.flows.run import Outcome
from iblearn.formatting.blocks import Block, Table, Text
from iblearn.formatting.figures import NOTHING, capitalised, percent, score, splits
from iblearn.warehouse.reading.names import listing
from iblearn.warehouse.results.analyses import MEASURES

Row = dict[str, Any]

_MOST_SIDE_BY_SIDE = 5
_ALWAYS_SHOWN = ("accuracy", "balanced_accuracy", "auc", "cost", "rmse", "mae", "r2")
_BASELINES = {"classification": "majority baseline", "regression": "mean baseline"}
_CONDITIONS = {
    "class_noise": "class noise",
    "attribute_noise": "attribute noise",
    "noisy_test": "noisy test",
    "irrelevant": "irrelevant",
    "train_size": "rows",
}


def blocks(outcome: Outcome) -> Iterator[Block]:
    summary, published = outcome.summary.to_pylist(), outcome.published
    if not summary:
        return
    settings = {(row["learner"], row["params"]): _settings(row) for row in summary}
    if shared := _shared(settings):
        yield Text(f"With {' '.join(sorted(shared))}")
    own = {key: [s for s in some if s not in shared] for key, some in settings.items()}
    learners = [" ".join([row["learner"], *own[row["learner"], row["params"]]]) for row in summary]
    places, trials = _places(summary), {row["trials"] for row in summary}
    measures = {row["measure"] for row in summary}
    baselines = {_data(row, row["task"]): row for row in outcome.baselines}
    is_study = len(places[0]) > 1 and all(row["rmse"] is None for row in summary)
    are_alike = len(trials) == len(measures) == 1
    if is_study and are_alike and 1 < len(set(learners)) <= _MOST_SIDE_BY_SIDE:
        [count], [measure] = trials, measures
        yield Text(
            f"{capitalised(_heading(measure))}, and storage % where it is below 100. "
            f"Means of {count:,} trial(s)."
        )
        yield _table(_side_by_side(summary, places, learners))
        floors = {
            place["dataset"]: score(measure, baselines[_data(row)].get(measure))
            for row, place in zip(summary, places, strict=True)
        }
        listed = ", ".join(f"{dataset} {floor}" for dataset, floor in floors.items())
        yield Text(f"Majority baseline on the unaltered rows: {listed}.", indent="  ")
    else:
        yield _table(list(_one_by_one(summary, places, learners, baselines)))
    yield from _measures_used(summary, outcome.measure)
    if any(published):
        yield from (Text(), Text("Ours beside the published figures"))
        yield _beside_published(summary, places, learners, published)


def _table(rows: list[Row]) -> Table:
    """Without its blank columns."""
    columns = [key for key in rows[0] if any(row[key] != NOTHING for row in rows)]
    cells = [[None if row[key] == NOTHING else row[key] for key in columns] for row in rows]
    return Table(columns, cells, set(columns) - {"dataset", "learner"})


def _data(row: Row, task: str | None = None) -> tuple[str, ...]:
    """What a baseline is for."""
    task = task or MEASURES[row["measure"]].task
    return row["dataset_version"], row["test_version"], row["protocol"], task


def _one_by_one(
    summary: list[Row], places: list[Row], learners: list[str], baselines: dict[Any, Row]
) -> Iterator[Row]:
    """A row for each setting, and a baseline after the last on each data set."""
    used = {*_ALWAYS_SHOWN, *(row["measure"] for row in summary)}
    shown = [measure for measure in MEASURES if measure in used]
    last = {_data(row): row for row in summary}
    for row, place, learner in zip(summary, places, learners, strict=True):
        names = {"dataset": place["dataset"], "learner": learner}
        yield names | place | _figures(row, shown)
        if last[_data(row)] is row:
            baseline = baselines[_data(row)]
            names["learner"] = _BASELINES[baseline["task"]]
            yield dict.fromkeys([*names, *place], NOTHING) | names | _figures(baseline, shown)


def _measures_used(summary: list[Row], asked: str | None) -> Iterator[Block]:
    """What the views go by, unless that is accuracy or RMSE and nobody asked."""
    datasets: dict[str, dict[str, None]] = defaultdict(dict)
    for row in summary:
        datasets[row["measure"]][row["dataset"]] = None
    if not asked and "auc" not in datasets:
        return
    for measure, names in datasets.items():
        title, _, lower_is_better, task = MEASURES[measure]
        why = ", where lower is better" * lower_is_better
        if asked and asked != measure and MEASURES[asked].task == task:
            why += f", for learners whose trials have no {MEASURES[asked].title}"
        elif asked != measure == "auc":
            why = ", as the classes are uneven. Choose another with `measure`"
        where = f" on {listing(list(names))}" * (len(datasets) > 1)
        yield Text(f"Compared by {title}{where}{why}.")


def _heading(measure: str) -> str:
    title = "balanced" if measure == "balanced_accuracy" else MEASURES[measure].title
    return title + " %" * MEASURES[measure].is_share


def _figures(row: Row, measures: list[str]) -> Row:
    def with_error(form: Any, figure: str) -> str:
        error = row.get("score_se" if figure == row.get("measure") else f"{figure}_se")
        return str(form(row.get(figure))) + f" ± {form(error)}" * (error is not None)

    return {
        "trials": row["trials"],
        **{_heading(name): with_error(partial(score, name), name) for name in measures},
        "storage %": with_error(percent, "storage"),
        "rows kept": NOTHING
        if (kept := row.get("n_retained")) is None
        else f"{round(kept, 9):,.1f}",
    }


def _places(summary: list[Row]) -> list[Row]:
    """Each row's data set, and the conditions that any of the rows was studied under."""
    protocols = Counter(name for name, _ in {(row["dataset"], row["protocol"]) for row in summary})
    studied = [key for key in _CONDITIONS if any(row[key] for row in summary)]
    return [
        {
            "dataset": row["dataset"]
            + f" ({splits(row['protocol'])})" * (protocols[row["dataset"]] > 1)
        }
        | {_CONDITIONS[key]: _condition(row[key]) for key in studied}
        for row in summary
    ]


def _condition(value: float | None) -> str:
    if value is None:
        return "all"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else f"{100 * value:g}%"


def _side_by_side(summary: list[Row], places: list[Row], learners: list[str]) -> list[Row]:
    """A row for each condition, and a column for each learner."""
    rows: dict[tuple[str, ...], Row] = {}
    for row, place, learner in zip(summary, places, learners, strict=True):
        figure, storage = score(row["measure"], row["score"]), percent(row["storage"])
        shown = rows.setdefault(tuple(place.values()), place | dict.fromkeys(learners, NOTHING))
        shown[learner] = figure if storage in (NOTHING, "100.0") else f"{figure} / {storage:>4}"
    return list(rows.values())


def _beside_published(
    summary: list[Row],
    places: list[Row],
    learners: list[str],
    published: Sequence[Published | None],
) -> Table:
    def beside(ours: float | None, theirs: float | None) -> list[str]:
        gap = None if ours is None or theirs is None else ours - theirs / 100
        shown = percent(ours), percent(theirs and theirs / 100), percent(gap, "+")
        return [figure.replace(NOTHING, "") for figure in shown]

    figures = ["accuracy %", "published", "gap", "storage %", "published", "gap"]
    rows = [
        [
            place["dataset"],
            learner + f" ({theirs.name})" * bool(theirs.name),
            *beside(row["accuracy"], theirs.accuracy),
            *beside(row["storage"], theirs.storage),
        ]
        for row, place, learner, theirs in zip(summary, places, learners, published, strict=True)
        if theirs
    ]
    return Table(["dataset", "learner", *figures], rows, figures)


def _shared(settings: dict[tuple[str, str], list[str]]) -> Set[str]:
    """The settings that every learner with such a parameter has."""
    having = Counter(key for learner, _ in settings for key in _defaults(learner))
    given = Counter(setting for some in settings.values() for setting in some)
    least = min(2, len(settings))
    return {s for s, count in given.items() if least <= count == having[s.partition("=")[0]]}


def _settings(row: Row) -> list[str]:
    """The learner's parameters that are not at their defaults."""
    defaults = _defaults(row["learner"])
    params = from_stored(row["learner"], json.loads(row["params"]))
    tuned = [f"{key}=tuned" for key in params.pop("tune", {}).get("grid", ())]
    return tuned + [f"{key}={v}" for key, v in params.items() if (key, v) not in defaults.items()]


@cache
def _defaults(learner: str) -> Any:
    return (
        {}
        if learner not in LEARNERS
        else from_stored(learner, json.loads(params_json(learner, {})))
    )
