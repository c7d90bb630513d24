"""For data of two attributes: what a trial's own learner predicts everywhere, and what it keeps."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, to_rgba_array
from numpy.typing import NDArray

from ibl_core.errors import InputError
from iblearn.flows.experiments.trials import refit
from iblearn.formatting.figures import Conditions, amount, counted, percent, plain, some_of
from iblearn.reporting import charts
from iblearn.reporting.cases import Case
from iblearn.reporting.charts import STYLES
from iblearn.reporting.page import Chart, Key, Part
from iblearn.reporting.selection import Results, Row
from iblearn.warehouse.datasets.labelled_rows import LabelledRows
from iblearn.warehouse.reading.names import listing
from iblearn.warehouse.workspace import Workspace

MOST_MAPS = 18
MOST_MAPS_EACH = 6
MOST_MARKS = 1500
MOST_CATEGORIES = 20
_CELLS = 200
# A small trial is quick whatever was recorded, which may include compiling.
_FEW_ROWS, _FEW_SECONDS = 2000, 5


class Regions:
    """Draws the maps of one page, of which there are at most `MOST_MAPS`."""

    def __init__(self, results: Results, workspace: Workspace) -> None:
        self._results, self._workspace, self._room = results, workspace, MOST_MAPS
        flat = "select version from all_attributes where kind != 'ignored' group by all"
        flat += " having count(*) = 2 and not bool_or(kind = 'vector')"
        self._flat = {row["version"] for row in results.rows(flat)}

    def parts(self, case: Case) -> Iterator[Part]:
        if case.facts["dataset_version"] not in self._flat or case.plainest.irrelevant:
            return
        alike = [c for c in case.studied if not c.irrelevant]
        alike = [c for c in alike if c.train_size == case.plainest.train_size]
        noisiest = max(alike, key=lambda c: (c.class_noise, c.attribute_noise))
        for conditions in dict.fromkeys([case.plainest, noisiest]):
            yield self._part(case, conditions)

    def _part(self, case: Case, conditions: Conditions) -> Part:
        settings = case.studied[conditions]
        variants = case.leading(settings, min(MOST_MAPS_EACH, self._room))
        self._room -= len(variants)
        how = "Select others by data set and learner."
        note = some_of(len(variants), len(settings), "settings", how)
        notes = [note if variants else f"The page has no room for more maps. {how}"]
        maps, refused = [], defaultdict(list)
        colours: _Colours | None = None
        for variant in variants:
            try:
                trial = self._typical_trial(settings[variant])
                fitted = refit(self._workspace, trial["trial_id"])
                learner, train = fitted.learner, fitted.train
                colours = colours or _Colours.of(train, case.is_regression)
                maps.append(
                    _map_of(f"{case.labels[variant]}, {_score(trial)}", learner, train, colours)
                )
            except InputError as error:
                refused[str(error)].append(case.labels[variant])
        notes += [f"There is no map of {listing(names)}. {why}" for why, names in refused.items()]
        dots = " Dots are the other training rows." * (not case.is_regression)
        return Part(
            conditions.after("Predictions" if case.is_regression else "Decision regions"),
            (
                "Each learner’s median trial, with its score. The background is what it predicts "
                f"at each point, and marks are the rows that it keeps.{dots}"
            )
            * bool(maps),
            charts=maps,
            legend=list(colours.keys.values()) if colours and maps else [],
            notes=notes,
        )

    def _typical_trial(self, setting: Row) -> Row:
        [trial] = self._results.rows(
            """from chosen where setting = $setting
            order by coalesce(accuracy, -rmse), seed, repetition limit 1 offset $worse""",
            setting=setting["setting"],
            worse=(setting["trials"] - 1) // 2,
        )
        seconds = trial["fit_seconds"] + trial["predict_seconds"]
        if trial["n_train"] > _FEW_ROWS and seconds > _FEW_SECONDS:
            raise InputError(f"Its trial would have to run again, and took {seconds:,.0f} s.")
        return trial


@dataclass(frozen=True)
class _Colours:
    """A key for each class, the rarest sharing the last under None. For numbers, a `scale`."""

    keys: dict[str | None, Key]
    scale: Normalize | None = None

    @classmethod
    def of(cls, train: LabelledRows, is_regression: bool) -> "_Colours":
        labels = pl.Series("label", train.labels)
        if is_regression:
            return cls({}, Normalize(*np.quantile(labels.to_numpy(), [0, 1])))
        counts = labels.value_counts().sort("count", "label", descending=[True, False])
        named = sorted(counts["label"][: len(STYLES) - (len(counts) > len(STYLES))])
        keys = {label: Key(label, *style) for label, style in zip(named, STYLES, strict=False)}
        return cls(keys | ({None: Key("others", *STYLES[-1])} if len(named) < len(counts) else {}))

    def values(self, labels: NDArray[Any]) -> NDArray[Any]:
        """Numbers as they are, and classes as positions in `STYLES`."""
        if self.scale:
            return labels.astype(float)
        places = {label: place for place, label in enumerate(self.keys)}
        return np.array([places.get(label, len(STYLES) - 1) for label in labels], dtype=int)


class _Side:
    """An attribute along one side of a map: the values to predict at, and where any value lies."""

    def __init__(self, column: pl.Series) -> None:
        self.name, known = column.name, column.drop_nulls()
        self.is_number = column.dtype.is_numeric()
        self._is_measured = self.is_number or column.dtype.is_temporal()
        self.ticks: dict[float, str] = {}
        if known.is_empty():
            raise InputError(f"Its training rows have no value of {self.name!r}.")
        if self._is_measured:
            low, high = np.quantile(self.place(known), [0, 1])
            margin = 0.03 * (high - low) or max(0.5, abs(low) * 1e-6)
            self.ends = low - margin, high + margin
            centres = np.linspace(*self.ends, 2 * _CELLS + 1)[1::2]
            self.grid = pl.Series(self.name, centres)
            if not self.is_number:
                self.grid = self.grid.round().cast(pl.Int64).cast(column.dtype)
                shown = (_CELLS // 5, 4 * _CELLS // 5)
                self.ticks = {centres[at]: str(self.grid[at])[:16] for at in shown}
        else:
            self.grid = known.cast(pl.String).unique().sort()
            if len(self.grid) > MOST_CATEGORIES:
                raise InputError(f"{self.name!r} has over {MOST_CATEGORIES} categories.")
            self.ends = -0.5, len(self.grid) - 0.5
            self.ticks = {place: plain(name, 12) for place, name in enumerate(self.grid)}

    def place(self, column: pl.Series) -> NDArray[np.float64]:
        if not self._is_measured:
            places = list(range(len(self.grid)))
            column = column.cast(pl.String).replace_strict(self.grid, places, default=None)
        return column.to_physical().cast(pl.Float64).to_numpy()


@dataclass(frozen=True)
class Map:
    """`predicted` has a row for each value of `up`. A mark or dot is an x, a y and a colour."""

    across: _Side
    up: _Side
    predicted: NDArray[Any]
    marks: NDArray[np.float64]
    dots: NDArray[np.float64]


def _map_of(label: str, learner: Any, train: LabelledRows, colours: _Colours) -> Chart:
    rows = pl.DataFrame(train.attributes)
    across, up = map(_Side, rows)
    everywhere = pl.DataFrame(
        [
            across.grid.gather(np.tile(np.arange(len(across.grid)), len(up.grid))),
            up.grid.gather(np.repeat(np.arange(len(up.grid)), len(across.grid))),
        ]
    )
    predicted = learner.predict(everywhere)
    if not colours.scale:
        predicted = train.as_labels(predicted).to_numpy(zero_copy_only=False)
    predicted = colours.values(predicted).reshape(len(up.grid), -1)
    labels = colours.values(train.labels.to_numpy(zero_copy_only=False))
    dots = np.column_stack([across.place(rows[:, 0]), up.place(rows[:, 1]), labels])
    marks, concept = dots[:0], learner.concept_
    if hasattr(learner, "sample_indices_"):
        marks, dots = dots[learner.sample_indices_], np.delete(dots, learner.sample_indices_, 0)
        label += f": {len(marks):,} of {counted(len(train), 'row')}"
    elif len(concept.stored):
        made_up = concept.predictors
        label += f": {counted(len(made_up), 'prototype')}"
        if across.is_number and up.is_number:
            classes = colours.values(concept.classes[made_up.labels])
            marks = np.column_stack([made_up.values, classes])
        else:
            label += ", not marked"
    marked = _sample(marks)
    if len(marked) < len(marks):
        label += f", {len(marked):,} of them marked"
    return _draw(label, Map(across, up, predicted, marked, _sample(dots)), colours)


def _score(trial: Row) -> str:
    accuracy = trial["accuracy"]
    return f"RMSE {amount(trial['rmse'])}" if accuracy is None else f"{percent(accuracy)}%"


def _sample(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of those that have a place, which a row with a missing value has not."""
    placed = points[~np.isnan(points).any(axis=1)]
    return np.random.default_rng(0).permutation(placed)[:MOST_MARKS]


@charts.chart
def _draw(axes: Axes, drawn: Map, colours: _Colours) -> None:
    across, up, marks, dots = drawn.across, drawn.up, drawn.marks, drawn.dots
    whole: dict[str, Any] = {"origin": "lower", "aspect": "auto", "interpolation": "nearest"}
    whole["extent"] = (*across.ends, *up.ends)
    # As pixels, since a thousand marks in SVG would weigh more than the rest of the section.
    axes.set_rasterization_zorder(1.5)
    axes.set_axisbelow(False)  # So that the names stay text.
    mark: dict[str, Any] = {"s": 36 if len(marks) < 200 else 12, "linewidths": 0.5}
    if colours.scale:
        scale: dict[str, Any] = {"norm": colours.scale, "cmap": "viridis"}
        image = axes.imshow(drawn.predicted, **whole, **scale)
        x, y, values = marks.T
        axes.scatter(x, y, c=values, edgecolors="white", **mark, **scale)
        axes.figure.colorbar(image)
    else:
        inks = to_rgba_array([colour for colour, _, _ in STYLES])
        axes.imshow(0.78 + 0.22 * inks[drawn.predicted], **whole)
        x, y, classes = dots.T
        axes.scatter(x, y, c=inks[classes.astype(int)], s=3, alpha=0.6, linewidths=0)
        for place, (colour, marker, _) in enumerate(STYLES):
            x, y, _ = marks[marks[:, 2] == place].T
            axes.scatter(x, y, c=colour, marker=marker, edgecolors="white", **mark)
    for side, axis in ((across, axes.xaxis), (up, axes.yaxis)):
        axis.set_label_text(plain(side.name, 32))
        if side.ticks:
            axis.set_ticks(list(side.ticks), list(side.ticks.values()))
        else:
            axis.get_major_locator().set_params(nbins=4)  # type: ignore[call-arg]
    if len(across.ticks) > 3:
        axes.tick_params("x", labelrotation=90)
    axes.grid(visible=False)
    axes.set(xlim=across.ends, ylim=up.ends)
    charts.resize(axes, 3.6, 3.4)
