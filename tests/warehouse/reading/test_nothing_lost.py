"""Faults for which other readers lose rows or values without a word."""

import pytest

from ibl_core.errors import InputError


def table(changes, rows=100):
    """Row n, counting from 1, is on line n + 1."""
    lines = (changes.get(n, f"{n * 7},word,{'xy'[n % 2]}") for n in range(1, rows + 1))
    return "a,b,class\n" + "\n".join(lines) + "\n"


@pytest.fixture(params=["one block", "many blocks"])
def _blocks(request):
    if request.param == "many blocks":
        request.getfixturevalue("small_blocks")


def test_a_decimal_first_seen_at_row_one_million(read):
    found = read("a,b\n" + "1234,word\n" * 999_999 + "2.7,word\n")
    assert found.columns["a"][-2:] == [1234, 2.7]


@pytest.mark.usefixtures("_blocks")
class TestComplaints:
    def test_a_third_value_late_in_a_column_of_t_and_f(self, read):
        assert read("a,b\n" + "t,1\nf,2\n" * 200 + "u,3\n").columns["a"][-3:] == ["t", "f", "u"]

    @pytest.mark.parametrize("rows", [40, 100, 1000])
    @pytest.mark.parametrize("more", [",1", ",1,2"])
    def test_rows_that_widen_from_row_31(self, read, rows, more):
        with pytest.raises(InputError, match="line 32"):
            read(table({n: f"{n},word,x{more}" for n in range(31, rows + 1)}, rows))

    @pytest.mark.parametrize("line", ["1,word,x,extra", "1,word"])
    def test_a_last_row_of_another_width(self, read, line):
        found = read(table({100: line}))
        assert (found.dataset.rows, found.rejected) == (99, [101])
        assert found.dataset.rejected[0].text == line

    @pytest.mark.parametrize("row", [1, 10, 100])
    def test_an_unclosed_quote(self, read, row):
        found = read(table({row: '1,"word,x'}))
        assert (found.dataset.rows, found.rejected) == (99, [row + 1])
        assert "quote" in found.dataset.rejected[0].reason

    @pytest.mark.parametrize(
        ("second", "rejected"), [('2,word,5"', [11]), ('2,"word,x', [11, 41]), ('2,"word",x', [11])]
    )
    def test_two_stray_quotes_30_lines_apart(self, read, second, rejected):
        found = read(table({10: '1,"word,x', 40: second}))
        assert (found.dataset.rows, found.rejected) == (100 - len(rejected), rejected)

    def test_two_stray_quotes_that_make_a_cell_stop_the_reader(self, read):
        text = table({10: '1,"word,x', 40: '2,word",x'})
        with pytest.raises(InputError, match=r"lines 11 to 41 .* `multiline=False`"):
            read(text)
        assert read(text, multiline=False).rejected == [11]
        assert read(text, multiline=True).dataset.rows == 70

    @pytest.mark.parametrize(
        "cell", ["1,2,3\n4,5,6\n7,8,9\n1,2,3", "See:\n7,word,x\n8,word,y\nend"]
    )
    def test_a_quoted_cell_that_holds_a_table(self, read, cell):
        found = read(table({10: f'1,"{cell}",x'}))
        assert (found.dataset.rows, found.columns["b"][9], found.rejected) == (100, cell, [])

    def test_an_escape_that_first_occurs_late(self, read):
        found = read(table({590: r'1,"say \"one, two\" now",x'}, 600))
        assert (found.dataset.rows, found.columns["b"][589]) == (600, 'say "one, two" now')

    @pytest.mark.parametrize("skip", [0, 1])
    @pytest.mark.parametrize("row", [3, 500])
    def test_a_shifted_row_under_a_trailing_delimiter(self, read, row, skip):
        text = table({row: "shifted"}, 600).replace("\n", ",\n").replace("shifted,", "1,wo,rd,x")
        found = read(text, skip=skip)
        assert (len(found.columns), found.dataset.rows, found.rejected) == (3, 599, [row + 1])

    def test_a_line_that_does_not_decode(self, read):
        text = table({}).replace("word", "crêpe sucrée").encode() + "1,purée,x\n".encode("cp1252")
        with pytest.raises(InputError, match="`encoding`"):
            read(text)
        found = read(text, encoding="utf-8")
        assert (set(found.columns["b"]), found.rejected) == ({"crêpe sucrée"}, [102])


def test_a_few_lines_of_another_code_page_stop_the_reader(read):
    text = table(dict.fromkeys(range(9, 3000, 300), "1,Москва,x"), 3000).encode("cp1251")
    with pytest.raises(InputError, match="`encoding`"):
        read(text)


def test_units_and_totals_are_not_rows(read):
    found = read("item,mass,cost\n,kg,EUR\na,1,2\nb,3,4\na,5,6\nb,1,1\nTotal,10,13\n")
    assert (found.columns["mass"], found.rejected) == ([1, 3, 5, 1], [2, 7])
    assert read("item,mass\nTotal,1\nb,3\nTotal,4\n").dataset.rows == 3


def test_footnotes_do_not_stop_a_short_file(read):
    assert read(table({}, 9) + "\nSource: us\nNotes\n(9 rows)\n").rejected == [12, 13, 14]


def test_many_rejects_stop_the_reader_unless_allowed(read):
    text = table(dict.fromkeys(range(5, 100, 10), "1,2"))
    with pytest.raises(InputError, match=r"10 of 100 lines .* line 6 \(2 fields, not 3\)"):
        read(text)
    assert read(text, max_rejected=0.1).dataset.rows == 90
    with pytest.raises(InputError, match="1 of 100"):
        read(table({5: "1,2"}), max_rejected=0)
