"""Charts as inline SVG. They are drawn at a phone's width, and titles and legends are HTML."""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import Concatenate, ParamSpec

import matplotlib.style
import numpy as np
from markupsafe import Markup, escape
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from iblearn.formatting.figures import plain
from iblearn.reporting.page import Chart, Key

# Okabe and Ito's colours, then three of Paul Tol's. Shapes repeat what the colours say.
STYLES = [
    ("#0072b2", "o", "●"),
    ("#d55e00", "s", "■"),
    ("#009e73", "^", "▲"),
    ("#cc79a7", "D", "◆"),
    ("#e69f00", "v", "▼"),
    ("#56b4e9", "P", "✚"),
    ("#222222", "X", "✖\ufe0e"),
    ("#882255", "<", "◀\ufe0e"),
    ("#999933", ">", "▶\ufe0e"),
    ("#888888", "*", "★"),
]
CREATOR = "iblearn report"
LONGEST_TICK = 26
_WIDTH, _HEIGHT = 4.5, 2.9
_MOST_MARKED = 25
_SOFT = "#566070"
_LOOK = {
    "svg.fonttype": "none",
    "svg.hashsalt": "iblearn",
    "text.parse_math": False,  # Or a name with two dollar signs would be a formula.
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#aab2bd",
    "axes.labelcolor": _SOFT,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8ebef",
    "xtick.color": _SOFT,
    "ytick.color": _SOFT,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "lines.markersize": 5,
}

Drawn = ParamSpec("Drawn")


@dataclass(frozen=True)
class Series:
    """Values at places, each with an interval or not. None is a gap."""

    key: Key
    places: Sequence[float]
    values: Sequence[float | None]
    lows: Sequence[float | None] = ()
    highs: Sequence[float | None] = ()


@contextmanager
def _figure(look: dict[str, object]) -> Iterator[Figure]:
    with matplotlib.style.context(["default", _LOOK, look]), warnings.catch_warnings():
        # The browser sets the text, in its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        yield Figure(figsize=(_WIDTH, _HEIGHT))


def as_file(draw: Callable[[Axes], None], form: str) -> bytes:
    """A chart alone, as `svg` or `pdf`. The same figures give the same bytes."""
    out = io.BytesIO()
    with _figure({"pdf.fonttype": 42}) as figure:  # Publishers refuse the default, Type 3.
        draw(figure.subplots())
        TightLayoutEngine(pad=0.6).execute(figure)
        signed = {"Creator": CREATOR, "Date" if form == "svg" else "CreationDate": None}
        figure.savefig(out, format=form, metadata=signed, bbox_inches="tight")
    return out.getvalue()


def chart(
    draw: Callable[Concatenate[Axes, Drawn], None],
) -> Callable[Concatenate[str, Drawn], Chart]:
    """Turn a function that draws on axes into one that takes a title and returns a chart."""

    @wraps(draw)
    def drawn(title: str, /, *args: Drawn.args, **kwargs: Drawn.kwargs) -> Chart:
        out = io.StringIO()
        with _figure({}) as figure:
            draw(figure.subplots(), *args, **kwargs)
            # Once, by hand: a figure that has a layout engine is drawn twice when it is saved.
            TightLayoutEngine(pad=0.6).execute(figure)
            unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            figure.savefig(out, format="svg", dpi=150, metadata=unsigned)
        return Chart(title, _inline(out.getvalue(), title))

    return drawn


@chart
def lines(axes: Axes, series: Sequence[Series], x: str, y: str, from_zero: bool = False) -> None:
    """A line for each series, in a band where it has intervals."""
    for one in series:
        key, values = one.key, _floats(one.values)
        known = ~np.isnan(values)
        places = np.array(one.places)[known]
        every = 1 + len(places) // _MOST_MARKED
        axes.plot(places, values[known], color=key.colour, marker=key.marker, markevery=every)
        if one.lows:
            low, high = _floats(one.lows)[known], _floats(one.highs)[known]
            axes.fill_between(places, low, high, color=key.colour, alpha=0.12, linewidth=0)
    places = np.unique([place for one in series for place in one.places])
    _scale_x(axes, places, may_be_log=bool(np.median(places) < 0.4 * places[-1]))
    axes.set(xlabel=x + ", log scale" * (axes.get_xscale() == "log"), ylabel=y)
    if from_zero:
        axes.set_ylim(0, 1.05 * axes.dataLim.y1 or 1)


@chart
def intervals(axes: Axes, series: Sequence[Series], x: str) -> None:
    """A labelled row for each series' one value."""
    for row, one in enumerate(series):
        axes.plot(_floats([*one.lows, *one.highs]), [row, row], color=one.key.colour)
        axes.plot(_floats(one.values), row, color=one.key.colour, marker=one.key.marker, ms=7)
    _name_rows(axes, [one.key.label for one in series])
    axes.locator_params(axis="x", nbins=5)
    axes.set_xlabel(x)


@chart
def tradeoff(axes: Axes, series: Sequence[Series], frontier: Series | None, y: str) -> None:
    """A point for each series at its storage, and steps along the frontier."""
    if frontier:
        values = _floats(frontier.values)
        axes.step(frontier.places, values, where="post", color=_SOFT, ls=":", lw=1)
    for one in series:
        colour = one.key.colour
        axes.plot([*one.places] * 2, _floats([*one.lows, *one.highs]), color=colour, lw=1)
        axes.plot(one.places, _floats(one.values), color=colour, marker=one.key.marker, ms=7)
    _scale_x(axes, np.array([one.places[0] for one in series]), may_be_log=True)
    axes.set(xlabel="Storage, %" + ", log scale" * (axes.get_xscale() == "log"), ylabel=y)


@chart
def bars(
    axes: Axes, names: Sequence[str], key: Key, values: Sequence[float], x: str, most: float
) -> None:
    """A bar for each name, on an axis that has room for `most`."""
    axes.barh(range(len(names)), values, 0.7, color=key.colour)
    _name_rows(axes, names)
    resize(axes, _WIDTH, 0.7 + 0.19 * len(names))
    axes.set(xlabel=x, xlim=(0, 1.05 * most))


def resize(axes: Axes, width: float, height: float) -> None:
    assert isinstance(axes.figure, Figure)
    axes.figure.set_size_inches(width, height)


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [plain(name, LONGEST_TICK) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(visible=False, axis="y")


def _scale_x(axes: Axes, places: np.ndarray, may_be_log: bool) -> None:
    least, most = places.min(), places.max()
    if may_be_log and 0 < 10 * least <= most:
        axes.set_xscale("log")
        steps = (1, 2, 5) if most <= 100 * least else (1,)
        axes.xaxis.set(major_locator=LogLocator(subs=steps), minor_locator=NullLocator())
    else:
        are_whole = places.dtype.kind == "i"
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=are_whole))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:z,.10g}"))


def _floats(values: Sequence[float | None]) -> np.ndarray:
    return np.array(values, dtype=float)


def _inline(svg: str, title: str) -> Markup:
    # Every chart numbers its groups alike, and a page's IDs must be unique.
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    # Millionths of a point would be a third of the page.
    svg = re.sub(r"<(?:path|use) [^>]*", lambda tag: re.sub(r"(\.\d\d)\d+", r"\1", tag[0]), svg)
    svg = re.sub(r">\n\s*<", "><", svg)
    return Markup(
        svg.replace("<svg", f'<svg role="img" aria-label="{escape(plain(title, 160))}"', 1)
    )
