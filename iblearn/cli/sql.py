"""`ibl sql`."""

import json
import math
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from typing import Any

import click
import duckdb

from iblearn.cli.options import pass_workspace
from iblearn.cli.printing import note, print_wide_table, progress_bars
from iblearn.flows.job import job
from iblearn.flows.query import querying
from iblearn.formatting import markup
from iblearn.formatting.blocks import Table

_TABLE_ROWS = 1000
_TABLE_LIST_ITEMS = 5
_BATCH_ROWS = 10_000


@click.command()
@click.argument("query")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "json", "markdown", "latex"]),
    default="table",
    help=f"A table shows at most {_TABLE_ROWS:,} rows, rounded; markdown and latex hold all, "
    "rounded; csv and json hold all, exactly.",
)
@pass_workspace
def sql(workspace: str | None, query: str, form: str) -> None:
    """Query the results, in DuckDB's SQL.

    The views are datasets, attributes, runs, trials, retained, dropped, weights, summary, curves,
    recall, comparisons, ranks, friedman, pairs, frontier, published, predictions, suspects,
    concepts, updates and concept_rows. The rows of a data set are in data.NAME; so are those of a
    concept that was used as one, in data."NAME@VERSION".

    \b
    Examples:
      ibl sql "select dataset, learner, accuracy, storage from summary"
      ibl sql "select * from trials where learner = 'ib3'" --format csv
    """
    with (
        progress_bars() as progress,
        job(workspace, progress) as place,
        querying(place) as connection,
        _interruptible(connection),
    ):
        if (result := connection.sql(query)) is not None:
            printers: dict[str, Callable[[duckdb.DuckDBPyRelation], None]] = {
                "table": _print_table,
                "csv": _print_csv,
                "json": _print_json,
                "markdown": partial(_print_markup, markup.markdown),
                "latex": partial(_print_markup, markup.latex),
            }
            printers[form](result)


@contextmanager
def _interruptible(connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """DuckDB looks for Ctrl-C only between a query's tasks, and one task can take hours."""
    heard, told = socket.socketpair()
    told.setblocking(False)

    def listen() -> None:
        while received := heard.recv(1):
            if received[0] == signal.SIGINT:
                connection.interrupt()

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    before = signal.set_wakeup_fd(told.fileno())
    try:
        yield
    finally:
        signal.set_wakeup_fd(before)
        told.close()
        listener.join()
        heard.close()


def _print_table(result: duckdb.DuckDBPyRelation) -> None:
    rows = result.limit(_TABLE_ROWS + 1).fetchall()
    shown = [list(map(_cell, row)) for row in rows[:_TABLE_ROWS]]
    print_wide_table(result.columns, shown, right=_numeric(result.columns, rows))
    if len(rows) > _TABLE_ROWS:
        note(f"Only the first {_TABLE_ROWS:,} rows are shown. --format csv prints them all.")


def _print_markup(lines: Callable[[Table], Iterator[str]], result: duckdb.DuckDBPyRelation) -> None:
    rows = result.fetchall()
    shown = [[cell if isinstance(cell, list) else _cell(cell) for cell in row] for row in rows]
    click.echo("\n".join(lines(Table(result.columns, shown, _numeric(result.columns, rows)))))


def _numeric(columns: list[str], rows: list[tuple[Any, ...]]) -> set[str]:
    return {
        name
        for row in rows
        for name, value in zip(columns, row, strict=True)
        if isinstance(value, int | float | Decimal)
    }


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1e5 else round(value, 2)
    if isinstance(value, list) and len(value) > _TABLE_LIST_ITEMS:
        return f"{str(value[:_TABLE_LIST_ITEMS])[:-1]}, … {len(value):,} in all]"
    return value


def _print_csv(result: duckdb.DuckDBPyRelation) -> None:
    from iblearn.warehouse.output import write_csv

    batches = result.to_arrow_reader(_BATCH_ROWS)
    write_csv(sys.stdout.buffer, batches.schema, batches)


def _print_json(result: duckdb.DuckDBPyRelation) -> None:
    # An object has each key once. Selecting from the result renames repeated columns.
    batches = result.select("*").to_arrow_reader(_BATCH_ROWS)
    separator = ""
    click.echo("[", nl=False)
    for batch in filter(len, batches):
        objects = (json.dumps(_jsonable(row)) for row in batch.to_pylist())
        click.echo(separator + ",\n".join(objects), nl=False)
        separator = ",\n"
    click.echo("]")


def _jsonable(value: Any) -> Any:
    match value:
        case None | str() | int():
            return value
        case Decimal() if value.as_tuple().exponent == 0:
            return int(value)
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case list() | tuple():
            return [_jsonable(item) for item in value]
        case dict():
            return {str(key): _jsonable(item) for key, item in value.items()}
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
