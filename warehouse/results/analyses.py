"""The SQL of the views that sum trials up, and what `comparisons` and `ranking` share with them.

`{trials}` and the other names in braces stand for what `views.sources` gives. Only SQL that DuckDB
1.1 knows, and no macros, so that a view is all that a client needs. Write `case`, since a stored
`if` is unknown to older clients.
"""

from typing import NamedTuple

from .distributions import Z, t_quantile


class Measure(NamedTuple):
    """How to read a column that settings can be compared by. A share is shown in percent."""

    title: str
    is_share: bool = False
    lower_is_better: bool = False
    task: str = "classification"


STUDY = ("attribute_noise", "class_noise", "noisy_test", "irrelevant", "train_size")
_DATA = ("dataset", "dataset_version", "test_version", "protocol")
LEARNER = ("learner", "learner_version", "params")
CONTEST = (*_DATA, *STUDY)
SETTING = (*CONTEST, *LEARNER)
"""Trials that agree on all of these differ only by chance, and only they are ever averaged."""

CONFUSION = "struct(label varchar, prediction varchar, n_test bigint)[]"
_ADDED: dict[str, Measure | str] = {
    "auc": Measure("AUC", is_share=True),
    "average_precision": Measure("average precision", is_share=True),
    "log_loss": Measure("log loss", lower_is_better=True),
    "f1": Measure("F1", is_share=True),
    "kappa": Measure("kappa"),
    "positive": "string",
    "tuned": "string",
    "n_groups": "int64",
    "n_test_groups": "int64",
    "uneven": "bool",
    "confusion": CONFUSION,
}
"""The columns that the first files of trials lack: measures, or others with their types.

Only ever append: a file's name says how many of them it has.
"""

ADDED = {name: kind if isinstance(kind, str) else "double" for name, kind in _ADDED.items()}
MEASURES = {
    "accuracy": Measure("accuracy", is_share=True),
    "balanced_accuracy": Measure("balanced accuracy", is_share=True),
    **{name: kind for name, kind in _ADDED.items() if isinstance(kind, Measure)},
    "cost": Measure("cost", lower_is_better=True),
    "rmse": Measure("RMSE", lower_is_better=True, task="regression"),
    "mae": Measure("MAE", lower_is_better=True, task="regression"),
    "r2": Measure("R²", task="regression"),
}

_setting, _study, _learner, _contest = map(", ".join, (SETTING, STUDY, LEARNER, CONTEST))
DETAILS = f"params, protocol, {_study}, dataset_version, test_version, learner_version"

_MEANS = [*(column for column, kind in ADDED.items() if kind == "double"), "cost"]
_means = ", ".join(f"avg({column}) as {column}" for column in _MEANS)

SHARES = tuple(name for name, measure in MEASURES.items() if measure.is_share)
_LOSSES = tuple(name for name, measure in MEASURES.items() if measure.lower_is_better)
_OF_NUMBERS = tuple(name for name, measure in MEASURES.items() if measure.task == "regression")

# `ibl_core.evaluation.intervals.overlap`, which explains it. It is NULL for a test file.
_CORRELATION = "avg(n_test) / avg(n_labelled) * greatest(1, 2 * avg(n_train) / avg(n_labelled))"
OVERLAP = f"{_CORRELATION} / (1 - {_CORRELATION})"

PLAIN_MEASURE = "case when accuracy is null then 'rmse' else 'accuracy' end"
"""What every trial has, and so what is gone by where the wanted measure is lacking."""
PLAIN_SCORE = "coalesce(accuracy, rmse)"

COSTS = """(
    select trial_id, sum(cell.n_test * coalesce(cost, (cell.label != cell.prediction)::int))
        / sum(cell.n_test) as cost
    from (
        select trial_id, dataset_version, unnest(confusion) as cell from {trials}
        where dataset_version in (select dataset_version from {choices} where cost is not null)
    ) cells left join {choices} listed on listed.dataset_version = cells.dataset_version
        and listed.label = cell.label and listed.prediction = cell.prediction
    group by trial_id)"""

MEASURED = f"""(
    select *, case wanted {" ".join(f"when '{name}' then {name}" for name in MEASURES)} end
        as wanted_score
    from (
        select *, case when (asked in {_OF_NUMBERS}) = (accuracy is null) then asked
            when uneven then 'auc' end as wanted
        from {{trials}} left join {{costs}} using (trial_id)
            left join {{asked}} using (dataset_version)))"""
"""Trials with their `cost`, and any measure that is `wanted` in place of the plain one."""


def has_wanted(window: str = "") -> str:
    """Most of a setting's trials must have it. A split whose test rows lack a class has no AUC."""
    return f"2 * count(wanted_score) {window} > count(*) {window}"


def merit(score: str, measure: str = "measure") -> str:
    """The score, signed so that higher is better."""
    return f"case when {measure} in {_LOSSES} then -1 else 1 end * {score}"


def _mean_and_error(figure: str) -> str:
    error = f"stddev_samp({figure}) / sqrt(count({figure}))"
    return f"avg({figure}) as {figure}, {error} as {figure}_se"


# The accuracy's interval is `ibl_core.evaluation.intervals.corrected_share`.
SUMMARY = f"""
with means as (
    select {_setting}, count(*) as trials,
        {_mean_and_error("accuracy")}, {_mean_and_error("storage")}, {_mean_and_error("rmse")},
        avg(balanced_accuracy) as balanced_accuracy, {_means},
        avg(mae) as mae, avg(r2) as r2,
        avg(n_retained) as n_retained, avg(n_stored) as n_stored,
        avg(fit_seconds) as fit_seconds, avg(predict_seconds) as predict_seconds,
        {OVERLAP} as overlap,
        case when {has_wanted()} then max(wanted) end as own_measure,
        {_mean_and_error("wanted_score")}, count(wanted_score) as wanted_trials,
        {Z**2} / least(sum(coalesce(n_test_groups, n_test)),
            max(coalesce(n_groups, n_labelled, n_test))) as pull
    from {MEASURED} group by {_setting}
), reaches as (
    select *, coalesce(own_measure, {PLAIN_MEASURE}) as measure,
        case when own_measure is null then {PLAIN_SCORE} else wanted_score end as score,
        case when own_measure is null then coalesce(accuracy_se, rmse_se) else wanted_score_se end
            as score_se,
        case when own_measure is null then trials else wanted_trials end as scored,
        {t_quantile("scored")} * score_se * sqrt(1 + scored * overlap) as score_reach,
        {t_quantile("trials")} * accuracy_se * sqrt(1 + trials * coalesce(overlap, 0)) as reach,
        (accuracy + pull / 2) / (1 + pull) as centre,
        sqrt(pull * accuracy * (1 - accuracy) + pull * pull / 4) / (1 + pull) as least_reach
    from means
)
select dataset, learner, trials, accuracy, accuracy_se, storage, storage_se,
    case when accuracy is not null
        then greatest(least(accuracy - reach, centre - least_reach), 0) end as accuracy_low,
    case when accuracy is not null
        then least(greatest(accuracy + reach, centre + least_reach), 1) end as accuracy_high,
    balanced_accuracy, rmse, rmse_se, mae, r2, n_retained, n_stored, fit_seconds, predict_seconds,
    {DETAILS}, {", ".join(_MEANS)}, measure, score, score_se,
    case when measure = 'accuracy' then accuracy_low
        when measure in {SHARES} and score - score_reach < 0 then 0
        else score - score_reach end as score_low,
    case when measure = 'accuracy' then accuracy_high
        when measure in {SHARES} and score + score_reach > 1 then 1
        else score + score_reach end as score_high
from reaches order by {_setting}
"""

_MERIT = f"round({merit('score')}, 12)"
_FRONTIER = f"""
select dataset, learner, trials, accuracy, storage, n_retained, accuracy_low, accuracy_high,
    {DETAILS}, measure, score, score_se, score_low, score_high
from summary left join {{asked}} using (dataset_version)
where storage is not null and (accuracy is not null or measure = asked)
qualify {_MERIT} = max({_MERIT}) over (partition by {_contest}, measure order by round(storage, 12))
    and round(storage, 12)
        = min(round(storage, 12)) over (partition by {_contest}, measure order by {_MERIT} desc)
order by {_contest}, measure, storage, {_learner}
"""

_CURVES = f"""
select dataset, learner, train_size, * exclude (dataset, learner, train_size)
from summary where train_size is not null
order by {", ".join(key for key in SETTING if key != "train_size")}, train_size
"""

_RECALL = f"""
select dataset, learner, tested.label as label, sum(tested.hits) / sum(tested.n_test) as recall,
    sum(tested.n_test)::bigint as n_test, sum(tested.hits)::bigint as hits, {DETAILS}
from (select {_setting}, unnest(classes) as tested from {{trials}})
group by all order by {_setting}, label
"""

_WEIGHTS = f"""
select trial_id, dataset, learner, learned.attribute as attribute, learned.weight as weight,
    learned.weight / nullif(sum(learned.weight) over (partition by trial_id), 0) as share,
    {DETAILS}
from (select trial_id, {_setting}, unnest(weights) as learned from {{trials}})
"""

_PUBLISHED = f"""
select dataset, learner, trials, accuracy, theirs.published_accuracy,
    storage, theirs.published_storage, theirs.published_name, accuracy_low, accuracy_high,
    {DETAILS}
from summary join (
    select * from (select started_at, unnest(published, recursive := true) from {{runs}})
    qualify row_number() over (
        partition by dataset_version, protocol, learner, params order by started_at desc
    ) = 1
) theirs using (dataset_version, protocol, learner, params)
where attribute_noise = 0 and class_noise = 0 and irrelevant = 0 and train_size is null
order by {_setting}
"""


def _rows(ids: str) -> str:
    return f"select trial_id, unnest({ids}) as row_id, dataset, learner, {DETAILS} from {{trials}}"


QUERIES = {
    "retained": _rows("retained_ids"),
    "dropped": _rows("dropped_ids"),
    "weights": _WEIGHTS,
    "summary": SUMMARY,
    "curves": _CURVES,
    "recall": _RECALL,
    "frontier": _FRONTIER,
    "published": _PUBLISHED,
}
