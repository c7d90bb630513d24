import json

import polars as pl
import pytest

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


def test_larger_files_ingest_whole(shared_data, workspace):
    for path in (shared_data / "bench").iterdir():
        lines = [line for line in path.read_text().splitlines() if line and line[0] != "|"]
        assert ingest(workspace, path).rows == len(lines), path.name


def test_adults_test_labels_match_its_training_labels(shared_data, workspace):
    train = ingest(workspace, shared_data / "bench/adult.data", options=ReadOptions(target="-1"))
    test = ingest(workspace, shared_data / "bench/adult.test", "test", like=train)
    assert set(test.labelled()["c14"].to_pylist()) == {"<=50K", ">50K"}
