from datetime import date, datetime

import pyarrow as pa
import pytest

from ibl_core.errors import InputError
from iblearn.warehouse.reading.decisions import Reading
from iblearn.warehouse.reading.options import ReadOptions
from iblearn.warehouse.reading.stream import read_like
from iblearn.warehouse.workspace import Workspace
from tests.ingesting import ingest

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
    assert read("|title\n9;7;123;03/04/2024;EU;No\n", like=training).columns["region"] == ["EU"]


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


def test_streaming_applies_what_was_saved_whatever_the_other_rows_hold(stream):
    _, [chunk] = stream("size;day;region;zip\n1.234;01/02/2024;NA;NA\n2;;xx;AB\n3;;XX;CD\n")
    found = chunk.typed.to_pydict()
    assert (found["size"][0], found["day"][0]) == (1234, datetime(2024, 2, 1))
    assert (found["region"], found["zip"]) == (["NA", "xx", "XX"], [None, "AB", "CD"])


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("name", "either", "contrary", "message"),
    [("size", "1.234", "0.5", "`decimal='.'`"), ("day", "01/02/2024", "01/31/2024", "`date_order")],
)
def test_streaming_stops_where_late_rows_contradict_early_ones(
    stream, name, either, contrary, message
):
    with pytest.raises(InputError, match=message):
        stream(f"{name},n\n" + f"{either},1\n" * 99 + f"{contrary},1\n{either},1\n")


@pytest.mark.parametrize("line", ["%,3", "#5", "// ,", "a title", "unheard of,,,,"])
@pytest.mark.parametrize("place", [0, 4])
def test_streaming_passes_over_no_line_that_may_be_data(stream, line, place):
    lines = ["9,7,123,03/04/2024,EU"] * 8
    lines.insert(place, line)
    _, [chunk] = stream("# a comment\n" + "\n".join(lines) + "\n")
    assert sorted([*chunk.lines, *(r.line for r in chunk.rejected)]) == list(range(2, 11))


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


@pytest.fixture
def daily(tmp_path):
    """Ingest one day's file after another under one name, and give its labelled rows."""

    def call(text, **options):
        (tmp_path / "day.csv").write_text(text)
        workspace = Workspace.at(tmp_path / "ws")
        dataset = ingest(workspace, tmp_path / "day.csv", None, ReadOptions(**options), None, True)
        return dataset.labelled().drop_columns("row_id").to_pydict()

    return call


def test_tomorrow_keeps_roles_kinds_and_spellings(daily):
    rows = (f"{n},w{n},{n}.5,{('Yes', 'No')[n % 2]}\n" for n in range(20))
    daily("n,who,a,class\n" + "".join(rows))
    found = daily("n,who,a,class\n20,p,1,yes\n21,q,err,no\n22,r,err,no\n23,s,2,no\n")
    assert found == {"a": [1, None, None, 2], "class": ["Yes", "No", "No", "No"]}


def test_tomorrow_keeps_a_continuous_target(daily):
    daily("a,y\n" + "".join(f"{n}.5,{n * n}\n" for n in range(30)), target="y")
    assert daily("a,y\n1.5,4\n2.5,9\n")["y"] == [4, 9]


def test_overrides_follow_columns_that_move_or_gain_a_neighbour(daily):
    daily("a,y\n-9,p\n2,q\n3,q\n", target=-1, missing=[-9])
    found = daily("y,a,b\np,-9,5\nq,4,7\np,6,8\n")
    assert found == {"a": [None, 4, 6], "b": [5, 7, 8], "y": ["p", "q", "p"]}


def test_tomorrow_has_no_header_if_today_had_none(daily):
    rows = "blue,n\nred,n\nblue,y\nred,y\n"
    daily(rows, target=1)
    assert daily("green,m\n" + rows)["c0"][0] == "green"


def test_a_new_missing_token_frees_a_column_of_numbers(daily):
    text = "a,class\n" + "1,x\n2,y\nrefused,x\n" * 3
    assert daily(text)["a"][:3] == ["1", "2", "refused"]
    assert daily(text, missing=["refused"])["a"][:3] == [1, 2, None]


def test_a_saved_decimal_mark_does_not_overrule_the_file(daily):
    daily("a;class\n1,234;x\n5;y\n", decimal=",")
    with pytest.raises(InputError, match=r"Give `decimal='\.'`"):
        daily("a,class\n1.234,x\n0.5,y\n")


@pytest.mark.parametrize(("before", "after"), [(" kg", " lb"), ("", "%")])
def test_a_change_of_unit_stops_the_reader(read, before, after):
    text = "a,class\n1{0},x\n5{0},y\n"
    with pytest.raises(InputError, match=f"is in {after.strip()}"):
        read(text.format(after), like=read(text.format(before)))


def test_codes_match_after_a_spreadsheet_drops_their_zeros(read, training):
    assert read(TRAINING.replace("007", "7"), like=training).columns["zip"][0] == "007"


def test_a_test_file_with_numbers_for_names_or_a_header_of_its_own(read):
    training = read("0,1,2\n1.5,2.5,0\n3.5,1.5,1\n", header=True, target="2")
    like = read("1.5,2.5,0\n3.5,1.5,1\n", target=2)
    assert read("0,1,2\n4.5,5.5,1\n", like=training).columns["0"] == [4.5]
    assert read("p,q,r\n4.5,5.5,1\n", like=like).columns["c0"] == [4.5]


def test_categories_that_match_none_are_pointed_out(read):
    training = read("sex,class\nmale,x\nfemale,y\n")
    assert (
        "no stored row has any of its values (F, M)"
        in read("sex,class\n" + "M,x\nF,y\n" * 5, like=training).notes
    )
