import json

import polars as pl
import pytest

from ibl_core.errors import InputError
from iblearn.warehouse.reading.options import ReadOptions
from tests.ingesting import ingest


def test_messy_files_are_read_as_expected(shared_data, workspace, subtests):
    for name, expected in json.loads((shared_data / "messy/expected.json").read_text()).items():
        with subtests.test(name):
            options = ReadOptions(target=expected["target"])
            dataset = ingest(workspace, shared_data / "messy" / name, options=options)
            assert (dataset.rows, dataset.classes) == (expected["rows"], expected["classes"])
            assert [line.line for line in dataset.rejected] == expected["rejected_lines"]
            settled = [a for a in dataset.attributes if a.name not in expected["either_way"]]
            for kind in ("numeric", "nominal", "ignored"):
                assert [a.name for a in settled if a.kind == kind] == expected[kind]
            assert {a.name: a.missing for a in dataset.attributes if a.missing} == expected[
                "missing"
            ]
            rows = pl.read_parquet(dataset.parquet)
            sums = {column: rows[column].sum() for column in expected["sums"]}
            assert sums == pytest.approx(expected["sums"])


@pytest.mark.parametrize(
    ("name", "shape", "rejected", "used"),
    [
        ("case-classes.csv", (40, 4), [], ["height"]),
        ("wrapped-header.csv", (20, 2), [], ["width", "depth"]),
        ("shifted-row.csv", (29, None), [6], ["fruit", "zone", "count", "weight", "price"]),
        ("backslash-late.csv", (600, 2), [], ["n", "note"]),
        ("triples.tsv", (30, 2), [], []),
        ("objectid.csv", (40, 2), [], ["size"]),
        ("label-stop.csv", (30, 2), [], ["x"]),
    ],
)
def test_cases_are_read_right(shared_data, workspace, name, shape, rejected, used):
    dataset = ingest(workspace, shared_data / "cases" / name)
    assert (dataset.rows, dataset.classes) == shape
    assert ([line.line for line in dataset.rejected], dataset.used) == (rejected, used)


@pytest.mark.parametrize(
    ("name", "option"),
    [("mixed-bytes.csv", "encoding"), ("cp1251.csv", "encoding"), ("all-text.csv", "header")],
)
def test_ambiguous_cases_stop(shared_data, workspace, name, option):
    with pytest.raises(InputError, match=f"`{option}"):
        ingest(workspace, shared_data / "cases" / name)


def test_larger_files_ingest_whole(shared_data, workspace):
    for path in (shared_data / "bench").iterdir():
        lines = [line for line in path.read_text().splitlines() if line and line[0] != "|"]
        assert ingest(workspace, path).rows == len(lines), path.name


def test_adults_test_labels_match_its_training_labels(shared_data, workspace):
    train = ingest(workspace, shared_data / "bench/adult.data", options=ReadOptions(target="-1"))
    test = ingest(workspace, shared_data / "bench/adult.test", "test", like=train)
    assert set(test.labelled()["c14"].to_pylist()) == {"<=50K", ">50K"}
