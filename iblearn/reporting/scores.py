"""A case's scores under its plainest conditions, and what its learners got right and weighed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from iblearn.formatting.figures import (
    NOTHING,
    Conditions,
    Variant,
    capitalised,
    percent,
    score,
    some_of,
    span,
    whole,
)
from iblearn.reporting import charts
from iblearn.reporting.cases import BY_LEARNER, MOST_DRAWN, Case
from iblearn.reporting.charts import Series
from iblearn.reporting.page import Key, Part, Shaded, Table
from iblearn.reporting.selection import Results, Row
from iblearn.warehouse.results.analyses import MEASURES

MOST_CLASSES = 30
MOST_ATTRIBUTES = 24


def score_series(key: Key, places: Sequence[float], rows: Sequence[Row]) -> Series:
    """A classifier's score in its 95% interval, or a regressor's within a standard error."""
    measure = MEASURES[rows[0]["measure"]]
    if measure.task == "regression":
        sides = [
            [row["score"] + side * (row["score_se"] or 0) for row in rows] for side in (0, -1, 1)
        ]
    else:
        unit = 100 if measure.is_share else 1
        columns = ("score", "score_low", "score_high")
        sides = [[row[column] and unit * row[column] for row in rows] for column in columns]
    return Series(key, places, *sides)


def score_words(measure: str) -> tuple[str, str, str]:
    """The score's name, its axis, and what its intervals are."""
    title, is_share, lower_is_better, task = MEASURES[measure]
    name = capitalised(title)
    if task == "regression":
        return "Error" if lower_is_better else name, name, "one standard error either way"
    return name, name + ", %" * is_share, "95% intervals"


def figures_of(row: Row) -> dict[str, str]:
    """The score and its doubt, and then the other figures."""

    def column(measure: str) -> dict[str, str]:
        return {score_words(measure)[1]: score(measure, row[measure])}

    spell = partial(score, row["measure"])
    if row["accuracy"] is None:
        doubt = {"Standard error": spell(row["score_se"])}
    else:
        doubt = {"95% interval": span(spell(row["score_low"]), spell(row["score_high"]))}
    figures = column(row["measure"]) | doubt
    for measure in ("accuracy", "cost", "rmse", "mae", "r2"):
        figures |= column(measure)
    return figures | {
        "Storage, %": percent(row["storage"]),
        "Rows kept": whole(row["n_retained"]),
        **column("balanced_accuracy"),
        "Trials": whole(row["trials"]),
    }


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def summary(results: Results, case: Case) -> Part:
    rows, everyone = case.best(case.plainest), case.studied[case.plainest]
    keys = case.keys(case.leading(everyone))
    drawn = [(keys[Variant.of(row)], row) for row in rows if Variant.of(row) in keys]
    name, axis, reach = score_words(case.measure)
    figures = []
    if len(rows) > 1:
        series = [score_series(key, [0], [row]) for key, row in drawn]
        figures.append(charts.intervals(f"{name}, with {reach}", series, axis))
    storing = [(key, row) for key, row in drawn if row["storage"]]
    caption = "Means over the trials, best first."
    if case.is_regression:
        caption += " RMSE and MAE are in the target’s units, and lower is better."
    elif MEASURES[case.measure].lower_is_better:
        caption += f" A lower {MEASURES[case.measure].title} is better."
    if len({row["storage"] for _, row in storing}) > 1:
        steps = sorted(results.of("frontier", everyone.values()), key=lambda row: row["storage"])
        frontier = None
        if len({row["storage"] for row in steps}) > 1:
            frontier = score_series(drawn[0][0], [100 * row["storage"] for row in steps], steps)
            title = MEASURES[case.measure].title
            caption += f" The dotted line is the best {title} reached within each storage."
        series = [score_series(key, [100 * row["storage"]], [row]) for key, row in storing]
        figures.append(charts.tradeoff(f"{name} against storage", series, frontier, axis))
    note = some_of(len(rows), len(everyone), "settings: each learner’s best", BY_LEARNER)
    if len(drawn) < len(rows):
        note += f" The charts draw {len(drawn)} of the {len(rows)} in the table."
    return Part(
        case.plainest.after("Summary"),
        caption,
        Table.of([{"Learner": case.label(row)} | figures_of(row) for row in rows]),
        figures,
        list(keys.values()) if len(figures) > 1 else [],
        [note],
    )


def comparisons(results: Results, case: Case) -> Iterator[Part]:
    best, *others = case.best(case.plainest)
    paired = {
        pair["setting"]: pair
        for pair in results.of("comparisons", others)
        if (pair["rival"], pair["rival_version"], pair["rival_params"]) == Variant.of(best)
        and pair["p_value"] is not None
    }
    spell, measure = partial(score, case.measure), MEASURES[case.measure]
    unit = "points" if measure.is_share else measure.title
    rows = [
        {
            "Learner": case.label(row),
            "Verdict": pair["verdict"],
            f"Difference, {unit}": spell(pair["difference"], "+"),
            "95% interval": span(spell(pair["low"], "+"), spell(pair["high"], "+")),
            "p": p_value(pair["p_value"]),
            "Splits": whole(pair["trials"]),
        }
        for row in others
        if (pair := paired.get(row["setting"]))
    ]
    if rows:
        yield Part(
            f"Against the leader, {case.label(best)}",
            f"By {measure.title}, paired on the same splits, and corrected for their overlap. "
            "The verdict is unclear where the interval includes zero.",
            Table.of(rows, names=2),
        )


def recall(results: Results, case: Case) -> Iterator[Part]:
    settings = case.best(case.plainest, MOST_DRAWN)
    classes: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in results.of("recall", settings):
        classes[row["label"]][row["setting"]] = row
    if not classes:
        return
    sizes = {label: sum(row["n_test"] for row in of.values()) for label, of in classes.items()}
    tested = sum(sizes.values())
    commonest = sorted(sorted(sizes, key=lambda label: -sizes[label])[:MOST_CLASSES], key=_natural)

    def cell(row: Row | None) -> str | Shaded:
        return Shaded(percent(row["recall"]), row["recall"]) if row else NOTHING

    rows = [
        [
            label,
            percent(sizes[label] / tested),
            *(cell(classes[label].get(row["setting"])) for row in settings),
        ]
        for label in commonest
    ]
    yield Part(
        case.plainest.after("Recall by class"),
        "The percentage of each class’s test rows that were classified rightly, over all trials.",
        Table(["Class", "% of rows", *map(case.label, settings)], rows),
        notes=[
            some_of(len(rows), len(classes), "classes: the commonest", "Query the recall view."),
            some_of(len(settings), len(case.studied[case.plainest]), "settings", BY_LEARNER),
        ],
    )


def weights(results: Results, case: Case) -> Iterator[Part]:
    for conditions in dict.fromkeys([case.plainest, case.most_padded]):
        variants = {row["setting"]: Variant.of(row) for row in case.best(conditions)}
        shares: dict[Variant, dict[str, float]] = defaultdict(dict)
        for row in results.rows(
            "select setting, attribute, 100 * avg(share) as share from weights "
            "where setting in $settings and share is not null group by all",
            settings=list(variants),
        ):
            shares[variants[row["setting"]]][row["attribute"]] = row["share"]
        if shares:
            yield _weights(case, conditions, shares)


def _weights(case: Case, conditions: Conditions, shares: dict[Variant, dict[str, float]]) -> Part:
    keys = case.keys(case.leading(shares, 4))
    names = sorted({name for variant in keys for name in shares[variant]})
    names.sort(key=lambda name: -sum(shares[variant].get(name, 0) for variant in keys))
    heaviest = names[:MOST_ATTRIBUTES]
    figures = [
        charts.bars(
            key.label,
            heaviest,
            key,
            [shares[variant].get(name, 0) for name in heaviest],
            "Share of the weight, %",
            max(share for variant in keys for share in shares[variant].values()),
        )
        for variant, key in keys.items()
    ]
    return Part(
        conditions.after("Learned weights"),
        "Each attribute’s mean share of a trial’s total weight. Equal weights would give each "
        f"{percent(1 / len(names))}%.",
        charts=figures,
        notes=[
            some_of(
                len(heaviest), len(names), "attributes: the heaviest", "Query the weights view."
            ),
            some_of(len(keys), len(shares), "settings", BY_LEARNER),
        ],
    )


def _natural(label: str) -> tuple[int, str]:
    """Sorts 2 before 10."""
    return len(label) if label.isdigit() else 1 << 30, label
