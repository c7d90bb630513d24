"""A map shows what the trial's own learner predicts and keeps, or it is not drawn."""

import datetime

import numpy as np
import polars as pl
import pytest
from matplotlib.colors import to_rgb

from iblearn.flows.concepts.loading import of_trial
from iblearn.reporting.charts import STYLES

pytestmark = pytest.mark.slow


def corner(x, y):
    return "in" if x > 0.3 and y < 0.5 else "out"


@pytest.mark.parametrize("learner", ["ib3", "lvq"])
def test_a_map_is_the_concept_of_the_median_trial(
    learner, ibl, report, query, plane, drawn, workspace
):
    file = plane("a.csv", corner, rows=300)
    ibl("run", file, "--target", "kind", "--learner", learner, "--trials", 3, "--direct")
    report()
    _, trial, _ = query("from trials order by accuracy, repetition")
    named = f"{learner}, {trial['accuracy']:.1%}: "
    [[axes]] = [found for title, found in drawn.items() if title.startswith(named)]
    saved = of_trial(workspace, trial["trial_id"])

    [image] = axes.images
    pixels, (left, right, bottom, top) = image.get_array(), image.get_extent()
    rows, columns = np.indices(pixels.shape[:2]).reshape(2, -1)
    east = left + (columns + 0.5) / pixels.shape[1] * (right - left)
    north = bottom + (rows + 0.5) / pixels.shape[0] * (top - bottom)
    is_in = saved.learner.predict(pl.DataFrame({"east": east, "north": north})) == "in"
    is_blue = pixels[rows, columns, 2] > pixels[rows, columns, 0]
    assert image.origin == "lower"
    assert 0.1 < is_in.mean() < 0.6
    assert (is_blue == is_in).all()

    kept = saved.concept.predictors
    for label, marks in enumerate(axes.collections[1:3]):
        assert tuple(marks.get_facecolor()[0][:3]) == to_rgb(STYLES[label][0])
        assert sorted(marks.get_offsets().tolist()) == sorted(
            kept.values[kept.labels == label].tolist()
        )


def test_a_trial_that_does_not_come_out_the_same_is_not_drawn(ibl, report, plane, workspace):
    ibl("run", plane("a.csv", corner), "--target", "kind", "--trials", 1, "--direct")
    for file in workspace.results.glob("trials/[0-9]*.parquet"):
        ids = pl.col("retained_ids")
        other = pl.when(learner="ib2").then(ids.list.slice(1)).otherwise(ids)
        pl.read_parquet(file).with_columns(retained_ids=other).write_parquet(file)
    part = report().part("Decision regions")
    assert [title[:3] for title in part.texts("figcaption")] == ["ib1", "ib3"]
    assert "no map of ib2." in part.text


def test_dates_categories_gaps_and_many_classes_have_a_map(ibl, report, tmp_path, drawn):
    lines = ["born,coat,kind"]
    for row in range(240):
        born = datetime.date(2020, 1, 1) + datetime.timedelta(3 * row)
        coat = "" if row % 9 == 0 else ("long", "short")[row % 2]
        lines.append(f"{born},{coat},k{row // 20}")
    (tmp_path / "pets.csv").write_text("\n".join(lines))
    ibl("run", "pets.csv", "--target", "kind", "--learner", "ib1", "--trials", 1, "--direct")
    part = report().part("Decision regions")
    assert len(part.texts("li")) == len(STYLES)
    assert part.texts("li")[-1].endswith("others")
    [(title, [axes])] = drawn.items()
    marked = sum(len(marks.get_offsets()) for marks in axes.collections)
    assert title.endswith(f": 168 of 168 rows, {marked} of them marked")
    assert [label.get_text() for label in axes.get_yticklabels()] == ["long", "short"]
    assert [label.get_text()[:4] for label in axes.get_xticklabels()] == ["2020", "2021"]
    assert len(np.unique(axes.images[0].get_array()[0], axis=0)) == len(STYLES)
