"""An experiment's summary: a row for each data set and learner, then any published figures."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from functools import cache
from typing import Any

from ibl_core.registry import LEARNERS, from_stored
from iblearn.flows.experiments.spec import Published
from iblearn.flows.experiments.trials import params_json
from iblearn.formatting.blocks import Block, Table, Text
from iblearn.formatting.figures import NOTHING, amount, percent, splits

Row = dict[str, Any]

_MOST_SIDE_BY_SIDE = 5
_CONDITIONS = {
    "class_noise": "class noise",
    "attribute_noise": "attribute noise",
    "noisy_test": "noisy test",
    "irrelevant": "irrelevant",
    "train_size": "rows",
}


def blocks(summary: list[Row], published: Sequence[Published | None]) -> Iterator[Block]:
    if not summary:
        return
    settings = {(row["learner"], row["params"]): _settings(row) for row in summary}
    if shared := _shared(settings):
        yield Text(f"With {' '.join(sorted(shared))}")
    own = {key: [s for s in some if s not in shared] for key, some in settings.items()}
    learners = [" ".join([row["learner"], *own[row["learner"], row["params"]]]) for row in summary]
    places, trials = _places(summary), {row["trials"] for row in summary}
    is_study = len(places[0]) > 1 and all(row["rmse"] is None for row in summary)
    if is_study and 1 < len(set(learners)) <= _MOST_SIDE_BY_SIDE and len(trials) == 1:
        count = trials.pop()
        yield Text(f"Accuracy %, and storage % where it is below 100. Means of {count:,} trial(s).")
        yield _table(_side_by_side(summary, places, learners))
    else:
        yield _table(
            [
                {"dataset": place["dataset"], "learner": learner} | place | _figures(row)
                for row, place, learner in zip(summary, places, learners, strict=True)
            ]
        )
    if any(published):
        yield from (Text(), Text("Ours beside the published figures"))
        yield _beside_published(summary, places, learners, published)


def _table(rows: list[Row]) -> Table:
    """Without its blank columns."""
    columns = [key for key in rows[0] if any(row[key] != NOTHING for row in rows)]
    cells = [[None if row[key] == NOTHING else row[key] for key in columns] for row in rows]
    return Table(columns, cells, set(columns) - {"dataset", "learner"})


def _figures(row: Row) -> Row:
    def with_error(form: Any, figure: str) -> str:
        error = row[f"{figure}_se"]
        return str(form(row[figure])) + f" ± {form(error)}" * (error is not None)

    return {
        "trials": row["trials"],
        "accuracy %": with_error(percent, "accuracy"),
        "balanced %": percent(row["balanced_accuracy"]),
        "AUC %": percent(row["auc"]),
        "RMSE": with_error(amount, "rmse"),
        "MAE": amount(row["mae"]),
        "R²": NOTHING if row["r2"] is None else f"{row['r2']:z.3f}",
        "storage %": with_error(percent, "storage"),
        "rows kept": NOTHING if (kept := row["n_retained"]) is None else f"{round(kept, 9):,.1f}",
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
        accuracy, storage = percent(row["accuracy"]), percent(row["storage"])
        shown = rows.setdefault(tuple(place.values()), place | dict.fromkeys(learners, NOTHING))
        shown[learner] = accuracy if storage in (NOTHING, "100.0") else f"{accuracy} / {storage:>4}"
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
