from datetime import date, datetime, time

import pytest

from ibl_core.errors import InputError

DAYS = [date(2024, 1, 31), date(2024, 2, 3)]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([" 1 ", "+2", "3.", "1e2", "-.5"], [1, 2, 3, 100, -0.5]),
        (["0,232", "1,500", "7"], [0.232, 1.5, 7]),
        (["1,234.5", "2,000", "7"], [1234.5, 2000, 7]),
        (["1,234", "1,234,567", "12,34,567"], [1234, 1234567, 1234567]),
        (["1.234,5", "2.000", "7"], [1234.5, 2000, 7]),
        (["1\u00a0234,5", "2 000", "1,5e2"], [1234.5, 2000, 150]),
        (["1'234.5", "7"], [1234.5, 7]),
        (["12%", "7.5 %"], [12, 7.5]),
        (["$1,200.50", "-$3", "($4.00)", "$-5"], [1200.5, -3, -4, -5]),
        (["12,50 €", "€3"], [12.5, 3]),
        (["−1", "2-", "(3)", "\uff14"], [-1, -2, -3, 4]),
        (["1.5 kg", "2kg", "3"], [1.5, 2, 3]),
        (["01", "02", "12"], [1, 2, 12]),
        (
            ["1", "?", "", "NA", "n/a", "NaN", "null", "<null>", "#N/A", "None", "-"],
            [1] + [None] * 10,
        ),
        (["2024-01-31", "2024-02-03"], DAYS),
        (["2024/1/31", "2024.02.03"], DAYS),
        (["31/01/2024", "03/02/2024"], DAYS),
        (["1/31/24", "2/3/24"], DAYS),
        (["31.01.2024", "3.2.2024"], DAYS),
        (["31-Jan-24", "February 3, 2024"], DAYS),
        (
            ["2024-01-31T10:00:00+02:00", "1/31/2024 1:30 PM"],
            [datetime(2024, 1, 31, 8), datetime(2024, 1, 31, 13, 30)],
        ),
        (["31jan2024", "03FEB2024"], DAYS),
        (["31/01/55", "03/02/24"], [date(1955, 1, 31), DAYS[1]]),
        (
            [
                "2024/01/31 9:00:00 AM GMT+1",
                "2024-01-31 03:00:00 EST",
                "2024-01-31 08:00:00,000",
                "31/Jan/2024:13:30:00 +0530",
                "Wed Jan 31 08:00:00 2024",
                "2024-02-03",
            ],
            [datetime(2024, 1, 31, 8)] * 5 + [datetime(2024, 2, 3)],
        ),
        (["$1.50", " $-   ", "$(2.00)"], [1.5, 0, -2]),
        (["1.2k", "3k"], [1.2, 3]),
        (["9:30", "12:00:01 am"], [time(9, 30), time(0, 0, 1)]),
    ],
)
def test_numbers_and_dates_as_people_write_them(column, cells, values):
    found = column(cells)
    assert (found.columns["x"], found.kinds["x"], found.notes) == (values, "numeric", "")


@pytest.mark.parametrize(
    "cells",
    [
        ["yes", "no"],
        ["t", "f", "true"],
        ["007", "012", "123"],
        ["2", "4", "more"] * 3,
        ["None", "Some", "-", "unknown"],
        ["NA", "EU", "APAC"],
        ["Na", "Cl", "Nan"],
        ["a", "A", "b", "B"],
        ["AA", "Aa", "aa"],
        ["AAA", "Aaa"],
        ["CO", "Co"],
        ["hid", "hId", "hud", "hUd"],
        ["TTgg", "TTGG", "ttgg"],
        ["205,224,218"] * 30 + ["104,215,40"],
        ["1021", "7E21", "4410"],
        [str(n) for n in range(1000, 1100) for _ in range(3)] + ["7A21", "C512"],
        ["1.2.10", "1.2.11"],
        ["10-19", "20-29"],
        ["1st", "2nd", "3rd"],
        ["INF", "SUP"],
        ["9007199254740993", "9007199254740992"],
    ],
)
def test_labels_stay_as_they_are(column, cells):
    found = column(cells * 2)
    assert (found.columns["x"], found.kinds["x"]) == (cells * 2, "nominal")


@pytest.mark.parametrize("words", [["MALE", "FEMALE"], ["YES", "NO"], ["M", "F"], ["red", "blue"]])
def test_na_among_other_words_is_missing(column, words):
    found = column([*words, "NA", "?"])
    assert found.columns["x"] == [*words, None, None]
    assert found.dataset.reading.columns[0].missing_tokens == ("?", "NA")


def test_spellings_that_are_alike_and_kept_apart_are_pointed_out(column):
    assert "kept apart, though alike: 'CO' and 'Co'" in column(["CO", "Co"] * 2).notes
    assert "'St' and 'St.'" in column(["St", "St."] * 2).notes


def test_a_label_loses_a_stray_full_stop(column):
    found = column(["stay", "stay", "stay.", "NO", "no", "no"], target="x")
    assert found.columns["x"] == ["stay"] * 3 + ["no"] * 3


def test_spellings_merge_into_the_commonest(column):
    found = column(["new  york", "New York", "New York", "NEW YORK", "Köln", "Ko\u0308ln"])
    assert found.columns["x"] == ["New York"] * 4 + ["Köln"] * 2
    assert "'NEW YORK' as 'New York'" in found.notes
    assert column(["y", "y", "Y", "n"]).columns["x"] == ["y", "y", "y", "n"]
    assert column(["1", "1", "1.0", "2"], target="x").columns["x"] == ["1", "1", "1", "2"]


@pytest.mark.usefixtures("small_blocks")
def test_a_stray_word_is_reported_and_kept_aside(column):
    found = column([*range(100, 400, 3), "about 5"])
    assert found.columns["x"] == [*range(100, 400, 3), None]
    assert "'about 5' on line 102" in found.notes
    assert b"about 5" in (found.dataset.folder / "strays.parquet").read_bytes()


def test_a_frequent_word_does_not_make_categories_of_numbers(column):
    found = column([*range(100, 400, 3), *["refused"] * 60])
    assert found.kinds["x"] == "numeric"
    assert "60 stray" in found.notes


@pytest.mark.parametrize(
    ("cells", "message", "options", "values"),
    [
        (
            ["01/02/2024", "03/02/2024"],
            "'01/02/2024' on line 2",
            {"date_order": "dmy"},
            [date(2024, 2, 1), date(2024, 2, 3)],
        ),
        (["24-01-31", "24-02-03"], "first or last", {"date_order": "ymd"}, DAYS),
        (["1,234", "567"], "'1,234' on line 2", {"decimal": ","}, [1.234, 567]),
        (["1.234", "567"], "`decimal=", {"decimal": ","}, [1234, 567]),
        (["1.200", "3.450"], "'1.200' on line 2", {"decimal": "."}, [1.2, 3.45]),
        (["1", "-inf"], "infinite value, '-inf' on line 3", {"missing": ["-inf"]}, [1, None]),
        (["1", "1e999"], "infinite value", {"ignore": ["x"]}, ["1", "1e999"]),
    ],
)
def test_doubt_stops_the_reader_until_it_is_settled(column, cells, message, options, values):
    with pytest.raises(InputError, match=message):
        column(cells, ";")
    assert column(cells, ";", **options).columns["x"] == values


def test_other_columns_settle_a_doubt(read):
    found = read("a;b;c;d\n1.234;0,5;01/02/2024;31/01/2024\n567;1,5;03/02/2024;30/01/2024\n")
    assert (found.columns["a"], found.columns["c"][0]) == ([1234, 567], date(2024, 2, 1))


@pytest.mark.usefixtures("small_blocks")
def test_late_rows_settle_a_doubt(column):
    assert column(["01/02/2024"] * 60 + ["01/13/2024"]).columns["x"][0] == date(2024, 1, 2)
    assert column(["1.234"] * 60 + ["0,5"], ";").columns["x"][0] == 1234
    assert column(["12"] * 60 + ["007"]).columns["x"][0] == "12"


def test_value_overrides(column):
    assert column(["-999", "-999.0", "3"], missing=[-999]).columns["x"] == [None, None, 3]
    assert column(["007", "012"], numeric=["x"]).columns["x"] == [7, 12]
    assert column(["1", "2"], nominal=[0]).columns["x"] == ["1", "2"]
    assert column(["NA", "ab", "Ab"], verbatim=["x"]).columns["x"] == ["NA", "ab", "Ab"]
    merged = column(["0", "1", "2.0"], target="x", labels={"1": "sick", "2": "sick"})
    assert (merged.columns["x"], merged.dataset.classes) == (["0", "sick", "sick"], 2)
    with pytest.raises(InputError, match="should be numeric"):
        column(["a", "b", "c"], numeric=["x"])
    with pytest.raises(InputError, match="None of the labels"):
        column(["a", "b"], target="x", labels={"c": "d"})


@pytest.mark.parametrize(
    ("forms", "units"),
    [(("{} kg", "{} lb"), "kg, lb"), (("${}", "€{}"), "$, €"), (("{}k", "{}k", "{}"), "k, none")],
)
def test_mixed_units_are_never_read_as_one(column, forms, units):
    cells = [forms[n % len(forms)].format(n) for n in range(30)]
    found = column(cells)
    assert found.columns["x"] == cells
    assert found.dataset.attributes[0].reason == f"mixed units: {units}"


def test_numbers_among_words_are_listed_as_categories(column):
    assert column(["2", "4", "more"] * 3).dataset.reading.columns[0].categories == (
        "2",
        "4",
        "more",
    )
