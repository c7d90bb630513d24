import csv
import gzip
import io
import os
from contextlib import suppress

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ibl_core.errors import InputError
from iblearn.warehouse.output import write_csv

pytestmark = pytest.mark.slow

EXAMPLES = int(os.environ.get("IBL_EXAMPLES", 100))
seeded = settings(max_examples=EXAMPLES, derandomize=True, deadline=None, database=None)

words = st.text("xyzé€ ,;|\t\n\"'", max_size=6).map(lambda middle: f"w{middle}w")
numbers = st.floats(-1e9, 1e9).filter(lambda n: len(repr(n).partition(".")[2]) != 3)


@st.composite
def tables(draw):
    rows = draw(st.integers(2, 12))
    kinds = draw(
        st.lists(
            st.sampled_from([words, numbers, st.integers(-9999, 9999)]), min_size=1, max_size=4
        )
    )
    columns = {
        f"col{n}": [
            draw(kind),
            *draw(st.lists(kind | st.none(), min_size=rows - 1, max_size=rows - 1)),
        ]
        for n, kind in enumerate(kinds)
    }
    return columns | {"last": [0.5 + n for n in range(rows)]}


@seeded
@given(
    table=tables(),
    delimiter=st.sampled_from(",;\t| "),
    mark=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "# note\n", "Report\n\n"]),
    missing=st.sampled_from(["?", "NA", "null"]),
    packed=st.booleans(),
)
def test_a_table_reads_back_equal(
    read, table, delimiter, mark, quoting, line_end, encoding, title, missing, packed
):
    def written(cell):
        if isinstance(cell, float):
            return repr(cell).replace(".", mark)
        return missing if cell is None else cell

    if delimiter == " " and any("\t" in str(cell) for cells in table.values() for cell in cells):
        quoting = csv.QUOTE_ALL
    out = io.StringIO()
    rows = [table, *([*map(written, row)] for row in zip(*table.values(), strict=True))]
    csv.writer(out, delimiter=delimiter, quoting=quoting, lineterminator="\n").writerows(rows)
    content = (title + out.getvalue()).replace("\n", line_end).encode(encoding)
    stated = {} if encoding.startswith("utf") else {"encoding": encoding}
    found = read(gzip.compress(content) if packed else content, **stated)
    for column in found.dataset.reading.columns:
        table[column.name] = [column.merged.get(cell, cell) for cell in table[column.name]]
    assert (found.columns, found.rejected) == (table, [])


PIECES = [
    *(bytes([byte]) for byte in b",,,;\t| \n\n\n\r\"'\\#%{}?-.$019aZ\0\xe9\xff"),
    *(
        b"1,2\n",
        b"a,b\n",
        b"class",
        b"NA",
        b"inf",
        b"1/2/2024",
        b"10:30",
        b"1e999",
        b"\xef\xbb\xbf",
    ),
    *(
        b"@attribute a ",
        b"real\n",
        b"{a,b}\n",
        b"@data\n",
        b"@outputs a\n",
        b"\xd9\xa3",
        b"\xc2\xb2",
    ),
]
STARTS = [b""] * 8 + [
    b"a,class\n",
    b"@relation r\n",
    b"\x1f\x8b",
    b"PAR1\x15",
    b"PK\3\4",
    b"\xff\xfe",
    b"ARROW1\0",
    b"\xd0\xcf\x11\xe0",
]


@settings(seeded, max_examples=3 * EXAMPLES)
@given(
    st.sampled_from(STARTS),
    st.binary() | st.lists(st.sampled_from(PIECES), max_size=60).map(b"".join),
)
def test_any_bytes_give_a_table_or_a_clear_error(read, start, rest):
    with suppress(InputError):
        found = read(start + rest)
        assert {len(cells) for cells in found.columns.values()} == {found.dataset.rows}
        assert 0 < found.dataset.rows + len(found.rejected) <= len((start + rest).splitlines())


@seeded
@given(
    st.lists(
        st.text("=+-@'\",a1", max_size=5).map(lambda start: start + "z"), min_size=1, max_size=8
    )
)
def test_written_text_is_no_formula_and_reads_back(read, texts):
    table = pa.table({"=text": texts, "n": [0.5] * len(texts)})
    out = io.BytesIO()
    write_csv(out, table.schema, [table])
    assert not any(row[0][0] in "=+-@" for row in csv.reader(io.StringIO(out.getvalue().decode())))
    assert read(out.getvalue(), verbatim=["=text"]).columns == table.to_pydict()
