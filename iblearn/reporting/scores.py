"""A case's scores under its plainest conditions, and what its learners got right and weighed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from iblearn.formatting.figures import (
    NOTHING,
    Conditions,
    Variant,
    amount,
    percent,
    some_of,
    span,
    whole,
)
from iblearn.reporting import charts
from iblearn.reporting.cases import BY_LEARNER, MOST_DRAWN, Case
from iblearn.reporting.charts import Series
from iblearn.reporting.page import Key, Part, Shaded, Table
from iblearn.reporting.selection import Results, Row

MOST_CLASSES = 30
MOST_ATTRIBUTES = 24


def score_series(key: Key, places: Sequence[float], rows: Sequence[Row]) -> Series:
    """Accuracy in its 95% interval, or RMSE within a standard error."""
    if rows[0]["accuracy"] is None:
        sides = [
            [row["rmse"] + side * (row["rmse_se"] or 0) for row in rows] for side in (0, -1, 1)
        ]
    else:
        sides = [[100 * row[f"accuracy{end}"] for row in rows] for end in ("", "_low", "_high")]
    return Series(key, places, *sides)


def score_words(case: Case) -> tuple[str, str, str]:
    """The score's name, its axis, and what its intervals are."""
    if case.is_regression:
        return "Error", "RMSE", "one standard error either way"
    return "Accuracy", "Accuracy, %", "95% intervals"


def figures_of(row: Row) -> dict[str, str]:
    return {
        "Accuracy, %": percent(row["accuracy"]),
        "95% interval": span(percent(row["accuracy_low"]), percent(row["accuracy_high"])),
        "RMSE": amount(row["rmse"]),
        "Standard error": amount(row["rmse_se"]),
        "MAE": amount(row["mae"]),
        "R²": NOTHING if row["r2"] is None else f"{row['r2']:z.3f}",
        "Storage, %": percent(row["storage"]),
        "Rows kept": whole(row["n_retained"]),
        "Balanced accuracy, %": percent(row["balanced_accuracy"]),
        "Trials": whole(row["trials"]),
    }


def summary(results: Results, case: Case) -> Part:
    rows, everyone = case.best(case.plainest), case.studied[case.plainest]
    keys = case.keys(case.leading(everyone))
    drawn = [(keys[Variant.of(row)], row) for row in rows if Variant.of(row) in keys]
    name, axis, reach = score_words(case)
    figures = []
    if len(rows) > 1:
        series = [score_series(key, [0], [row]) for key, row in drawn]
        figures.append(charts.intervals(f"{name}, with {reach}", series, axis))
    storing = [(key, row) for key, row in drawn if row["storage"]]
    caption = "Means over the trials, best first."
    if case.is_regression:
        caption += " RMSE and MAE are in the target’s units, and lower is better."
    if len({row["storage"] for _, row in storing}) > 1:
        steps = sorted(results.of("frontier", everyone.values()), key=lambda row: row["storage"])
        frontier = None
        if len({row["storage"] for row in steps}) > 1:
            frontier = score_series(drawn[0][0], [100 * row["storage"] for row in steps], steps)
            caption += " The dotted line is the best accuracy reached within each storage."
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
    spell, unit = (amount, "RMSE") if case.is_regression else (percent, "points")
    rows = [
        {
            "Learner": case.label(row),
            "Verdict": pair["verdict"],
            f"Difference, {unit}": spell(pair["difference"], "+"),
            "95% interval": span(spell(pair["low"], "+"), spell(pair["high"], "+")),
            "p": "< 0.001" if pair["p_value"] < 0.001 else f"{pair['p_value']:.3f}",
            "Splits": whole(pair["trials"]),
        }
        for row in others
        if (pair := paired.get(row["setting"]))
    ]
    if rows:
        yield Part(
            f"Against the leader, {case.label(best)}",
            "Paired on the same splits, and corrected for their overlap. The verdict is unclear "
            "where the interval includes zero.",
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
