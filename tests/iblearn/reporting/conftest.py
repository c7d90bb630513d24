import csv
import re
from html import unescape

import numpy as np
import pytest


class Page:
    """A report's HTML, or a part of it."""

    def __init__(self, html):
        self.html = html

    @property
    def text(self):
        return " ".join(unescape(re.sub(r"<[^>]*>", " ", self.html)).split())

    def each(self, tag):
        found = re.findall(rf"<{tag}(?: [^>]*)?>(.*?)</{tag}>", self.html, re.DOTALL)
        return list(map(Page, found))

    def texts(self, tag):
        return [inner.text for inner in self.each(tag)]

    def part(self, heading):
        [found] = [part for part in self.each("article") if part.texts("h3") == [heading]]
        return found

    @property
    def rows(self):
        """The first table's rows, by its columns' names."""
        head, *body = self.each("table")[0].each("tr")
        return [dict(zip(head.texts("th"), row.texts("td"), strict=True)) for row in body]


@pytest.fixture
def report(ibl, tmp_path):
    def write(*options):
        ibl("report", *options)
        return Page((tmp_path / "report.html").read_text("utf-8"))

    return write


@pytest.fixture
def plane(tmp_path):
    """Write a file of points in the unit square, each labelled by a function of them."""

    def write(name, label, header=("east", "north", "kind"), rows=120, seed=0):
        points = np.random.default_rng(seed).random((rows, 2)).round(4).tolist()
        with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *([x, y, label(x, y)] for x, y in points)])
        return name

    return write


@pytest.fixture
def drawn(monkeypatch):
    """The axes of every chart that is drawn, under its title, in order."""
    from matplotlib.figure import Figure

    from iblearn.reporting import charts

    found, titles, save, inline = [], {}, Figure.savefig, charts._inline

    def saving(figure, *arguments, **options):
        found.append(figure.axes[0])
        save(figure, *arguments, **options)

    def naming(svg, title):
        titles.setdefault(title, []).append(found[-1])
        return inline(svg, title)

    monkeypatch.setattr(Figure, "savefig", saving)
    monkeypatch.setattr(charts, "_inline", naming)
    return titles
