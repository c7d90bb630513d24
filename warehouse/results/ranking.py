"""The SQL of the views across data sets: `ranks`, and `friedman` and `pairs`, which test them."""

from .analyses import (
    CONTEST,
    LEARNER,
    MEASURED,
    PLAIN_MEASURE,
    PLAIN_SCORE,
    SETTING,
    STUDY,
    has_wanted,
    merit,
)
from .distributions import chi_squared_tail, normal_tails

MOST_PAIRED = 30
"""Of a field's settings, how many of the best are tested against each other."""

LEVEL = 0.05
RANKING = ("field", "measure", *STUDY)
"""The rows of `ranks` that agree on these were ranked against each other."""

_setting, _study, _learner, _contest, _ranking = map(
    ", ".join, (SETTING, STUDY, LEARNER, CONTEST, RANKING)
)


def _own(*fields: str) -> str:
    return ", ".join(f"own.{field} as {field}" for field in fields)


# Mean ranks mean something only among data sets on which the same settings ran: a field. A data set
# counts in each field that it has all of, whatever else ran on it.
RANKS = f"""
with means as materialized (
    select *, dense_rank() over (order by {_contest}, plain_measure) as contest,
        dense_rank() over (order by {_learner}) as entry
    from (
        select {_setting}, {PLAIN_MEASURE} as plain_measure, avg({PLAIN_SCORE}) as plain_score,
            case when {has_wanted()} then max(wanted) end as own_measure,
            avg(wanted_score) as own_score, max(recorded_at) as recorded_at
        from {MEASURED} group by {_setting}, plain_measure)
), lineups as materialized (
    select list(entry order by entry) as entries from means group by contest
    union select list(entry order by entry) from means
    where own_measure is not null group by contest
), fields as (
    select distinct list_sort(list_intersect(one.entries, other.entries)) as entries
    from lineups one, lineups other
), members as materialized (
    select lineup, settings, unnest(entries) as entry from (
        select entries, len(entries) as settings, row_number() over (order by entries) as lineup
        from fields where len(entries) > 1)
), complete as (
    select lineup, contest, settings, {_contest}, max(recorded_at) as recorded_at,
        left(md5(string_agg(concat_ws(' ', {_learner}), ' ' order by {_learner})), 8) as field,
        count(own_measure) = settings as all_have,
        case when count(own_measure) = settings then max(own_measure) else max(plain_measure) end
            as measure
    from members join means using (entry)
    group by lineup, contest, settings, {_contest} having count(*) = settings
), latest as (
    -- The two defaults for classes are pooled, or uneven classes would split an experiment in two.
    select lineup, contest, field, all_have, measure, settings, {_study},
        case when measure = 'auc' then 'accuracy' else measure end as pool
    from complete qualify row_number() over (
        partition by dataset, lineup, pool, {_study}
        order by recorded_at desc, dataset_version, test_version, protocol
    ) = 1
), covering as (
    select lineup, pool, {_study}, settings, list(contest order by contest) as contests,
        list(measure order by contest) as measures
    from latest group by lineup, pool, {_study}, settings
), widest as (
    -- A part of a field is ranked on its own only where that brings in more data sets.
    select lineup, unnest(contests) as contest from (
        select * from covering
        qualify settings = max(settings) over (partition by contests, measures))
), scored as (
    select means.*, lineup, field, pool, measure, latest.settings,
        case when all_have then own_score else plain_score end as score
    from latest join widest using (lineup, contest)
        join members using (lineup) join means using (contest, entry)
), placed as (
    select *, rank() over (partition by lineup, contest order by merit desc)
        + (count(*) over (partition by lineup, contest, merit) - 1) / 2 as rank
    from (select *, round({merit("score")}, 12) as merit from scored)
)
select field, learner, avg(rank) as mean_rank, count(*) as datasets, settings,
    concat_ws(', ', min(measure), nullif(max(measure), min(measure))) as measure,
    list(struct_pack(dataset, dataset_version, rank, measure, score) order by dataset) as ranks,
    params, {_study}, learner_version,
    case when min(measure) = max(measure) then avg(score) end as score
from placed group by field, pool, settings, {_study}, {_learner}
order by field, pool, {_study}, mean_rank, {_learner}
"""

# The spread of the mean ranks over that of all ranks, which allows for ties.
FRIEDMAN = f"""
with places as (
    select {_ranking}, datasets, settings, mean_rank, unnest(ranks) as place
    from ranks where datasets > 1
), statistics as (
    select {_ranking}, datasets, settings, settings - 1 as degrees,
        datasets * (settings - 1) * sum(pow(mean_rank - (settings + 1) / 2, 2))
            / nullif(sum(pow(place.rank - (settings + 1) / 2, 2)), 0) as statistic
    from places group by {_ranking}, datasets, settings
)
select field, measure, datasets, settings, statistic,
    case when statistic is not null then {chi_squared_tail("statistic", "degrees")} end as p_value,
    {_study}
from statistics order by {_ranking}
"""

# Wilcoxon's signed-rank test, exact where SciPy's is. Ranks are doubled, to be whole under ties.
# Their sum under random signs has a product of cosines as its Fourier transform, so the exact
# tail is one sum over the frequencies. No step is materialized: DuckDB 1.1 takes half a minute to
# plan a chain of such steps.
PAIRS = f"""
with entries as (
    select dense_rank() over (order by {_ranking}) as ranking, ranks,
        row_number() over (partition by {_ranking} order by mean_rank, {_learner}) as entry,
        struct_pack({_ranking}, datasets, settings, {_learner}, mean_rank) as about
    from ranks where datasets > 1 qualify entry <= {MOST_PAIRED}
), merits as (
    select ranking, entry, about, place.dataset as dataset,
        {merit("place.score", "place.measure")} as merit
    from (select ranking, entry, about, unnest(ranks) as place from entries)
), leads as (
    select ranking, own.entry as one, other.entry as another, own.about as upper_one,
        other.about as lower_one, round(own.merit - other.merit, 12) as lead
    from merits own join merits other using (ranking, dataset) where own.entry < other.entry
), signed as (
    select *, count(*) over (partition by ranking, one, another, abs(lead)) as tied,
        rank() over (partition by ranking, one, another, lead = 0 order by abs(lead)) as first_place
    from leads
), doubled as (
    select *, case when lead = 0 then 0 else 2 * first_place + tied - 1 end as weight from signed
), sums as (
    select ranking, one, another, first(upper_one) as upper_one, first(lower_one) as lower_one,
        sum((lead > 0)::int)::bigint as wins, sum((lead < 0)::int)::bigint as losses,
        sum(weight)::bigint as total, sum(weight * sign(lead))::double as balance,
        sum(weight * weight) as variance,
        case when count(*) <= 13 or (count(*) <= 50 and max(tied) = 1 and min(weight) > 0)
            then list(weight order by weight) end as weights
    from doubled group by ranking, one, another
), transformed as (
    select *, (total - abs(balance)) / 2 as lesser, balance * balance / greatest(variance, 1) as z2,
        (select list(struct_pack(angle, height)) from (
            select angle, product(cos(angle * weight)) as height
            from (select unnest(range(1, total + 1)) * pi() / (total + 1) as angle),
                (select unnest(weights) as weight)
            group by angle)) as waves
    from sums
), tested as (
    select * exclude (waves), least(1, greatest(0, coalesce(2 * (lesser + 1 + (
        select sum(wave.height * sin((lesser + 1) * wave.angle)
            * cos((total - lesser) * wave.angle) / sin(wave.angle))
        from (select unnest(waves) as wave)
    )) / (total + 1), {normal_tails("z2")}))) as p_value
    from transformed
), stepped as (
    select *, p_value * (upper_one.settings * (upper_one.settings - 1) / 2 + 1
        - row_number() over (partition by ranking order by p_value, one, another)) as step
    from tested
), corrected as (
    select *, least(1, max(step) over (partition by ranking order by p_value)) as p_holm
    from stepped
), sided as (
    select ranking, lesser, p_value, p_holm, unnest([one, another]) as entry,
        unnest([another, one]) as rival_entry, unnest([balance, -balance]) as lead,
        unnest([upper_one, lower_one]) as own, unnest([lower_one, upper_one]) as other,
        unnest([wins, losses]) as won, unnest([losses, wins]) as lost
    from corrected
)
select {_own("field", "learner")}, other.learner as rival,
    {_own("measure", "datasets", "mean_rank")}, other.mean_rank as rival_mean_rank,
    won as wins, lost as losses, lesser / 2 as statistic, p_value, p_holm,
    case when p_holm >= {LEVEL} then 'unclear' when lead > 0 then 'better' else 'worse' end
        as verdict,
    other.params as rival_params, other.learner_version as rival_version,
    {_own("params", *STUDY, "learner_version")}
from sided order by ranking, entry, rival_entry
"""
