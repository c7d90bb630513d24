"""Learners across data sets: mean ranks, their tests, and the critical-difference diagram."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from textwrap import wrap

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from iblearn.formatting.figures import (
    Conditions,
    Variant,
    counted,
    labels,
    plain,
    some_of,
    whole,
)
from iblearn.reporting import charts
from iblearn.reporting.page import Part, Table
from iblearn.reporting.scores import p_value
from iblearn.reporting.selection import Results, Row
from iblearn.warehouse.reading.names import listing
from iblearn.warehouse.results.analyses import MEASURES
from iblearn.warehouse.results.ranking import LEVEL, MOST_PAIRED, RANKING

MOST_RANKINGS = 3
MOST_PAIRS = 45
_LABEL_WIDTH, _LONGEST_LABEL = 20, 56
_ALIKE = " and ".join(f"{key} is not distinct from ${key}" for key in RANKING)


@dataclass
class Ranking:
    """A row of `friedman`, with its rows of `ranks`, best first, and of `pairs`."""

    test: Row
    ranks: list[Row]
    pairs: list[Row]

    @cached_property
    def labels(self) -> dict[Variant, str]:
        return labels(map(Variant.of, self.ranks))

    @property
    def measures(self) -> str:
        return " or ".join(MEASURES[name].title for name in self.test["measure"].split(", "))

    @property
    def about(self) -> str:
        test = self.test
        found = "All ranks are tied."
        if test["p_value"] is not None:
            p = p_value(test["p_value"])
            found = f"Friedman’s χ² = {test['statistic']:.2f}, p {'= ' * ('<' not in p)}{p}."
        return f"By {self.measures}, on {counted(test['datasets'], 'data set')}. {found}"

    def groups(self) -> list[tuple[int, int]]:
        """The first and last place of each longest stretch of ranks in which no two differ."""
        order = list(self.labels)
        apart = {(Variant.of(p), _rival(p)) for p in self.pairs if p["verdict"] != "unclear"}
        found: list[tuple[int, int]] = []
        for first in range(len(order)):
            last = max(
                end
                for end in range(first, len(order))
                if apart.isdisjoint(combinations(order[first : end + 1], 2))
            )
            if last > first and not (found and last <= found[-1][1]):
                found.append((first, last))
        return found

    def draw(self, axes: Axes) -> None:
        """The critical-difference diagram (Demšar, 2006). Its vertical unit is a line of text."""
        places, groups = [row["mean_rank"] for row in self.ranks], self.groups()
        end = min(self.test["settings"], int(places[-1]) + 2)
        margin, half = 0.04 * (end - 1), (len(places) + 1) // 2
        for row, (first, last) in enumerate(groups):
            ends = [places[first] - margin / 3, places[last] + margin / 3]
            axes.plot(ends, [0.7 + 0.55 * row] * 2, color="black", lw=3, zorder=3, clip_on=False)
        names = [wrap(plain(name, _LONGEST_LABEL), _LABEL_WIDTH) for name in self.labels.values()]
        bottom = 0.0
        # From the outside in, so that no lines cross.
        for side, some in ((-1, range(half)), (1, range(len(places) - 1, half - 1, -1))):
            depth, edge = 0.7 + 0.55 * len(groups), 1 - margin if side < 0 else end + margin
            for at in some:
                height = 0.5 + len(names[at])
                level, depth = depth + height / 2, depth + height
                x, y = [places[at], places[at], edge], [0, level, level]
                axes.plot(x, y, color="#566070", lw=0.8, clip_on=False)
                axes.annotate(
                    "\n".join(names[at]) + f" ({places[at]:.2f})",
                    (edge, level),
                    (4 * side, 0),
                    textcoords="offset points",
                    ha="right" if side < 0 else "left",
                    va="center",
                    fontsize=9,
                    annotation_clip=False,
                )
            bottom = max(bottom, depth)
        axes.set(xlim=(1, end), ylim=(bottom, 0), yticks=[])
        ticks = MaxNLocator(8, integer=True).tick_values(1, end)
        axes.set_xticks(sorted({1, *(int(tick) for tick in ticks if 1 < tick <= end)}))
        axes.grid(visible=False)
        axes.spines[["left", "bottom"]].set_visible(False)
        axes.spines["top"].set(visible=True, color="black")
        axes.tick_params(top=True, labeltop=True, bottom=False, labelbottom=False, length=4)
        axes.xaxis.set_label_position("top")
        axes.set_xlabel(f"Mean rank by {self.measures}")
        charts.resize(axes, 5.6, 0.65 + 0.16 * bottom)


def rankings(results: Results) -> tuple[list[Ranking], int]:
    """The largest, of those on the least altered rows first, and how many there are."""
    tests = results.rows("from friedman order by datasets * settings desc, datasets desc, field")
    tests.sort(key=lambda test: Conditions.of(test).order)
    found = []
    for test in tests[:MOST_RANKINGS]:
        keys = {key: test[key] for key in RANKING}
        order = "mean_rank, learner, learner_version, params"
        ranks = f"from ranks where {_ALIKE} order by {order} limit {MOST_PAIRED}"
        pairs = f"from pairs where {_ALIKE} order by p_value, {order}, rival, rival_params"
        found.append(Ranking(test, results.rows(ranks, **keys), results.rows(pairs, **keys)))
    return found, len(tests)


def parts(results: Results) -> Iterator[Part]:
    found, count = rankings(results)
    for ranking in found:
        test, names = ranking.test, ranking.labels
        datasets = listing([plain(place["dataset"], 80) for place in ranking.ranks[0]["ranks"]])
        notes = [
            some_of(len(names), test["settings"], "settings: the best", "Query the ranks view.")
        ]
        # The least p-value is that of one learner winning everywhere.
        if test["settings"] * (test["settings"] - 1) * 0.5 ** test["datasets"] >= LEVEL:
            notes.append("These are too few data sets to tell any two of so many learners apart.")
        if ranking is found[-1]:
            notes.append(some_of(len(found), count, "rankings", "Query the ranks view."))
        yield Part(
            Conditions.of(test).after(f"Mean ranks of {counted(test['settings'], 'learner')}"),
            f"{ranking.about} The best rank is 1. A bar joins learners of which no two differ by "
            f"Wilcoxon’s signed-rank test, with Holm’s correction, at {LEVEL:.0%}. The data sets "
            f"are {datasets}.",
            charts=[_diagram("Critical-difference diagram", ranking)],
            notes=notes,
        )
        order = list(names)
        rows = [
            {
                "Learner": names[Variant.of(pair)],
                "Against": names[_rival(pair)],
                "Verdict": pair["verdict"],
                "Wins": whole(pair["wins"]),
                "Losses": whole(pair["losses"]),
                "p": p_value(pair["p_value"]),
                "Holm’s p": p_value(pair["p_holm"]),
            }
            for pair in ranking.pairs
            if order.index(Variant.of(pair)) < order.index(_rival(pair))
        ]
        note = some_of(MOST_PAIRS, len(rows), "pairs: the clearest", "Query the pairs view.")
        yield Part("The pairs", "", Table.of(rows[:MOST_PAIRS], 3), notes=[note], folded=True)


@charts.chart
def _diagram(axes: Axes, ranking: Ranking) -> None:
    ranking.draw(axes)


def _rival(pair: Row) -> Variant:
    return Variant(pair["rival"], pair["rival_version"], pair["rival_params"])
