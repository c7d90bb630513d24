"""The SQL of the views that sum trials up. `{trials}` stands for the files that hold them.

Only SQL that DuckDB 1.1 knows, and no macros, so that a view is all that a client needs.
"""

STUDY = ("attribute_noise", "class_noise", "noisy_test", "irrelevant", "train_size")
_DATA = ("dataset", "dataset_version", "test_version", "protocol")
_LEARNER = ("learner", "learner_version", "params")
SETTING = (*_DATA, *STUDY, *_LEARNER)
"""Trials that agree on all of these differ only by chance, and only they are ever averaged."""

ADDED = {
    "auc": "double",
    "average_precision": "double",
    "log_loss": "double",
    "f1": "double",
    "kappa": "double",
    "positive": "string",
    "tuned": "string",
    "n_groups": "int64",
    "n_test_groups": "int64",
}
"""The columns that the first files of trials lack, with types that DuckDB and Arrow both know.

Only ever append: a file's name says how many of them it has.
"""

MOST_RIVALS = 5
"""Of each learner's settings, how many of the best the others are compared with."""

_setting, _study, _learner = (", ".join(keys) for keys in (SETTING, STUDY, _LEARNER))
_contest = ", ".join([*_DATA, *STUDY])
_details = f"params, protocol, {_study}, dataset_version, test_version, learner_version"

_MEANS = [column for column, kind in ADDED.items() if kind == "double"]
_means = ", ".join(f"avg({column}) as {column}" for column in _MEANS)

_Z = 1.959963984540054
_T_QUANTILES = [12.70620474, 4.30265273, 3.18244631, 2.77644511, 2.57058184, 2.44691185]
_T_QUANTILES += [2.36462425, 2.30600414, 2.26215716]
_T_EXPANSION = [
    (_Z**3 + _Z) / 4,
    (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96,
    (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384,
    (79 * _Z**9 + 776 * _Z**7 + 1482 * _Z**5 - 1920 * _Z**3 - 945 * _Z) / 92160,
]
# Student's 97.5% point for `trials` - 1 degrees of freedom: from a table, and beyond it by
# Abramowitz and Stegun's 26.7.5, which is then right to five decimals.
_T_TERMS = [f"{g} / pow(nullif(trials - 1, 0), {n})" for n, g in enumerate(_T_EXPANSION, 1)]
_T_QUANTILE = f"coalesce(({_T_QUANTILES})[trials - 1]::double, {_Z} + {' + '.join(_T_TERMS)})"
# The two-sided tail of `t`, by the finite series 26.7.3 and 26.7.4. They are one series in j.
_P_VALUE = """greatest(0, 1 - (trials - 1) % 2 * 2 * angle / pi() - sin(angle) * coalesce((
    select sum(pow(cos(angle), 2 * j) * exp(lgamma(j + 0.5) - lgamma(j + 1))) / sqrt(pi())
    from (select unnest(range((trials - 1) // 2)) + (trials - 1) % 2 / 2 as j)), 0))"""
# Nadeau and Bengio's term for splits that share rows. It is NULL for a test file.
_OVERLAP = "avg(n_test) / avg(n_labelled - n_test)"
_MEASURE = "case when accuracy is null then 'rmse' else 'accuracy' end"
_MERIT = "coalesce(accuracy, -rmse)"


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
        {_OVERLAP} as overlap,
        {_Z**2} / least(sum(coalesce(n_test_groups, n_test)),
            max(coalesce(n_groups, n_labelled, n_test))) as pull
    from {{trials}} group by {_setting}
), reaches as (
    select *, {_T_QUANTILE} * accuracy_se * sqrt(1 + trials * coalesce(overlap, 0)) as reach,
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
    {_details}, {", ".join(_MEANS)}
from reaches order by {_setting}
"""

# Only a few settings are rivals, so that the pairs grow with the settings and not their square.
_COMPARISONS = f"""
with scored as materialized (
    select {_setting}, seed, repetition, n_test, n_labelled, storage,
        {_MEASURE} as measure, coalesce(accuracy, rmse) as score, {_MERIT} as merit,
        dense_rank() over (order by {_contest}, {_MEASURE}) as contest,
        dense_rank() over (order by {_setting}) as setting
    from {{trials}}
), rivals as (
    select setting from scored group by contest, learner, setting
    qualify row_number() over (
        partition by contest, learner order by round(avg(merit), 12) desc, setting
    ) <= {MOST_RIVALS}
), paired as (
    select own.setting, other.setting as rival_setting, count(*) as trials,
        avg(own.score) as score, avg(other.score) as rival_score,
        avg(own.score - other.score) as difference, avg(own.merit - other.merit) as lead,
        var_samp(own.score - other.score) as variance,
        avg(own.storage - other.storage) as storage_difference,
        avg(own.n_test) as n_test, avg(own.n_test) / avg(own.n_labelled - own.n_test) as overlap
    from scored own
    join (select * from scored where setting in (select setting from rivals)) other
        using (contest, seed, repetition)
    where own.setting != other.setting group by all
), named as (
    select distinct setting, measure, {_setting} from scored
), errors as (
    select own.*, paired.* exclude (setting), other.learner as rival,
        other.params as rival_params, other.learner_version as rival_version,
        -- Splits that agree exactly are taken to differ by one test row, and not to be certain.
        sqrt((1 / trials + overlap) * case
            when variance < 1e-24 and own.measure = 'accuracy' then pow(n_test, -2)
            when variance < 1e-300 then 1e-300 else variance end) as difference_se
    from paired join named own using (setting) join named other on other.setting = rival_setting
), tested as (
    select *, {_T_QUANTILE} * difference_se as reach, difference / difference_se as t,
        atan(abs(difference / difference_se) / sqrt(trials - 1)) as angle
    from errors
)
select dataset, learner, rival, measure, trials, score, rival_score, difference,
    case when measure = 'accuracy' and difference - reach < -1 then -1
        else difference - reach end as low,
    case when measure = 'accuracy' and difference + reach > 1 then 1
        else difference + reach end as high,
    case when t is not null then {_P_VALUE} end as p_value,
    case when lead > reach then 'better' when lead < -reach then 'worse' else 'unclear' end
        as verdict,
    storage_difference, difference_se, t, overlap, rival_params, rival_version, {_details}
from tested order by setting, rival_setting
"""

# Mean ranks mean something only among data sets on which the same settings ran: a field.
_RANKS = f"""
with means as (
    select {_setting}, {_MEASURE} as measure, round(avg({_MERIT}), 12) as merit,
        max(recorded_at) as recorded_at
    from {{trials}} group by all
), contests as (
    select {_contest}, measure, count(*) as settings, max(recorded_at) as recorded_at,
        left(md5(string_agg(concat_ws(' ', {_learner}), ' ' order by {_learner})), 8) as field,
        list(struct_pack({_learner}, merit)) as entries
    from means group by all having count(*) > 1
), latest as (
    select * exclude (entries), unnest(entries, recursive := true) from (
        select * from contests qualify row_number() over (
            partition by dataset, field, {_study}
            order by recorded_at desc, dataset_version, test_version, protocol
        ) = 1
    )
), placed as (
    select *, rank() over (partition by dataset, field, {_study} order by merit desc)
        + (count(*) over (partition by dataset, field, {_study}, merit) - 1) / 2 as rank
    from latest
)
select field, learner, avg(rank) as mean_rank, count(*) as datasets, settings, measure,
    list(struct_pack(dataset, dataset_version, rank) order by dataset) as ranks,
    params, {_study}, learner_version
from placed group by all order by field, {_study}, mean_rank, {_learner}
"""

_FRONTIER = f"""
select dataset, learner, trials, accuracy, storage, n_retained, accuracy_low, accuracy_high,
    {_details}
from summary where accuracy is not null and storage is not null
qualify round(accuracy, 12)
        = max(round(accuracy, 12)) over (partition by {_contest} order by round(storage, 12))
    and round(storage, 12)
        = min(round(storage, 12)) over (partition by {_contest} order by round(accuracy, 12) desc)
order by {_contest}, storage, {_learner}
"""

_CURVES = f"""
select dataset, learner, train_size, * exclude (dataset, learner, train_size)
from summary where train_size is not null
order by {", ".join(key for key in SETTING if key != "train_size")}, train_size
"""

_RECALL = f"""
select dataset, learner, tested.label as label, sum(tested.hits) / sum(tested.n_test) as recall,
    sum(tested.n_test)::bigint as n_test, sum(tested.hits)::bigint as hits, {_details}
from (select {_setting}, unnest(classes) as tested from {{trials}})
group by all order by {_setting}, label
"""

_WEIGHTS = f"""
select trial_id, dataset, learner, learned.attribute as attribute, learned.weight as weight,
    learned.weight / nullif(sum(learned.weight) over (partition by trial_id), 0) as share,
    {_details}
from (select trial_id, {_setting}, unnest(weights) as learned from {{trials}})
"""

_PUBLISHED = f"""
select dataset, learner, trials, accuracy, theirs.published_accuracy,
    storage, theirs.published_storage, theirs.published_name, accuracy_low, accuracy_high,
    {_details}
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
    return f"select trial_id, unnest({ids}) as row_id, dataset, learner, {_details} from {{trials}}"


QUERIES = {
    "retained": _rows("retained_ids"),
    "dropped": _rows("dropped_ids"),
    "weights": _WEIGHTS,
    "summary": SUMMARY,
    "curves": _CURVES,
    "recall": _RECALL,
    "comparisons": _COMPARISONS,
    "ranks": _RANKS,
    "frontier": _FRONTIER,
    "published": _PUBLISHED,
}
