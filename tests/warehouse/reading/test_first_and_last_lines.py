"""What stands above and below the rows: doubtful headers, declarations, totals and notes."""

import pytest

from ibl_core.errors import InputError


def lines(template, count=8):
    """`x` and `y` are fractions, `k` is a or b, and `j` is a, b or c."""
    cells = (
        {"x": f"{n * 3 % 7}.5", "y": f"{n * 5 % 7}.25", "k": "ab"[n % 2], "j": "cab"[n % 3]}
        for n in range(count)
    )
    return "".join(template.format(**row) + "\n" for row in cells)


@pytest.mark.parametrize(
    ("top", "row", "names"),
    [
        ("0,1,2\n", "{x},{y},1", ["0", "1", "2"]),
        ("0,1,2,0\n", "{x},{y},{x},1", ["0", "1", "2", "0_2"]),
        ('"x,""y"",z"\n', "{x},{y},{k}", ["x", "y", "z"]),
        ('"x,y,z",,\n', "{x},{y},{k}", ["x", "y", "z"]),
        ("x;y;z\n", "{x},{y},{k}", ["x", "y", "z"]),
        ("Station:,Oslo,\nRate,100,\nx,y,z\n", "{x},{y},{k}", ["x", "y", "z"]),
        ("true,pred\n", "{k},{j}", ["true", "pred"]),
        (",a,a\n,mean,std\nkey,,\n", "{j},{x},{y}", ["c0", "mean", "std"]),
        ("n,Pets?,,Town\n,Cat,Dog,Response\n", "{x},Cat,Dog,{j}", ["n", "Pets?", "c2", "Town"]),
        (" p | q\n---+---\n", " {x} | {k}", ["p", "q"]),
    ],
)
def test_the_top_is_told_from_the_rows(read, top, row, names):
    found = read(top + lines(row))
    assert (list(found.columns), found.dataset.rows) == (names, 8)


@pytest.mark.parametrize(
    ("top", "row"),
    [("0,0\n", "{x},{y}"), ("P99,R7\n", "P1,R2"), ("9,1\n", "{x},{y}")],
)
def test_an_unusual_first_row_is_still_a_row(read, top, row):
    assert read(top + lines(row)).dataset.rows == 9


@pytest.mark.parametrize(
    ("top", "row"),
    [
        ("a,b,c", "{j},{k},{j}"),
        ("450,550", "{x},{y}"),
        ("17,4,93", "{x},{y},{x}"),
        ("violet,huge,a", "{k},{j},{k}"),
        ("x,a", "{x},{k}"),
        ("1,2,4,5,7,8,9,11", "3,1,4,1,5,9,2,6"),
    ],
)
def test_a_first_line_that_could_be_either_stops_the_reader(read, top, row):
    text = f"{top}\n{lines(row)}"
    with pytest.raises(InputError, match=r"line 1 .* `header=True` or `header=False`"):
        read(text)
    assert list(read(text, header=True).columns) == top.split(",")
    assert read(text, header=False).dataset.rows == 9


@pytest.mark.parametrize(
    "text", ["town\nNew York\nRome\nOslo\n", "KA,Ash\nKB,Elm\nKC,Fir\nKD,Oak\n"]
)
def test_text_that_never_repeats_is_no_evidence_of_a_header(read, text):
    with pytest.raises(InputError, match="`header=True` or `header=False`"):
        read(text)
    assert read(text, header=False).dataset.rows == 4


@pytest.mark.parametrize(
    "top", ["Station,Oslo\nOperator,Kim", "Station,Oslo\nRate,100", "By,Ann\n"]
)
def test_settings_above_two_columns(read, top):
    text = f"{top}\ntime,temp\n" + lines("{x},{y}")
    with pytest.raises(InputError, match="`skip=2`"):
        read(text)
    assert list(read(text, skip=2).columns) == list(read(text, target="temp").columns)
    assert list(read(text, skip=2).columns) == ["time", "temp"]


def test_a_stray_in_the_first_row_is_no_row_of_units(read):
    found = read("size,kind\noops,a\n" + lines("{x},{k}"))
    assert (found.dataset.rows, found.columns["size"][:2]) == (9, [None, 0.5])


def test_one_column_of_decimal_commas(read):
    assert read("height\n1,5\n2\n3,25\n", decimal=",").columns == {"height": [1.5, 2, 3.25]}
    text = "height\n1,5\n3,25\n"
    with pytest.raises(InputError, match="one number or two"):
        read(text)
    assert read(text, decimal=",").columns == {"height": [1.5, 3.25]}
    assert read(text, delimiter=",").columns == {"c0": [1, 3], "c1": [5, 25]}


@pytest.mark.parametrize(
    "top",
    [
        "size\tgrade\twho\tiris\nc\td\ts\td\n\t\tmeta\tclass\n",
        "size\tgrade\twho\tiris\ncontinuous\t1 2\tdiscrete\ta b\n\t\tignore\tclass\n",
        "C#size\tD#grade\tmS#who\tcD#iris\n",
    ],
)
def test_orange_declares_kinds_and_target(read, top):
    found = read(top + "1.5\t1\tAnn\ta\n?\t2\tAnn\tb\n")
    assert found.dataset.labelled().to_pydict() == {
        "row_id": [0, 1],
        "size": [1.5, None],
        "grade": ["1", "2"],
        "iris": ["a", "b"],
    }


@pytest.mark.parametrize(
    "foot",
    [
        ",,\nSource: us,,\nProvisional,,\n",
        "Total,26,24\nAverage,3.25,3\n",
        "Total,26,24\n,,\nAll figures rounded,,\n",
        ",26,24\n",
        "\nSource: us, 2020\nNote: a, b\nthen, more\n",
    ],
)
def test_a_footer_is_set_aside(read, foot):
    found = read("kind,a,b\n" + lines("{k},{y},3").replace(",0.25,", ",1.75,") + foot)
    assert found.columns["kind"] == ["a", "b"] * 4
    assert len(found.rejected) == sum(bool(line.strip(",")) for line in foot.splitlines())


@pytest.mark.parametrize(
    ("row", "last"),
    [("{x},{y},{k}", "1,2,average"), ("{k},{x},{y}", ",1,2"), ("{k} z,,", "Re: hello,,")],
)
def test_an_unusual_last_row_is_still_a_row(read, row, last):
    assert read(f"p,q,class\n{lines(row)}{last}\n").dataset.rows == 9


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("-- dump\nCREATE TABLE t (a int);\nINSERT INTO t VALUES (1);\n", "SQL"),
        (lines("1 1:{x} 2:{y} 7:{x}"), "LIBSVM"),
    ],
)
def test_other_formats_are_named(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
