"""Scores and storage along one thing that varies: a study's condition, or the data's version."""

from collections import defaultdict
from collections.abc import Iterator

from iblearn.formatting.figures import Conditions, Variant, by_one_measure, some_of
from iblearn.reporting import charts
from iblearn.reporting.cases import BY_LEARNER, Case
from iblearn.reporting.charts import Series
from iblearn.reporting.page import Part
from iblearn.reporting.scores import score_series, score_words
from iblearn.reporting.selection import Results, Row

MOST_CURVES_EACH = 2
MOST_POINTS = 60

Points = dict[float, dict[Variant, Row]]

# For each condition: the heading, the axis, and the factor from the views' unit to the axis's.
_SWEPT = {
    "train_size": ("Learning curve", "Training rows", 1),
    "class_noise": ("Class noise", "Class noise, %", 100),
    "attribute_noise": ("Attribute noise", "Attribute noise, %", 100),
    "irrelevant": ("Irrelevant attributes", "Irrelevant attributes added", 1),
}
# One protocol for each version. Split sizes follow a growing file, so the kind has to do.
_VERSIONS = """
with alike as (
    from summary where dataset = $dataset and (accuracy is null) = $is_regression
        and (protocol ->> 'kind') = ($protocol::text ->> 'kind')
        and irrelevant = $irrelevant and attribute_noise = $attribute_noise
        and class_noise = $class_noise and noisy_test = $noisy_test
        and train_size is not distinct from $train_size
), timed as (
    select dataset_version, test_version, protocol, min(recorded_at) as recorded_at
    from chosen where setting in (select setting from alike)
    group by dataset_version, test_version, protocol
    qualify row_number() over (
        partition by dataset_version
        order by protocol = $protocol desc, min(recorded_at) desc, protocol, test_version) = 1
), numbered as (
    select *, row_number() over (order by recorded_at, dataset_version) as number from timed
)
select alike.*, number from alike join numbered
    on alike.dataset_version = numbered.dataset_version and alike.protocol = numbered.protocol
        and alike.test_version is not distinct from numbered.test_version
where number > (select max(number) from numbered) - $most
"""


def studies(case: Case) -> Iterator[Part]:
    for swept, (heading, axis, _) in _SWEPT.items():
        curves = _curves(case, swept)
        for held, points in curves[:MOST_CURVES_EACH]:
            places = sorted(points)
            kept = {*places[:: -(-len(places) // MOST_POINTS)][: MOST_POINTS - 1], places[-1]}
            how = "Query the summary view."
            notes = [some_of(len(kept), len(places), "points", how)]
            if held == curves[:MOST_CURVES_EACH][-1][0]:
                notes.append(some_of(MOST_CURVES_EACH, len(curves), "such sweeps", how))
            clean = "noise" in swept and not held.noisy_test
            yield from _part(
                case,
                {place: points[place] for place in kept},
                held.after(heading),
                axis,
                "The noise is in the training rows only. " * clean,
                notes,
            )


def versions(results: Results, case: Case) -> Iterator[Part]:
    points: Points = defaultdict(dict)
    facts = {key: case.facts[key] for key in ("dataset", "protocol", "is_regression")}
    found = results.rows(_VERSIONS, **facts, **case.plainest._asdict(), most=MOST_POINTS)
    for row in by_one_measure(found):
        if Variant.of(row) in case.labels:
            points[row["number"]][Variant.of(row)] = row
    yield from _part(
        case,
        points,
        case.plainest.after("From version to version"),
        "Version of the data, in the order first run",
        "Each point is one version of the data set, with its own splits. ",
        [some_of(len(points), int(max(points, default=0)), "versions", "Query the summary view.")],
    )


def _curves(case: Case, swept: str) -> list[tuple[Conditions, Points]]:
    """The sweeps of one condition, longest first: where the others were held, and the points."""
    found: dict[Conditions, Points] = defaultdict(dict)
    for conditions, rows in case.studied.items():
        if (value := getattr(conditions, swept)) is not None:
            held = conditions._replace(**{swept: Conditions._field_defaults[swept]})
            found[held][value * _SWEPT[swept][2]] = rows
    for held, points in found.items():
        # Without noise there is no noisy test, so such a sweep starts from the clean rows.
        start = case.studied.get(held._replace(noisy_test=False))
        if start and held.noisy_test and not (held.class_noise or held.attribute_noise):
            points[0] = start
    curves = [(held, points) for held, points in found.items() if len(points) > 1]
    return sorted(curves, key=lambda curve: -len(curve[1]))


def _part(
    case: Case, points: Points, heading: str, x: str, caption: str, notes: list[str]
) -> Iterator[Part]:
    courses: dict[Variant, dict[float, Row]] = defaultdict(dict)
    for place in sorted(points):
        for variant, row in points[place].items():
            courses[variant][place] = row
    varied = [variant for variant, course in courses.items() if len(course) > 1]
    if not varied:
        return
    keys = case.keys(case.leading(varied))
    drawn = [(key, list(courses[v]), list(courses[v].values())) for v, key in keys.items()]
    name, axis, reach = score_words(drawn[0][2][0]["measure"])
    figures = [charts.lines(name, [score_series(*course) for course in drawn], x, axis)]
    storage = [
        Series(key, places, [row["storage"] and 100 * row["storage"] for row in rows])
        for key, places, rows in drawn
        if any(row["storage"] not in (None, 1) for row in rows)
    ]
    caption += f"Lines are means, and bands are {reach}."
    if storage:
        figures.append(charts.lines("Storage", storage, x, "Storage, %", from_zero=True))
        if len(storage) < len(drawn):
            caption += " Storage leaves out learners that keep every row, or none."
    notes = [*notes, some_of(len(keys), len(varied), "settings", BY_LEARNER)]
    yield Part(heading, caption, charts=figures, legend=list(keys.values()), notes=notes)
