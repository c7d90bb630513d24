"""The views that sum trials up, against calculations made outside SQL."""

import uuid
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from ibl_core import IB1
from ibl_core.evaluation.intervals import corrected, corrected_share
from ibl_core.evaluation.measures import MEASURES
from ibl_core.evaluation.splits import RandomSplits
from iblearn.warehouse.results import analyses, choices, comparisons, views
from iblearn.warehouse.results.recording import record_run
from iblearn.warehouse.results.schemas import trial_table

USUAL = {
    **{"dataset": "d", "dataset_version": "v", "protocol": "{}", "seed": 0, "params": "{}"},
    **{"attribute_noise": 0.0, "class_noise": 0.0, "noisy_test": False, "irrelevant": 0},
    **{"learner_version": 1, "n_train": 400, "n_test": 100, "n_labelled": 500},
}


def series(learner, scores, measure="accuracy", **more):
    own = USUAL | {"learner": learner} | more
    return [
        own | {"trial_id": uuid.uuid4().hex, "repetition": at, measure: score}
        for at, score in enumerate(scores)
    ]


@pytest.fixture
def ask(workspace):
    """Record lists of trials as one run, and query the views."""

    def record_and_query(text, *lists):
        with record_run(workspace, "test") as run:
            run.add(trial_table(trial for some in lists for trial in some))
        with views.connect(workspace) as connection:
            return connection.sql(text).to_arrow_table().to_pylist()

    return record_and_query


def test_the_corrected_test_and_intervals_agree_with_scipy(ask):
    rng = np.random.default_rng(0)
    scores = {n: rng.normal([[0.82], [0.8]], 0.02, (2, n)) for n in (*range(2, 14), 50, 301)}
    found = ask(
        "from comparisons where learner = 'a' order by trials",
        *(
            series(name, own, dataset=str(n))
            for n, pair in scores.items()
            for name, own in zip("ab", pair, strict=True)
        ),
    )
    summary = ask("from summary where learner = 'a' order by trials")
    for row, mean, (n, (a, b)) in zip(found, summary, scores.items(), strict=True):
        error = np.sqrt((1 / n + 0.32 / 0.68) * np.var(a - b, ddof=1))
        low, high = stats.t.interval(0.95, n - 1, np.mean(a - b), error)
        p_value = 2 * stats.t.sf(abs(np.mean(a - b)) / error, n - 1)
        assert row["p_value"] == pytest.approx(p_value, abs=1e-11)
        assert (row["low"], row["high"]) == pytest.approx((low, high), abs=1e-6)
        assert row["verdict"] == ("better" if low > 0 else "unclear")
        _, *bounds = corrected_share(a, 100 / 400, min(100 * n, 500))
        assert [mean["accuracy_low"], mean["accuracy_high"]] == pytest.approx(bounds, abs=1e-6)


def equally_good(data_sets, rows, train, test, splits=10):
    """Trials of 1-NN on each of two attributes that tell equally much about the class."""
    for number in range(data_sets):
        rng = np.random.default_rng(number)
        y = rng.integers(2, size=rows)
        X = y[:, None] + rng.normal(size=(rows, 2))
        drawn = [RandomSplits(train, test).split(y, number, at) for at in range(splits)]
        for name, x in zip("ab", np.hsplit(X, 2), strict=True):
            scores = [
                IB1().fit(x[s.train], y[s.train]).predict(x[s.test]) == y[s.test] for s in drawn
            ]
            sizes = {"n_train": train, "n_test": test, "n_labelled": rows}
            yield series(name, np.mean(scores, axis=1), dataset=str(number), **sizes)


@pytest.mark.parametrize(("rows", "train", "test"), [(150, 105, 45), (300, 50, 100)])
@pytest.mark.slow
def test_equally_good_learners_differ_no_more_often_than_the_level_says(ask, rows, train, test):
    found = ask("from comparisons where learner = 'a'", *equally_good(150, rows, train, test))
    rejected = sum(row["p_value"] < 0.05 for row in found)
    assert len(found) == 150
    assert 0 < rejected <= 0.05 * 150


def test_only_shared_splits_are_paired_and_a_lower_error_is_better(ask):
    found = ask(
        "from comparisons order by learner",
        series("a", [1.0, 2.0, 3.0, 99.0], "rmse"),
        series("b", [2.0, 3.1, 3.9], "rmse"),
        series("b", [0.0] * 4, "rmse", seed=1),
        series("classifier", [0.5] * 4),
    )
    assert [(row["trials"], row["measure"], row["verdict"]) for row in found] == [
        (3, "rmse", "better"),
        (3, "rmse", "worse"),
    ]
    assert found[0]["difference"] == pytest.approx(-1)


@pytest.mark.parametrize(
    ("a", "b", "more", "p_value"),
    [
        ([0.9], [0.1], {}, None),
        ([0.9, 0.91], [0.1, 0.1], {"n_labelled": None}, None),
        ([0.9, 0.8], [0.9, 0.8], {}, 1),
        (
            [0.91, 0.81],
            [0.9, 0.8],
            {},
            pytest.approx(2 * stats.t.sf((0.5 + 0.32 / 0.68) ** -0.5, 1)),
        ),
    ],
)
def test_too_little_evidence_gives_no_verdict(ask, a, b, more, p_value):
    found = ask("from comparisons", series("a", a, **more), series("b", b, **more))
    assert [(row["p_value"], row["verdict"]) for row in found] == [(p_value, "unclear")] * 2


def test_a_wide_grid_is_compared_with_its_best_alone(ask):
    grid = [series("a", [n / 200, n / 199], params=str(n)) for n in range(200)]
    found = ask("from comparisons where rival = 'a'", *grid, series("b", [0.5, 0.6]))
    assert {int(row["rival_params"]) for row in found} == set(range(195, 200))
    assert len(found) == 200 * comparisons.MOST_RIVALS


OTHER = {"noisy_test": True, "irrelevant": 2, "train_size": 2, "learner_version": 2}
OTHER |= {"attribute_noise": 0.5, "class_noise": 0.5}


def test_no_view_mixes_settings(ask):
    changes = [{}, *({key: OTHER.get(key, "other")} for key in analyses.SETTING)]
    classes = [("yes", 100, 50)]
    lists = [series("a", [0.5, 0.6], classes=classes, **c) for c in changes if "learner" not in c]
    ask("select 1", *lists)
    assert ask("select distinct trials from summary") == [{"trials": 2}]
    assert ask("select distinct n_test from recall") == [{"n_test": 200}]
    # Of all these, only other parameters and versions of the learner ran on the same footing.
    assert [row["trials"] for row in ask("from comparisons")] == [2] * 6


def test_ranks_take_each_data_sets_latest_version_within_one_field(ask):
    def contest(dataset, scores, **more):
        return [
            series(name, [score], dataset=dataset, **more)[0]
            for name, score in zip("abc", scores, strict=False)
        ]

    ask("select 1", contest("x", [0.1, 0.2, 0.3], dataset_version="old"))
    table = {"x": [0.9, 0.8, 0.7], "y": [0.5, 0.5, 0.6], "z": [0.3, 0.1, 0.2]}
    found = ask(
        "from ranks order by settings desc, learner",
        *(contest(*item) for item in table.items()),
        contest("pair", [0.1, 0.2]),
    )
    expected = stats.rankdata(-np.array([*table.values()]), axis=1).mean(axis=0)
    assert [row["mean_rank"] for row in found] == pytest.approx([*expected, 5.5 / 4, 6.5 / 4])
    assert [row["datasets"] for row in found] == [3, 3, 3, 4, 4]


def test_the_frontier_holds_just_the_settings_that_nothing_beats(ask):
    points = np.random.default_rng(0).integers(1, 9, (60, 2)).cumsum(axis=1) / 20
    lists = [series(str(n), [a], storage=s) for n, (s, a) in enumerate(points)]
    unbeaten = {
        str(n)
        for n, (s, a) in enumerate(points)
        if not any(t <= s and b >= a and (t, b) != (s, a) for t, b in points)
    }
    found = ask("from frontier", *lists, series("tree", [1.0]))
    assert {row["learner"] for row in found} == unbeaten


def choose(workspace, measure, costs=None):
    choices.record(workspace, {"v": choices.Choice(measure, costs or {})})


def both(learner, accuracies, measure, scores, **more):
    trials = series(learner, accuracies, **more)
    return [trial | {measure: score} for trial, score in zip(trials, scores, strict=True)]


def test_every_measure_of_a_classifier_can_be_chosen():
    chosen = {name for name, one in analyses.MEASURES.items() if one.task == "classification"}
    assert chosen == {*MEASURES, "cost"}


def test_the_views_go_by_the_latest_choice_where_lower_is_better_too(ask, workspace):
    def leaders():
        return [
            [tuple(row.values()) for row in ask(f"select learner, measure from {view}")]
            for view in ("comparisons where verdict = 'better'", "ranks limit 1", "frontier")
        ]

    ask(
        "select 1",
        both("a", [0.9, 0.91, 0.9], "log_loss", [0.7, 0.71, 0.72], storage=0.5),
        both("b", [0.6, 0.6, 0.61], "log_loss", [0.2, 0.2, 0.21], storage=0.5),
    )
    choose(workspace, "log_loss")
    assert leaders() == [[("b", "log_loss")]] * 3
    [row] = ask("from summary where learner = 'a'")
    expected = corrected([0.7, 0.71, 0.72], 1 / 4)
    assert (row["score"], row["score_low"], row["score_high"]) == pytest.approx(expected)
    for measure in (None, "mae", "f1"):
        choose(workspace, measure)
        assert leaders() == [[("a", "accuracy")]] * 3


def test_trials_without_auc_are_compared_and_ranked_by_accuracy(ask):
    found = ask(
        "select learner, rival, measure, score from comparisons where learner < rival",
        both("a", [0.9] * 3, "auc", [0.6, 0.6, None], uneven=True),
        both("b", [0.8] * 3, "auc", [0.7, 0.7, None], uneven=True),
        series("old", [0.85] * 3),
    )
    assert [tuple(row.values()) for row in found] == [
        ("a", "b", "auc", pytest.approx(0.6)),
        ("a", "old", "accuracy", pytest.approx(0.9)),
        ("b", "old", "accuracy", pytest.approx(0.8)),
    ]
    found = ask(
        "select list(learner order by mean_rank) best from ranks group by measure order by 1"
    )
    assert [row["best"] for row in found] == [["a", "old", "b"], ["b", "a"]]


def test_cost_follows_from_the_confusion_counts_whatever_the_labels(ask, workspace):
    odd = 'a "b",\r\nc\n'
    cells = [(odd, odd, 70), (odd, "NULL", 10), ("NULL", odd, 5), ("NULL", "NULL", 15)]
    assert ask("select cost from summary", series("a", [0.85], confusion=cells)) == [{"cost": None}]
    choose(workspace, "cost", {odd: {"NULL": 7}, "NULL": {"NULL": -1}})
    choices.record(workspace, {"another": choices.Choice("f1", {})})
    assert ask("select cost, score from summary") == [{"cost": 0.6, "score": 0.6}]


def test_grids_on_some_data_sets_leave_all_in_the_common_field(ask):
    lists = [series(name, [0.5], dataset=d) for name in "ab" for d in "xyz"]
    lists += [series("a", [0.9], dataset=d, params=d) for d in "xyz"]
    found = ask("select learner, mean_rank from ranks where datasets = 3", *lists)
    assert found == [{"learner": name, "mean_rank": 1.5} for name in "ab"]


def test_a_part_of_a_field_is_not_ranked_again_on_the_same_data_sets(ask):
    lists = [series(name, [0.5], dataset=d) for name in "abc" for d in "xy"]
    lists += [series(name, [0.5], dataset="z", irrelevant=1) for name in "abd"]
    assert ask("select distinct settings from ranks", *lists) == [{"settings": 3}]


def test_even_and_uneven_data_sets_are_ranked_together_each_by_its_own_measure(ask):
    lists = [
        both(name, [accuracy], "auc", [1 - accuracy], dataset=d, uneven=d != "x")
        for name, accuracy in (("a", 0.9), ("b", 0.8))
        for d in "xyz"
    ]
    best = ask("from ranks", *lists)[0]
    assert (best["learner"], best["measure"], best["score"]) == ("b", "accuracy, auc", None)
    assert [place["rank"] for place in best["ranks"]] == [2, 1, 1]


def test_the_tests_across_data_sets_agree_with_scipy(ask):
    rng, tables = np.random.default_rng(0), {}
    # Data sets, learners, and how finely scores differ: exact and normal, with ties and without.
    shapes = [
        (2, 3, 2**20),
        (6, 4, 32),
        (10, 5, 2**20),
        (14, 6, 32),
        (50, 3, 2**24),
        (51, 4, 2**20),
    ]
    for number, (datasets, learners, steps) in enumerate(shapes):
        scores = rng.normal(0.4 + 0.05 * np.arange(learners), 0.06, (datasets, learners))
        tables[number] = np.round(scores * steps) / steps
    lists = [
        series(
            str(learner),
            [score],
            "rmse",
            dataset=f"{number}-{dataset}",
            irrelevant=number,
            params=str(number),
        )
        for number, table in tables.items()
        for (dataset, learner), score in np.ndenumerate(table)
    ]
    tests = ask("from friedman", *lists)
    pairs = ask("from pairs where learner < rival order by learner, rival")
    assert sorted(test["irrelevant"] for test in tests) == list(tables)
    for test in tests:
        table = tables[test["irrelevant"]].T
        expected = stats.friedmanchisquare(*table)
        assert (test["statistic"], test["p_value"]) == pytest.approx(expected, rel=1e-9, abs=0)
        own = [pair for pair in pairs if pair["irrelevant"] == test["irrelevant"]]
        statistics, p = np.transpose([stats.wilcoxon(*two) for two in combinations(table, 2)])
        holm = np.empty(len(p))
        holm[np.argsort(p)] = np.maximum.accumulate(np.sort(p) * np.arange(len(p), 0, -1))
        assert [pair["statistic"] for pair in own] == statistics.tolist()
        assert [pair["p_value"] for pair in own] == pytest.approx(p)
        assert [pair["p_holm"] for pair in own] == pytest.approx(np.minimum(holm, 1))
        assert [pair["verdict"] for pair in own] == np.where(
            holm < 0.05, "better", "unclear"
        ).tolist()


def test_learners_that_tie_everywhere_do_not_differ(ask):
    lists = [series(name, [0.5], dataset=d) for name in "ab" for d in "xyz"]
    assert ask("select statistic, p_value from friedman", *lists) == [
        {"statistic": None, "p_value": None}
    ]
    assert ask("select distinct p_holm, verdict from pairs") == [
        {"p_holm": 1, "verdict": "unclear"}
    ]
