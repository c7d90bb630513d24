import csv
import datetime as dt
import io
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import iblearn
from ibl_core import IB1
from iblearn.warehouse.reading import files

pytestmark = pytest.mark.slow

TRAINING = """when;price;colour;class
13/01/2024;1,5;red;=cheap
14/01/2024;2,5;red;=cheap
13/06/2024;8,5;blue;dear
14/06/2024;11,5;blue;dear
"""


@pytest.fixture
def predict(ibl, tmp_path):
    (tmp_path / "shop.csv").write_text(TRAINING)
    ibl("condense", "shop.csv", "--learner", "ib1", "--name", "shop")

    def call(text, *options, succeeds=True):
        (tmp_path / "new.csv").write_text(text)
        return ibl("predict", "shop", "new.csv", *options, succeeds=succeeds)

    return call


def rows(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_columns_match_by_name_and_come_out_as_they_went_in(predict):
    result = predict(
        "row_id;Colour;extra;price;when\n007;green;@x;-1,5;02/01/2024\n8;;;9;01/06/2024\n"
    )
    lines = [line.rsplit(",", 2) for line in result.stdout.splitlines()]
    assert [line[0] for line in lines] == [
        "row_id,Colour,extra,price,when,prediction",
        "007,green,'@x,\"-1,5\",02/01/2024,'=cheap",
        "8,,,9,01/06/2024,dear",
    ]
    assert lines[0][1:] == ["probability_=cheap", "probability_dear"]
    assert [float(cheap) > float(dear) for _, cheap, dear in lines[1:]] == [True, False]
    assert "no stored row has: colour (1)" in result.stderr
    assert "Accuracy" not in result.stderr


def test_a_concept_file_reads_data_the_same_way_in_any_workspace(ibl, predict, tmp_path):
    # Month first, or with a thousands comma, this row would be dear.
    expected = predict("when;price;colour\n06/01/2024;2,500;\n", "--explain")
    assert rows(expected)[0]["prediction"] == "'=cheap"
    ibl("concept", "shop", "--out", "shop.parquet")
    elsewhere = ibl("predict", "shop.parquet", "new.csv", "--explain", "--workspace", "none")
    assert elsewhere.stdout == expected.stdout
    assert not (tmp_path / "none").exists()
    assert dt.date(2024, 1, 13) in pq.read_table(tmp_path / "shop.parquet")["when"].to_pylist()


def test_the_score_counts_labelled_rows_and_the_output_reads_back(ibl, predict, tmp_path):
    text = "when,price,colour,class\n,1,red,=cheap\n,1,red,dear.\n"
    text += ",9,blue,dear\n,9,blue,\n,9,blue,odd\n"
    result = predict(text, "--out", "out.csv")
    assert "Accuracy 50.0% (2 of 4 labelled rows); balanced accuracy 50.0%" in result.stdout
    assert "'odd'" in result.stderr
    again = ibl("predict", "shop", "out.csv", "--out", "out.parquet")
    assert again.stdout == result.stdout
    table = pq.read_table(tmp_path / "out.parquet")
    expected = ["=cheap", "=cheap", "dear", "dear", "dear"]
    assert table["prediction"].to_pylist() == table["source_prediction"].to_pylist() == expected


def test_absent_columns_are_named(predict):
    assert "uses: when, price." in predict("colour,n\nblue,1\n", succeeds=False).stderr
    allowed = predict("colour,n\nblue,1\n", "--allow-absent")
    assert rows(allowed)[0]["prediction"] == "dear"
    assert "when, price" in allowed.stderr


def test_explain_gives_the_nearest_rows_and_their_distances(predict):
    (row,) = rows(predict("when,price,colour\n2024-06-14,10.5,blue\n", "--explain"))
    assert [row[f"nearest_{rank}_row_id"] for rank in (1, 2, 3)] == ["3", "2", "1"]
    assert row["nearest_1_class"] == "dear"
    assert float(row["nearest_1_distance"]) == pytest.approx(0.1)


def test_batches_make_no_difference(predict, monkeypatch):
    text = "when,price,colour,class\n" + "".join(f",{n / 500},,dear\n" for n in range(6000))
    whole = predict(text, "--explain")
    monkeypatch.setattr(files, "BLOCK_BYTES", 4096)
    parted = predict(text, "--explain")
    assert (parted.stdout, parted.stderr) == (whole.stdout, whole.stderr)
    assert len(rows(whole)) == 6000


def test_parquet_keeps_its_types(ibl, predict, tmp_path):
    table = pa.table(
        {"id": [2**60], "when": [dt.date(2024, 6, 1)], "price": [9], "colour": [" blue"]}
    )
    pq.write_table(table, tmp_path / "in.parquet")
    ibl("predict", "shop", "in.parquet", "--out", "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").select(range(5)) == table.append_column(
        "prediction", [["dear"]]
    )


def test_a_failure_leaves_the_output_as_it_was(predict, tmp_path):
    (tmp_path / "out.csv").write_text("precious")
    assert "no rows" in predict("when,price,colour\n", "--out", "out.csv", succeeds=False).stderr
    assert "it is the input" in predict(TRAINING, "--out", "new.csv", succeeds=False).stderr
    assert (tmp_path / "out.csv").read_text() == "precious"


def test_an_unknown_or_cut_concept_gets_a_clear_error(ibl, predict, tmp_path):
    assert "has: shop@1" in ibl("predict", "shoop", "shop.csv", succeeds=False).stderr
    ibl("concept", "shop", "--out", "cut.parquet")
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "cut.parquet").read_bytes()[:-9])
    assert "cut short" in ibl("predict", "cut.parquet", "shop.csv", succeeds=False).stderr


def test_rows_exported_from_a_file_without_a_header_can_be_predicted(ibl, tmp_path):
    (tmp_path / "bare.csv").write_text(
        "".join(f"{n}.5,{n % 7}.5,{'ab'[n > 9]}\n" for n in range(20))
    )
    ibl("condense", "bare.csv", "--target", -1, "--learner", "ib1", "--out", "kept.csv")
    assert "(20 of 20 " in ibl("predict", "bare-condensed", "kept.csv").stderr


def test_a_concept_from_python_predicts_files(ibl, tmp_path):
    X = pa.table({"zip": [10, 20, 10], "member": [True, True, False], "x": [0.0, 0.0, 1.0]})
    iblearn.save(IB1(nominal=["zip"]).fit(X, [10, 9, 2]), tmp_path / "named.parquet", target="y")
    (tmp_path / "new.csv").write_text("x,member,zip,y\n0,true,20,9\n0,TRUE,10.0,10\n1,False,10,2\n")
    assert "(3 of 3 " in ibl("predict", "named.parquet", "new.csv", "--out", "o.parquet").stdout
    assert pq.read_table(tmp_path / "o.parquet")["prediction"].to_pylist() == [9, 10, 2]

    iblearn.save(IB1().fit(np.eye(2), ["a", "b"]), tmp_path / "array.parquet")
    (tmp_path / "bare.csv").write_text("0,1\n1,0\n0.2,0.9\n")
    assert [r["prediction"] for r in rows(ibl("predict", "array.parquet", "bare.csv"))] == [*"bab"]


def test_the_manual_s_python_and_sql_run(ibl, predict, query):
    page = (Path(__file__).parents[3] / "docs" / "concepts.md").read_text("utf-8")
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], {})
    assert query(re.findall(r"```sql\n(.*?)```", page, re.DOTALL)[0])


@pytest.mark.parametrize("block_bytes", [files.BLOCK_BYTES, 16])
@pytest.mark.parametrize("ragged", [0, 1, 17, 29])
@pytest.mark.parametrize("line", ["{},,9,blue,extra", "{},9", '{},"9,blue'])
def test_every_line_gets_a_row_in_its_place(predict, monkeypatch, block_bytes, ragged, line):
    lines = [f"r{n},,{(1, 9)[n % 2]},{('red', 'blue')[n % 2]}" for n in range(30)]
    lines[ragged] = line.format(f"r{ragged}")
    text = "\n".join(["id,when,price,colour", *lines[:9], "", *lines[9:], ""])
    monkeypatch.setattr(files, "BLOCK_BYTES", block_bytes)
    result = predict(text, "--explain")
    assert "1 blank" in result.stderr
    assert "Wrote 30 rows" in predict(text, "--out", "out.parquet").stderr
    for found in (rows(result), pq.read_table("out.parquet").to_pylist()):
        assert [row["id"] for row in found] == [f"r{n}" for n in range(30)]
        assert [n for n, row in enumerate(found) if not row["prediction"]] == [ragged]
        assert [n for n, row in enumerate(found) if row["no_prediction_reason"]] == [ragged]
        assert all(row["prediction"] == "dear" for row in found[3:17:2])


def test_a_last_row_is_totals_only_if_it_opens_with_no_category(ibl, tmp_path):
    (tmp_path / "rated.csv").write_text(
        "rating,score,class\n" + "poor,1.5,no\naverage,4.5,yes\ngood,8.5,yes\n" * 3
    )
    ibl("condense", "rated.csv", "--learner", "ib1", "--name", "rated")
    for last, prediction in (("average", "yes"), ("Total", "")):
        (tmp_path / "new.csv").write_text(f"rating,score\npoor,1\ngood,2\npoor,1.5\n{last},4.5\n")
        *_, row = rows(ibl("predict", "rated", "new.csv"))
        assert (row["rating"], row["prediction"]) == (last, prediction)
    assert row["no_prediction_reason"] == "line 5: a row of totals"


@pytest.mark.parametrize("first", ["poor", "poor,,", "fair,1"])
def test_a_short_first_row_without_a_header_is_no_title(ibl, tmp_path, first):
    (tmp_path / "bare.csv").write_text("poor,1.5,2,no\ngood,8.5,7,yes\n" * 5)
    ibl("condense", "bare.csv", "--target", -1, "--learner", "ib1", "--name", "bare")
    (tmp_path / "new.csv").write_text(f"{first}\n" + "good,7.5,3\n" * 9)
    assert len(rows(ibl("predict", "bare", "new.csv"))) == 10
