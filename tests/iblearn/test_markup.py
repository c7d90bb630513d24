"""Tables as Markdown and LaTeX."""

import html
import re

import pytest
from markdown_it import MarkdownIt

from iblearn.formatting.blocks import Table
from iblearn.formatting.markup import latex, markdown


@pytest.mark.parametrize(
    "text",
    ["a|b", r"a\|b", "*a* _b_ c_d", "<b>&amp;", "[a](b) ![c](d)", "`a` ~~b~~", "a\\", "__a__"],
)
def test_markdown_renders_as_the_text(text):
    source = "\n".join(markdown(Table([text, "n"], [[text, 1]], {"n"})))
    page = MarkdownIt().enable(["table", "strikethrough"]).render(source)
    assert re.findall(r"<t[hd]>(.*)</t[hd]>", page) == [html.escape(text, quote=False)] * 2


def test_latex_has_no_command_of_the_users():
    table = Table(["a_b", "n"], [[r"[1] \input{x} 5% & $#", -0.5], ["*a--b\n", None]], {"n"})
    assert list(latex(table)) == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"a\_b & n \\",
        r"\midrule",
        r"{[}1] \textbackslash{}input\{x\} 5\% \& \$\# & $-$0.5 \\",
        r"{*}a-{}-b\textbackslash{}n &  \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_the_command_prints_every_row_rounded(ibl):
    printed = ibl("sql", "select 1 / 3 as third from range(1001)", "--format", "markdown").stdout
    assert printed.splitlines() == ["| third |", "| --: |", *["| 0.333333 |"] * 1001]
