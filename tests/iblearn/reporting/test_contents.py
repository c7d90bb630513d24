"""The report's figures are the views' figures, and it has only the parts that have data."""

import numpy as np
import pytest

pytestmark = pytest.mark.slow


def side(x, y):
    return "left" if x < y else "right"


def test_one_trial_gives_a_summary_and_no_empty_parts(ibl, report, query, pets):
    ibl(
        "run",
        pets,
        "--target",
        "kind",
        "--ignore",
        "coat",
        "--learner",
        "ib2",
        "--trials",
        1,
        "--direct",
    )
    page = report()
    assert page.texts("h2") == ["pets", "How to read this"]
    assert page.texts("h3") == ["Summary", "Recall by class"]
    [row] = page.rows
    [view] = query("from summary")
    assert row["Accuracy, %"] == f"{100 * view['accuracy']:.1f}"
    low, high = 100 * view["accuracy_low"], 100 * view["accuracy_high"]
    assert row["95% interval"] == f"{low:.1f} to {high:.1f}"


def test_tables_agree_with_the_views(ibl, report, query, experiment, drawn):
    top = 'trials = 4\nlearners = ["ib1", "ib4", "majority"]'
    ibl("run", experiment(top, "published.ib1 = { accuracy = 70 }"), "--direct")
    page = report()
    best, *others = query("from summary order by accuracy desc")
    assert page.rows[0]["Gap"] == _signed(
        query("from summary where learner = 'ib1'")[0]["accuracy"] - 0.7
    )
    pairs = query(f"from comparisons where rival = '{best['learner']}' order by score desc")
    assert len(pairs) == len(others) == 2
    assert [
        (row["Learner"], row["Verdict"], row["Difference, points"], row["95% interval"])
        for row in page.part(f"Against the leader, {best['learner']}").rows
    ] == [
        (
            pair["learner"],
            pair["verdict"],
            _signed(pair["difference"]),
            f"{_signed(pair['low'])} to {_signed(pair['high'])}",
        )
        for pair in pairs
    ]
    recall = {row["Class"]: row for row in page.part("Recall by class").rows}
    for row in query("from recall"):
        assert recall[row["label"]][row["learner"]] == f"{100 * row['recall']:.1f}"
    shares = query("select attribute, 100 * avg(share) as s from weights group by 1 order by -s")
    [bars] = drawn["ib4"]
    assert [label.get_text() for label in bars.get_yticklabels()] == [
        row["attribute"] for row in shares
    ]
    assert [bar.get_width() for bar in bars.patches] == pytest.approx([row["s"] for row in shares])


def test_curves_keep_parameters_and_conditions_apart(ibl, report, query, tmp_path, drawn):
    (tmp_path / "study.toml").write_text(
        """trials = 2
        learners = [
            { name = "ib3", params = { z_accept = 0.5 } },
            { name = "ib3", params = { z_accept = 2 } }
        ]
        sweep = [
            { class_noise = [0, 0.3], train_size = [30, 90] },
            { attribute_noise = [0, 0.2], noisy_test = true },
        ]
        [[datasets]]
        generate = { domain = "led", rows = 200 }"""
    )
    ibl("run", "study.toml", "--measure", "accuracy", "--direct")
    page = report()
    curves = {
        "Learning curve": ("train_size", "class_noise = 0 and train_size > 0"),
        "Learning curve, with 30% class noise": ("train_size", "class_noise > 0"),
        "Class noise, with 90 training rows": ("100 * class_noise", "train_size = 90"),
        "Class noise, with 30 training rows": ("100 * class_noise", "train_size = 30"),
        "Attribute noise, with noisy test rows": ("100 * attribute_noise", "train_size is null"),
    }
    assert page.texts("h3")[2:-1] == list(curves)
    assert page.part("Learning curve").texts("li") == ["▲ ib3 z_accept=0.5", "● ib3 z_accept=2"]
    for figure in ("Accuracy", "Storage"):
        for axes, (x, where) in zip(drawn[figure], curves.values(), strict=True):
            expected = query(
                f"select {x} x, 100 * {figure} y from summary where {where} order by params, x"
            )
            points = np.concatenate([line.get_xydata() for line in axes.lines])
            np.testing.assert_allclose(points, [[row["x"], row["y"]] for row in expected])


def test_regression_shows_errors_and_no_accuracy(ibl, report, query, plane):
    ibl("run", plane("hill.csv", lambda x, y: 90 * x * y), "--target", "kind", "--direct")
    page = report()
    view = query("from summary order by rmse")
    assert [(row["Learner"], row["RMSE"]) for row in page.rows] == [
        (row["learner"], f"{row['rmse']:#.4g}") for row in view
    ]
    assert "Accuracy" not in page.each("main")[0].text
    assert page.part("Predictions").html.count("<svg") == len(view)


def test_versions_are_shown_apart_and_can_be_selected(ibl, report, query, plane, drawn):
    for night in range(3):
        plane("nightly.csv", side, rows=100 + 20 * night, seed=night)
        ibl("run", "nightly.csv", "--target", "kind", "--learner", "ib2", "--direct")
    view = query("from summary join datasets on version = dataset_version order by rows")
    accuracies = [100 * row["accuracy"] for row in view]
    page = report()
    assert "2 earlier versions of nightly" in page.text
    assert [row["Accuracy, %"] for row in page.rows] == [f"{accuracies[-1]:.1f}"]
    assert list(drawn["Accuracy"][0].lines[0].get_ydata()) == pytest.approx(accuracies)
    page = report("--dataset", view[0]["version"])
    assert [row["Accuracy, %"] for row in page.rows] == [f"{accuracies[0]:.1f}"]


def test_a_concept_has_a_history_without_any_trial(ibl, report, query, plane, drawn):
    ibl("update", "flow", plane("0.csv", side), "--learner", "ib3", "--target", "kind")
    for day in (1, 2):
        ibl("update", "flow", plane(f"{day}.csv", side, seed=day))
    page = report()
    assert page.texts("h3") == ["History of flow"]
    assert (page.rows[0]["Concept"], page.rows[0]["Rows seen"]) == ("flow@3", "360")
    updates = query("from updates order by version")
    assert list(drawn["Size"][0].lines[0].get_ydata()) == [row["n_retained"] for row in updates]
    assert list(drawn["Accuracy"][0].lines[0].get_ydata()) == [
        100 * row["accuracy"] for row in updates
    ]


def _signed(share):
    return f"{100 * share:+z.1f}"
