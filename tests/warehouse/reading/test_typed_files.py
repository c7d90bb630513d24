"""Parquet files and folders, tables in memory, and standard input."""

import io
import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ibl_core.errors import InputError

SITES = {"x": [1.5, 2.5, 3.5], "site": ["a/b", "c", None], "year": [2020, 2021, 2021]}


@pytest.fixture
def hive(tmp_path):
    pq.write_to_dataset(pa.table(SITES), tmp_path / "sales", ["year", "site"])
    (tmp_path / "sales" / "_SUCCESS").touch()
    return tmp_path / "sales"


@pytest.mark.parametrize("pattern", ["", "year=*", "*/*/*.parquet"])
def test_partitions_are_columns(read, hive, pattern):
    found = read(hive / pattern)
    rows = sorted(zip(*(found.columns[name] for name in SITES), strict=True))
    assert rows == list(zip(*SITES.values(), strict=True))
    assert found.dataset.name == "sales"


def test_a_renamed_partition_is_other_content(read, hive):
    before = read(hive).dataset.content_hash
    (hive / "year=2020").rename(hive / "year=2019")
    assert read(hive).dataset.content_hash != before


def test_a_folder_with_a_delta_log_is_refused(read, hive):
    (hive / "_delta_log").mkdir()
    with pytest.raises(InputError, match="is a folder"):
        read(hive)


def test_types_that_polars_lacks(read, tmp_path):
    table = pa.Table.from_pandas(
        pd.DataFrame({"month": pd.period_range("2024-01", periods=2, freq="M")})
    )
    more = {
        "json": pa.array(['{"a": 1}', "[]"], pa.json_()),
        "at": pa.array([datetime(2024, 1, 1, 8, tzinfo=UTC), None], pa.timestamp("us", "+05:30")),
        "amount": pa.array([Decimal("1.25"), Decimal("-3")], pa.decimal256(50, 2)),
    }
    for name, cells in more.items():
        table = table.append_column(name, cells)
    pq.write_table(table, tmp_path / "odd.parquet")
    assert read(tmp_path / "odd.parquet").columns == {
        "month": [date(2024, 1, 1), date(2024, 2, 1)],
        "json": ['{"a": 1}', "[]"],
        "at": [datetime(2024, 1, 1, 8), None],
        "amount": [1.25, -3],
    }


def test_categories_of_a_table_are_taken_as_they_are(read):
    columns = {"a": ["yes", "Yes", "NA", None] * 2, "class": ["null", "stay", "stay.", "?"] * 2}
    found = read(pa.table(columns))
    assert found.columns == columns
    assert "'NA' is a category" in found.notes
    assert read(pa.table(columns), missing=["NA"]).columns["a"][2] is None


def test_a_dash_is_standard_input(read, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a,b\n1,5\n3,2\n")))
    found = read(["-"])
    assert (found.dataset.name, found.columns) == ("stdin", {"a": [1, 3], "b": [5, 2]})
