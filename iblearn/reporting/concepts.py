"""The saved concepts, and how each has changed from version to version."""

from collections import defaultdict
from collections.abc import Iterator

from iblearn.formatting.figures import percent, plain, some_of, whole
from iblearn.reporting import charts
from iblearn.reporting.charts import STYLES, Series
from iblearn.reporting.page import Key, Part, Table
from iblearn.reporting.selection import Results, Row

MOST_CONCEPTS = 40
MOST_HISTORIES = 6
MOST_VERSIONS = 400
MOST_LISTED = 20

# A concept is selected, with its whole history, if any of its versions is.
_VERSIONS = """
select name, version, saved_at, c.learner, c.rows_seen, c.n_retained, c.n_stored, c.storage,
    serving, rejected, c.accuracy, u.accuracy as foreseen, rows_learned,
    len(added_ids) as added, len(dropped_ids) as dropped
from concepts c left join updates u using (name, version)
qualify bool_or(
    (len($datasets) = 0 or dataset in $datasets or dataset_version in $datasets)
    and (len($learners) = 0 or c.learner in $learners)
    and (len($runs) = 0 or run_id in $runs
        or coalesce(trial_id, provenance ->> '$.measured_by[0]') in (select trial_id from chosen))
) over (partition by name)
order by max(saved_at) over (partition by name) desc, name, version
"""


def parts(results: Results) -> Iterator[Part]:
    histories = defaultdict(list)
    for row in results.rows(_VERSIONS, **results.wanted):
        histories[row["name"]].append(row)
    if not histories:
        return
    rows = [
        {
            "Concept": f"{name}@{row['version']}",
            "Learner": row["learner"],
            "Rows seen": whole(row["rows_seen"]),
            "Rows kept": whole(row["n_retained"]),
            "Storage, %": percent(row["storage"]),
            "Held-out accuracy, %": percent(row["accuracy"]),
            "Saved": f"{row['saved_at']:%Y-%m-%d}",
            "Status": _status(row),
        }
        for name, versions in list(histories.items())[:MOST_CONCEPTS]
        for row in [next((row for row in versions if row["serving"]), versions[-1])]
    ]
    changed = [versions for versions in histories.values() if len(versions) > 1]
    how = "Select others by data set or run, or query the concepts view."
    yield Part(
        "",
        "The serving version of each, most recent first.",
        Table.of(rows, names=2),
        notes=[
            some_of(len(rows), len(histories), "concepts", how),
            some_of(MOST_HISTORIES, len(changed), "histories below", how),
        ],
    )
    for versions in changed[:MOST_HISTORIES]:
        yield from _history(versions)


def _status(row: Row) -> str:
    words = ["Serves."] * row["serving"] + [f"Rejected. {row['rejected']}"] * bool(row["rejected"])
    return " ".join(words)


def _history(versions: list[Row]) -> Iterator[Part]:
    drawn = versions[-MOST_VERSIONS:]
    numbers = [row["version"] for row in drawn]
    legend: list[Key] = []

    def series(scale: int, **labels: str) -> list[Series]:
        found = []
        for column, label in labels.items():
            if any(row[column] is not None for row in drawn):
                legend.append(Key(label, *STYLES[len(legend)]))
                values = [row[column] and scale * row[column] for row in drawn]
                found.append(Series(legend[-1], numbers, values))
        return found

    figures = []
    if scores := series(100, foreseen="Accuracy on the new rows", accuracy="Held-out accuracy"):
        figures.append(charts.lines("Accuracy", scores, "Version", "Accuracy, %"))
    sizes = series(1, n_retained="Rows kept")
    if any(row["n_stored"] != row["n_retained"] for row in drawn):
        sizes += series(1, n_stored="Rows kept or on probation")
    figures.append(charts.lines("Size", sizes, "Version", "Rows", from_zero=True))
    name, how = plain(versions[0]["name"], 80), "Query the concepts and updates views."
    is_updated = any(row["foreseen"] is not None for row in drawn)
    yield Part(
        f"History of {name}",
        "Each new row is classified before it is learned, so every update is also a test."
        * is_updated,
        charts=figures,
        legend=legend,
        notes=[some_of(len(drawn), len(versions), "versions: the latest", how)],
    )
    rows = [
        {
            "Version": whole(row["version"]),
            "Saved, UTC": f"{row['saved_at']:%Y-%m-%d %H:%M}",
            "New rows": whole(row["rows_learned"]),
            "Accuracy on them, %": percent(row["foreseen"]),
            "Held-out accuracy, %": percent(row["accuracy"]),
            "Added": whole(row["added"]),
            "Dropped": whole(row["dropped"]),
            "Rows kept": whole(row["n_retained"]),
            "Status": _status(row),
        }
        for row in reversed(versions[-MOST_LISTED:])
    ]
    note = some_of(len(rows), len(versions), "versions: the latest", how)
    yield Part(f"The versions of {name}", "", Table.of(rows), notes=[note], folded=True)
