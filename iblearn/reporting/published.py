"""Our figures beside those that experiment files quote."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from iblearn.formatting.figures import NOTHING, Variant, labels, percent, some_of, span, splits
from iblearn.reporting.page import Part, Table
from iblearn.reporting.selection import SETTING, Results, Row

MOST_ROWS = 120

_LATEST = f"""
select summary.*, published_accuracy, published_storage, published_name
from (select *, {SETTING} as setting from published) join summary using (setting)
    join (select setting, max(recorded_at) as recorded_at from chosen group by all) using (setting)
qualify summary.dataset_version = first(summary.dataset_version) over (
    partition by summary.dataset, summary.protocol order by recorded_at desc)
order by summary.dataset, summary.protocol, summary.learner, summary.params
"""


def parts(results: Results) -> Iterator[Part]:
    found = results.rows(_LATEST)
    if not found:
        return
    variants = defaultdict(list)
    for row in found:
        variants[row["dataset"]].append(Variant.of(row))
    named = {dataset: labels(its) for dataset, its in variants.items()}
    protocols = Counter(dataset for dataset, _ in {(r["dataset"], r["protocol"]) for r in found})
    rows = [
        {
            "Data set": row["dataset"]
            + f" ({splits(row['protocol'])})" * (protocols[row["dataset"]] > 1),
            "Learner": named[row["dataset"]][Variant.of(row)]
            + f" ({row['published_name']})" * bool(row["published_name"]),
            "Accuracy, %": percent(row["accuracy"]),
            "Published": percent(row["published_accuracy"]),
            "Gap": _gap(row, "accuracy"),
            "Our 95% interval": span(percent(row["accuracy_low"]), percent(row["accuracy_high"])),
            "Storage, %": percent(row["storage"]),
            "Published storage": percent(row["published_storage"]),
            "Storage gap": _gap(row, "storage"),
        }
        for row in found[:MOST_ROWS]
    ]
    within = sum(r["accuracy_low"] <= r["published_accuracy"] <= r["accuracy_high"] for r in found)
    yield Part(
        "",
        f"Our means beside the figures that the experiment quotes. Of the {len(found):,} published "
        f"accuracies, {within:,} lie within our interval. A gap is ours less theirs, in points, "
        "and a name in brackets is the learner that they ran.",
        Table.of(rows, names=2),
        notes=[some_of(len(rows), len(found), "settings", "Select the others by data set.")],
    )


def _gap(row: Row, figure: str) -> str:
    ours, theirs = row[figure], row[f"published_{figure}"]
    return NOTHING if ours is None or theirs is None else percent(ours - theirs, "+")
