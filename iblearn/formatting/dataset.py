"""How a data set was read."""

from collections.abc import Iterator, Sequence

from iblearn.formatting.blocks import Block, Note, Table, Text
from iblearn.warehouse.datasets import Dataset
from iblearn.warehouse.reading.decisions import Column

_MOST_ROWS = 60


def in_full(dataset: Dataset) -> Iterator[Block]:
    yield Text(_headline(dataset))
    for line in dataset.layout:
        yield Text(line)
    missing = {attribute.name: attribute.missing for attribute in dataset.attributes}
    rows = [
        (
            column.name,
            "target" if column.name == dataset.target else column.kind,
            f"{missing.get(column.name, dataset.unlabelled) or ''}",
            _details(column),
        )
        for column in dataset.reading.columns
    ]
    unremarkable = [row for row in rows[_MOST_ROWS:] if row[1] not in ("target", "ignored")]
    yield Text()
    shown = rows[:_MOST_ROWS] + [
        row for row in rows[_MOST_ROWS:] if row[1] in ("target", "ignored")
    ]
    yield Table(["column", "kind", "missing", "read as"], shown, right=["missing"])
    if unremarkable:
        yield Text(f"… and {len(unremarkable):,} more attributes, which the attributes view lists.")
    if dataset.notes:
        yield Text()
    for line in dataset.notes:
        yield Text(line)


def in_short(dataset: Dataset, more_notes: Sequence[str] = ()) -> Iterator[Block]:
    """Just the decisions that could surprise."""
    yield Note(_headline(dataset))
    ignored = [f"{a.name} ({a.reason})" for a in dataset.attributes if a.kind == "ignored"]
    if ignored:
        more = ", …" * (len(ignored) > _MOST_ROWS)
        yield Note(f"  Ignored: {', '.join(ignored[:_MOST_ROWS])}{more}.")
    for line in (*dataset.notes, *more_notes):
        yield Note(f"  {line}")


def _headline(dataset: Dataset) -> str:
    if dataset.target is None:
        target = "no target"
    elif dataset.task == "regression":
        target = f"continuous target {dataset.target}"
    else:
        target = f"target {dataset.target} with {dataset.classes:,} class(es)"
    return f"{dataset.name}: {dataset.rows:,} rows, {len(dataset.used):,} attributes used, {target}"


def _details(column: Column) -> str:
    forms = {
        "integer": "whole numbers",
        "number": "numbers",
        "date": "dates",
        "datetime": "dates and times",
        "time": "times",
        "vector": f"lists of {column.length:,} numbers",
    }
    values = column.categories
    shown = ", ".join(value[:24] for value in values[:4]) + (
        f", … ({len(values):,})" if len(values) > 4 else ""
    )
    parts = [
        column.reason,
        "" if column.kind == "ignored" else forms.get(column.form, shown or "text"),
        "decimal comma" if column.decimal == "," else "",
        f"in {column.unit}" if column.unit else "",
        {"dmy": "day first", "mdy": "month first", "ymd": "year first", None: ""}[
            column.date_order
        ],
        f"missing is {' or '.join(column.missing_tokens)}" if column.missing_tokens else "",
    ]
    return "; ".join(filter(None, parts))
