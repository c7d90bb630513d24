"""The tables that a section ends with, folded away: what it takes to check the rest."""

from collections.abc import Iterator

from iblearn.formatting.figures import Conditions, some_of, whole
from iblearn.reporting.cases import MOST_VARIANTS, Case
from iblearn.reporting.page import Part, Table
from iblearn.reporting.scores import figures_of
from iblearn.reporting.selection import Results

MOST_DETAILED = 150
MOST_ATTRIBUTES = 60


def parts(results: Results, case: Case) -> Iterator[Part]:
    rows = [row for conditions in case.studied for row in case.best(conditions)][:MOST_DETAILED]
    if len(case.studied) > 1:
        table = [
            {"Conditions": str(Conditions.of(row)) or "unaltered", "Learner": case.label(row)}
            | figures_of(row)
            for row in rows
        ]
        note = some_of(len(rows), len(case.settings), "settings", "Query the summary view.")
        yield Part("The figures of every study", "", Table.of(table, 2), notes=[note], folded=True)
    variants = case.leading(case.labels, MOST_VARIANTS)
    table = [
        {
            "Learner": case.labels[variant],
            "Parameters": ", ".join(f"{key}={value}" for key, value in variant.spelled.items()),
        }
        for variant in variants
    ]
    yield Part("The learners’ parameters", "", Table.of(table, 2), folded=True)
    found = results.rows(
        "from all_attributes where version = $version order by position",
        version=case.facts["dataset_version"],
    )
    table = [
        {"Attribute": row["name"], "Kind": row["kind"], "Missing values": whole(row["missing"])}
        for row in found[:MOST_ATTRIBUTES]
    ]
    if table:
        note = some_of(len(table), len(found), "attributes", "Query the attributes view.")
        yield Part("The attributes", "", Table.of(table, 2), notes=[note], folded=True)
