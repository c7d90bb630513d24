from datetime import date, datetime

import pyarrow as pa
import pytest

from ibl_core.errors import InputError
from warehouse.reading.decisions import Reading
from warehouse.reading.stream import read_like

TRAINING = (
    "id;size;zip;day;region;class\n1;1,5;007;31/01/2024;EU;Yes\n2;2;123;01/02/2024;NA;No\n"
    "3;4;123;01/02/2024;EU;No\n"
)


@pytest.fixture(scope="module")
def training(read):
    return read(TRAINING)


@pytest.fixture
def stream(training, tmp_path):
    def call(text):
        (tmp_path / "new.csv").write_text(text)
        reading = Reading.from_json(training.dataset.reading.to_json())
        with read_like(tmp_path / "new.csv", reading) as opened:
            return opened, list(opened)

    return call


def test_a_test_file_is_read_like_its_training_file(read, training):
    found = read(
        'CLASS,region,day,zip,size,more\nyes.,NA,03/04/2024,123,"1,234",x\n', like=training
    )
    assert found.dataset.labelled().to_pylist() == [
        {
            "row_id": 0,
            "size": 1.234,
            "zip": "123",
            "day": date(2024, 4, 3),
            "region": "NA",
            "class": "Yes",
        }
    ]


def test_a_test_file_without_a_header_goes_by_position(read, training):
    assert read("|title\n9;7;123;03/04/2024;eu;No\n", like=training).columns["region"] == ["EU"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TRAINING.replace("Yes", "1").replace("No", "0"), "labels that the training data lacks"),
        (TRAINING.replace("size", "mass"), "lacks columns of the training data: size"),
        (TRAINING.replace(";2;", ";big;").replace(";4;", ";big;"), "should be numeric"),
        ("1;2\n3;4\n", "no header and 2 columns"),
    ],
)
def test_a_test_file_that_does_not_match_is_refused(read, training, text, message):
    with pytest.raises(InputError, match=message):
        read(text, like=training)


@pytest.mark.usefixtures("small_blocks")
def test_streaming_keeps_one_schema_and_every_line(stream):
    opened, chunks = stream("note,day,size\n" + "007,03/04/2024,1\n" * 50 + "bad\nx,,2.5\n")
    typed = pa.concat_tables(chunk.typed for chunk in chunks).to_pydict()
    assert len(chunks) > 2
    assert typed == {
        "row_id": list(range(51)),
        "size": [1] * 50 + [2.5],
        "day": [datetime(2024, 4, 3)] * 50 + [None],
    }
    assert chunks[0].cells.to_pylist()[0] == {
        "row_id": 0,
        "note": "007",
        "day": "03/04/2024",
        "size": "1",
    }
    assert [line.line for chunk in chunks for line in chunk.rejected] == [52]
    assert (opened.absent, opened.has_target) == (["zip", "region"], False)


def test_a_files_own_evidence_outranks_a_saved_decimal_mark(read):
    training = read("a;class\n1,234;x\n5;y\n", decimal=",")
    assert read("a;class\n1.234;x\n", like=training).columns["a"] == [1234]
    assert read("a,class\n1.234,x\n0.5,y\n", like=training).columns["a"] == [1.234, 0.5]


def test_streaming_without_header_or_target(stream):
    _, [chunk] = stream("9;7;123;03/04/2024;NA\n")
    assert chunk.typed.select(["zip", "region"]).to_pylist() == [{"zip": "123", "region": "NA"}]


def test_streaming_counts_unknown_labels(stream):
    opened, _ = stream(TRAINING.replace("No", "Nope"))
    assert opened.unknown_labels == {"Nope": 2}
    assert "'Nope'" in opened.notes[0]


@pytest.mark.parametrize(("text", "message"), [('{"format": 99}', "Upgrade"), ("{", "damaged")])
def test_newer_or_damaged_decisions_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        Reading.from_json(text)
