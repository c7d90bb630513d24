import bz2
import gzip
import io
import zipfile
from datetime import date, datetime, time
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pytest

from ibl_core.errors import InputError
from iblearn.warehouse.reading import limits

HEAD = "size,town,class\n"
ROWS = "1.5,Köln,yes\n2,New York,no\n-3.25,Köln,no\n4,New York,yes\n"
TIDY = HEAD + ROWS
TABLE = {
    "size": [1.5, 2, -3.25, 4],
    "town": ["Köln", "New York", "Köln", "New York"],
    "class": ["yes", "no", "no", "yes"],
}
SPACED = TIDY.replace("New York", '"New York"').replace(",", "   ")
FORMS = {
    "tidy": TIDY,
    "semicolons": TIDY.replace(",", ";"),
    "decimal commas": TIDY.replace(",", ";").replace(".", ","),
    "tabs": TIDY.replace(",", "\t"),
    "pipes": TIDY.replace(",", " | "),
    "aligned": SPACED,
    "each line quoted": "".join(f'"{line}"\n' for line in TIDY.replace(",", ";").splitlines()),
    "numpy header": "# " + SPACED,
    "commented header": "# made by hand\n# " + TIDY,
    "padded quotes": TIDY.replace(",Köln", ', "Köln" '),
    "single quotes": TIDY.replace("Köln", "'Köln'").replace("New York", "'New York'"),
    "title": "Survey of towns, 2024\n\n" + TIDY,
    "padded title": "Survey,,\nExported,2024-01-31,\n,,\n" + TIDY,
    "group names": "Measured,Recorded,\n" + TIDY,
    "comments": "# one, two, three, four\n" + TIDY + "# the end\n",
    "sep line": "sep=;\n" + TIDY.replace(",", ";"),
    "code fence": f"```csv\n{TIDY}```\n",
    "blank rows": TIDY.replace("no\n", "no\n\n,,\n  \n"),
    "header again": TIDY.replace("-3.25", "\nSecond part\n" + HEAD + "-3.25"),
    "trailing delimiters": TIDY.replace("\n", ",\n"),
    "trailing in rows": HEAD + ROWS.replace("\n", ",\n"),
    "trailing in header": HEAD.replace("\n", ",,\n") + ROWS,
    "trailing in some": TIDY.replace("no\n", "no,\n"),
    "crlf": TIDY.replace("\n", "\r\n"),
    "cr": TIDY.replace("\n", "\r"),
    "no last line end": TIDY.rstrip(),
    "bom": TIDY.encode("utf-8-sig"),
    "utf-16": TIDY.replace(",", "\t").encode("utf-16"),
    "utf-16 without bom": TIDY.encode("utf-16-le"),
    "utf-16 big-endian": TIDY.encode("utf-16-be"),
    "cp1252": TIDY.encode("cp1252"),
    "decomposed accents": TIDY.replace("ö", "o\u0308"),
    "gzip": gzip.compress(TIDY.encode()),
    "bzip2": bz2.compress(TIDY.encode()),
    "arff": "% note\n@RELATION r\n@attribute size REAL\n@attribute 'town' {Köln, 'New York'}\n"
    "@attribute class{yes,no}\n@data\n% note, with, commas\n"
    + ROWS.replace("New York", "'New York'"),
}


def workbook(date1904=0, merged=(), **sheets):
    """A minimal xlsx file. A sheet called `hidden` is hidden."""
    main = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    links = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def relationships(*targets):
        items = "".join(
            f'<Relationship Id="r{n}" Type="{links}/{kind}" Target="{target}"/>'
            for n, (kind, target) in enumerate(targets)
        )
        return f"<Relationships>{items}</Relationships>"

    def cell(value):
        if isinstance(value, time):
            return f'<c s="1"><v>{value.hour / 24}</v></c>'
        is_text = isinstance(value, str)
        return (
            f'<c t="inlineStr"><is><t>{value}</t></is></c>' if is_text else f"<c><v>{value}</v></c>"
        )

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        listed = "".join(f'<sheet name="{name}" r:id="r{n}"/>' for n, name in enumerate(sheets))
        listed = listed.replace('name="hidden"', 'name="hidden" state="hidden"')
        merges = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged)
        inside = f'<workbookPr date1904="{date1904}"/><sheets>{listed}</sheets>'
        book = f'<workbook {main} xmlns:r="{links}">{inside}</workbook>'
        formats = '<cellXfs><xf numFmtId="0"/><xf numFmtId="21"/></cellXfs>'
        archive.writestr("xl/styles.xml", f"<styleSheet {main}>{formats}</styleSheet>")
        archive.writestr("xl/workbook.xml", book)
        archive.writestr("_rels/.rels", relationships(("officeDocument", "xl/workbook.xml")))
        parts = [("worksheet", f"worksheets/{name}.xml") for name in sheets]
        archive.writestr("xl/_rels/workbook.xml.rels", relationships(*parts))
        for name, rows in sheets.items():
            data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            data = f"<sheetData>{data}</sheetData><mergeCells>{merges}</mergeCells>"
            sheet = f"<worksheet {main}>{data}</worksheet>"
            archive.writestr(f"xl/worksheets/{name}.xml", sheet)
    return content.getvalue()


def parquet(columns):
    content = io.BytesIO()
    pl.DataFrame(columns, strict=False).write_parquet(content)
    return content.getvalue()


FORMS["parquet"] = parquet(TABLE)
FORMS["xlsx"] = workbook(
    none=[],
    cover=[["See the next sheet"]],
    some=[["Survey"], [], list(TABLE), *zip(*TABLE.values(), strict=True)],
)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(read, form):
    found = read(FORMS[form])
    assert found.columns == TABLE
    assert (found.dataset.target, found.rejected) == ("class", [])


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        (ROWS, ["c0", "c1", "c2"], 4),
        ("|a title\n" + ROWS, ["c0", "c1", "c2"], 4),
        ("red,y\nblue,n\nred,n\nblue,y\n", ["c0", "c1"], 4),
        ("colour,ripe\nred,y\nblue,n\nred,n\n", ["colour", "ripe"], 3),
        ("?,red,7\n1,red,8\n2,blue,9\n", ["c0", "c1", "c2"], 3),
        ("oops,red,y\n1,red,n\n2,blue,y\n5,red,y\n", ["c0", "c1", "c2"], 4),
        ("1,2,3\n4,5,6\n7,8,9\n", ["c0", "c1", "c2"], 3),
        ("land,2019,2020\nPeru,5,7\nChad,3,1\nCuba,2,9\n", ["land", "2019", "2020"], 3),
        (",0,1\n0,.5,.7\n1,.3,.1\n2,.2,.9\n", ["c0", "0", "1"], 3),
        ("1,2,class\n.5,.7,0\n.3,.1,1\n.2,.9,0\n", ["1", "2", "class"], 3),
        ('"a" "b"\n"r1" 5 7\n"r2" 3 1\n"r3" 2 9\n', ["c0", "a", "b"], 3),
        ("a,a,,a_2\n1,2,3,4\n5,6,7,9\n", ["a", "a_3", "c2", "a_2"], 2),
        ("#,name\n1,a\n2,b\n", ["#", "name"], 2),
        ("colour,n\n#f00,1\n#0f0,2\n", ["colour", "n"], 2),
        ("^a$,*,row_id\n1,2,7\n3,4,9\n", ["^a$", "*", "source_row_id"], 2),
        ('"long\nname",b\n1,2\n3,4\n', ["long name", "b"], 2),
        ("town\nNew York\nRome\nRome\n", ["town"], 3),
        ("1,5;2,5\n3,5;4,5\n", ["c0", "c1"], 2),
        ("who\tn\nDoe, Jo\t1\nRoe, Al\t2\n", ["who", "n"], 2),
        ("a b,c d\nx y,z w\nx y,z u\n", ["a b", "c d"], 2),
        ("x,,\nx,1,2\ny,3,5\n", ["c0", "c1", "c2"], 3),
        ("land,1/22/20,1/23/20\nPeru,5,7\nChad,3,1\n", ["land", "1/22/20", "1/23/20"], 2),
        ("3,Toy Story,a|b\n7,Heat,c|d\n", ["c0", "c1", "c2"], 2),
        ("text\n" + "some plain words\n" * 3, ["text"], 3),
        ("x y\n5147 0,5\n-4309 1,5\n", ["x", "y"], 2),
        ("tags,n\na|b|c,1\nd|e|f,2\n", ["tags", "n"], 2),
        ("ham\thello there, you\nham\thello again, all\n", ["c0", "c1"], 2),
        ("1\t2\t3\n4\t\t5\t7\n7\t1\t9\n", ["c0", "c1", "c2"], 3),
        ("a,b\n1,2\n", ["a", "b"], 1),
    ],
)
def test_header_or_none(read, text, names, rows):
    found = read(text)
    assert (list(found.columns), found.dataset.rows, found.rejected) == (names, rows, [])


def test_a_wide_table(read):
    columns = {f"x{n}": [n * 3 % 7, None, n % 5 + 0.5] for n in range(1200)}
    assert (
        read(pl.DataFrame(columns, strict=False).write_csv(null_value="-9"), missing=[-9]).columns
        == columns
    )


@pytest.mark.parametrize("sign", "€£−≥✓")
def test_valid_utf8_is_utf8_however_many_signs_it_has(read, sign):
    assert read("a,b\n" + f"{sign}x1,{sign}120\n" * 50, header=True).columns["a"][0] == f"{sign}x1"


def test_layout_overrides(read):
    assert read(TIDY, header=False).dataset.rows == 5
    assert list(read(ROWS, header=True).columns) == ["1.5", "Köln", "yes"]
    assert read(ROWS, names=list(TABLE)).columns == TABLE
    assert read("a,b,c\n" + ROWS, names=list(TABLE)).columns == TABLE
    assert read("1,2,3\n" + TIDY, skip=1).columns == TABLE
    assert read(TIDY.replace(",", ":"), delimiter=":").columns == TABLE
    assert read("a,b\nЮля,1\n".encode("cp1251"), encoding="cp1251").columns["a"] == ["Юля"]


@pytest.mark.usefixtures("small_blocks")
def test_quoted_text_survives_block_ends(read):
    texts = [f'say "{n}",\n\nthen, more\nand more' for n in range(40)]
    rows = "".join('{},"{}"\r\n'.format(n, t.replace('"', '""')) for n, t in enumerate(texts))
    found = read("n,text\r\n" + rows + "40,a,b\r\n")
    assert found.columns["text"] == texts
    assert found.rejected == [162]


def test_backslashes_escape_quotes_only_where_they_must(read):
    assert read('a,b\n1,"x \\"y\\", z"\n2,"w"\n').columns["b"] == ['x "y", z', "w"]
    assert read('a,b\n1,"C:\\"\n2,"D:\\"\n').columns["b"] == ["C:\\", "D:\\"]
    assert read("a,b\n1,5'10\"\n2,6'1\"\n").columns["b"] == ["5'10\"", "6'1\""]


@pytest.mark.usefixtures("small_blocks")
def test_encoding_is_told_by_a_late_byte(read):
    text = "a,b\n" + "1,x\n" * 500 + "2,café €\n"
    for encoding in ("cp1252", "utf-8"):
        assert read(text.encode(encoding)).columns["b"][-1] == "café €"


def test_keel_declares_kinds_and_target(read):
    found = read(
        "@relation r\n@attribute a integer[0,9]\n@attribute b {1,2}\n@attribute y {0,1}\n"
        "@inputs a, b\n@outputs y\n@data\n1, 1, 0\n<null>, 2, 1\n"
    )
    assert found.columns == {"a": [1, None], "b": ["1", "2"], "y": ["0", "1"]}
    assert found.dataset.target == "y"


def test_sparse_arff_and_declared_values(read):
    found = read(
        "@relation r\n@attribute a numeric\n@attribute b {NA,'it\\'s',Ab,aB}\n@data\n"
        "{0 3}\n{1 'it\\'s'}\n1,Ab % why\n2,aB\n2,?\n"
    )
    assert found.columns == {"a": [3, 0, 1, 2, 2], "b": ["NA", "it's", "Ab", "aB", None]}
    assert found.dataset.target is None


def test_typed_columns_keep_their_values(read):
    columns = {
        "x": [0.1 + 0.2, 1e-300, None],
        "big": [1e300, 2e300, 1.0],
        "code": ["1", "2", "'=3"],
        "day": [date(2024, 1, 2), date(2024, 2, 1), None],
        "at": [datetime(2024, 1, 2, 3, 4, 5, 6), datetime(1900, 1, 1), None],
        "time": [time(1, 2, 3), time(23, 0), None],
    }
    odd = {"flag": [True, False, None], "cents": [Decimal("1.25")] * 3, "list": [[1], [], None]}
    found = read(pa.table(columns | odd))
    assert found.columns == columns | {
        "flag": ["true", "false", None],
        "cents": [1.25] * 3,
        "list": odd["list"],
    }


def test_sheets_are_chosen_and_keep_every_digit(read):
    book = workbook(one=[["a"], [1], [2]], two=[["b"], [0.1234567890123], [1e-12]])
    assert "not read: two" in read(book).dataset.layout[0]
    assert read(book, sheet="two").columns == {"b": [0.1234567890123, 1e-12]}
    typed_in = workbook(one=[["a", "b"], ["1.234", 1.234], ["2,5", 2]])
    assert read(typed_in).columns == {"a": [1234, 2.5], "b": [1.234, 2]}
    with pytest.raises(InputError, match="no sheet 'three'"):
        read(book, sheet="three")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEAD, "no rows"),
        ('[{"a": 1, "b": 2}]', "not a table"),
        ("<!DOCTYPE html>\n<p>Not found</p>", "not a table"),
        (bytes(range(128)) * 9, "binary"),
        (FORMS["gzip"][:-12], "cut short"),
        (FORMS["parquet"][:-12], "damaged"),
        (FORMS["xlsx"][:-30], "damaged"),
        ("@relation r\n@attribute a real\n", "no @data"),
        ("a,b,c\n3,1,5,x\n6,2,5,y\n9,1,25,x\n", "3 names, but the rows have 4 fields"),
        ("a,b\n1.5,2,x\n1.5,3,y\n2.5,1,x\n", "2 names, but the rows have 3 fields"),
        (TIDY.replace(",", "    "), "2 of 4 lines do not fit"),
        ('"a,b"\n' + ROWS, "line 1 has 1 fields"),
        ("a,b,c,d\n" + ROWS, "line 1 has 4 fields"),
        ("x," * limits.COLUMNS + "x\n", "20,001 columns; the limit is 20,000"),
    ],
    ids=lambda value: repr(value[:4]),  # Later bytes of an archive hold the time.
)
def test_what_is_no_table_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_size_limits(read, monkeypatch):
    with pytest.raises(InputError, match="line 3 has a field longer than the limit of 10 MB"):
        read("a,b\n1,x\n2," + "x" * (limits.FIELD_BYTES + 1))
    with pytest.raises(InputError, match="line longer than the limit of 32 MB"):
        read("x" * (limits.LINE_BYTES + 1))
    monkeypatch.setattr(limits, "UNPACKED_BYTES", limits.MB)
    with pytest.raises(InputError, match="decompresses to more than 1 MB"):
        read(gzip.compress(b"0,0\n" * limits.MB))


@pytest.mark.parametrize("date1904", [0, 1])
def test_bare_times_in_either_date_system(read, date1904):
    book = workbook(date1904, one=[["at"], [time(6)], [time(12)]])
    assert read(book).columns == {"at": [time(6), time(12)]}


def test_a_hidden_sheet_is_read_only_if_asked_for(read):
    book = workbook(hidden=[["a"], *[[n] for n in range(40)]], shown=[["b"], [1], [5]])
    assert read(book).columns == {"b": [1, 5]}
    assert read(book, sheet="hidden").dataset.rows == 40


def test_merged_cells_are_filled_down(read):
    rows = [["Survey"], ["site", "x"], ["north", 1], ["", 5], ["", 2], ["south", 3], ["", 9]]
    found = read(workbook(merged=["A1:B1", "A3:A4", "A6:A7"], one=rows))
    assert found.columns["site"] == ["north", "north", None, "south", "south"]


def test_arff_weights_comments_and_undeclared_values(read):
    found = read(
        "@relation r\n@attribute a real % size\n@attribute b {p,'q%'} % {r}\n@data\n"
        "1,p,{2}\n2,'q%'% why, though\n3 p {0.5}\n{0 4}, {3}\n5,P\n6,?\n7,p%\n"
    )
    assert found.columns == {"a": [1, 2, 3, 4, 6, 7], "b": ["p", "q%", "p", "p", None, "p"]}
    assert found.rejected == [9]
    assert "instance weights" in found.notes


@pytest.mark.parametrize(
    ("pattern", "cell", "value"),
    [
        ("yyyy-dd-MM", "2024-01-02", date(2024, 2, 1)),
        ("yyyyMMdd", "20240102", date(2024, 1, 2)),
        ("yyyy", "2024", date(2024, 1, 1)),
        ("yyyy-MM-dd'T'HH:mm:ssZ", "2024-01-02T03:04:05+0100", datetime(2024, 1, 2, 2, 4, 5)),
        ("HH:mm", "13:30", time(13, 30)),
    ],
)
def test_arff_dates_follow_their_pattern(read, pattern, cell, value):
    found = read(f'@relation r\n@attribute d date "{pattern}"\n@data\n{cell}\n?\nsoon\n')
    assert (found.columns, found.rejected) == ({"d": [value, None]}, [6])


def test_arff_declares_the_order_of_dates(read):
    text = '@relation r\n@attribute d date "{}"\n@data\n01/02/2024\n'
    assert read(text.format("dd/MM/yyyy")).columns == {"d": [date(2024, 2, 1)]}
    assert read(text.format("MM/dd/yyyy")).columns == {"d": [date(2024, 1, 2)]}
