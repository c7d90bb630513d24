"""The SQL of the `comparisons` view: the corrected resampled t-test on one data set."""

from .analyses import (
    CONTEST,
    DETAILS,
    MEASURED,
    OVERLAP,
    PLAIN_MEASURE,
    PLAIN_SCORE,
    SETTING,
    SHARES,
    has_wanted,
    merit,
)
from .distributions import t_quantile, t_tails

MOST_RIVALS = 5
"""Of each learner's settings, how many of the best the others are compared with."""

_setting = ", ".join(SETTING)

# Only a few settings are rivals, so that the pairs grow with the settings and not their square.
COMPARISONS = f"""
with numbered as (
    select {_setting}, seed, repetition, n_train, n_test, n_labelled, storage, wanted, wanted_score,
        {PLAIN_MEASURE} as plain_measure, {PLAIN_SCORE} as plain_score,
        dense_rank() over (order by {", ".join(CONTEST)}, {PLAIN_MEASURE}) as contest,
        dense_rank() over (order by {_setting}) as setting
    from {MEASURED}
), scored as materialized (
    select *,
        case when {has_wanted("over own")} then max(wanted) over own else plain_measure end
            as measure,
        case when {has_wanted("over own")} then wanted_score else plain_score end as score
    from numbered window own as (partition by setting)
), rivals as (
    select setting from scored group by contest, learner, measure, setting
    qualify row_number() over (
        partition by contest, learner, measure
        order by round({merit("avg(score)")}, 12) desc, setting
    ) <= {MOST_RIVALS}
), splits as (
    select own.setting, other.setting as rival_setting, own.n_train, own.n_test, own.n_labelled,
        own.storage - other.storage as storage_difference,
        case when own.measure = other.measure then own.measure else own.plain_measure end
            as measure,
        case when own.measure = other.measure then own.score else own.plain_score end as ours,
        case when own.measure = other.measure then other.score else other.plain_score end as theirs
    from scored own
    join (select * from scored where setting in (select setting from rivals)) other
        using (contest, seed, repetition)
    where own.setting != other.setting
), paired as (
    select setting, rival_setting, measure, count(*) as trials,
        avg(ours) as score, avg(theirs) as rival_score,
        avg(ours - theirs) as difference, var_samp(ours - theirs) as variance,
        avg(storage_difference) as storage_difference, avg(n_test) as tested_rows,
        {OVERLAP} as overlap
    from splits where ours - theirs is not null group by setting, rival_setting, measure
), named as (
    select distinct setting, plain_measure, {_setting} from scored
), errors as (
    select own.*, paired.* exclude (setting), other.learner as rival,
        other.params as rival_params, other.learner_version as rival_version,
        -- Splits that agree exactly are taken to differ by one test row, and not to be certain.
        sqrt((1 / trials + overlap) * case
            when variance < 1e-24 and own.plain_measure = 'accuracy' then pow(tested_rows, -2)
            when variance < 1e-300 then 1e-300 else variance end) as difference_se
    from paired join named own using (setting) join named other on other.setting = rival_setting
), tested as (
    select *, {t_quantile("trials")} * difference_se as reach, difference / difference_se as t,
        {merit("difference")} as lead
    from errors
)
select dataset, learner, rival, measure, trials, score, rival_score, difference,
    case when measure in {SHARES} and difference - reach < -1 then -1
        else difference - reach end as low,
    case when measure in {SHARES} and difference + reach > 1 then 1
        else difference + reach end as high,
    case when t is not null then {t_tails("t", "trials")} end as p_value,
    case when lead > reach then 'better' when lead < -reach then 'worse' else 'unclear' end
        as verdict,
    storage_difference, difference_se, t, overlap, rival_params, rival_version, {DETAILS}
from tested order by setting, rival_setting
"""
