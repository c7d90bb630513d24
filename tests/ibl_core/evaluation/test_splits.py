import numpy as np
import pytest

from ibl_core.errors import InputError
from ibl_core.evaluation.scores import ClassScores
from ibl_core.evaluation.splits import (
    ForwardChaining,
    GivenTest,
    Protocol,
    RandomSplits,
    SplitKeys,
    StratifiedFolds,
)
from ibl_core.evaluation.streams import Stream


@pytest.mark.parametrize("seed", range(20))
def test_folds_partition_the_rows_and_spread_each_class_however_rare(seed):
    rng = np.random.default_rng(seed)
    classes = rng.geometric(0.4, size=rng.integers(10, 200))
    protocol = StratifiedFolds(int(rng.integers(2, 11)))
    splits = [protocol.split(classes, seed, fold) for fold in range(protocol.folds)]

    assert sorted(np.concatenate([split.test for split in splits])) == list(range(len(classes)))
    for train, test in splits:
        assert len(test)
        assert sorted([*train, *test]) == list(range(len(classes)))
    counts = [np.bincount(classes[test], minlength=classes.max() + 1) for _, test in splits]
    assert np.ptp(counts, axis=0).max() <= 1


def test_a_further_round_of_folds_is_dealt_anew():
    classes = np.arange(100) % 2
    assert len({tuple(StratifiedFolds(5).split(classes, 0, r).test) for r in range(10)}) == 10


def test_random_splits_are_disjoint_repeatable_and_follow_seed_and_repetition():
    def split(seed, repetition):
        return tuple(map(tuple, RandomSplits(30, 20).split(np.zeros(100, int), seed, repetition)))

    train, test = split(0, 0)
    assert (len(train), len(test), len({*train, *test})) == (30, 20, 50)
    assert split(0, 0) == (train, test)
    assert len({split(0, 0), split(0, 1), split(1, 0)}) == 3


def test_streams_stay_as_recorded_trials_knew_them():
    assert Stream.SPLIT.permutation(0, 0, 8).tolist() == [7, 2, 0, 4, 3, 5, 6, 1]
    assert Stream.LEARNER.seed(0, 0) == 3953331965


@pytest.mark.parametrize(
    ("rows", "train", "test", "expected"),
    [
        (100, None, None, (70, 30)),
        (100, 60, None, (60, 40)),
        (100, None, 0.25, (75, 25)),
        (100, 10, 0.5, (10, 50)),
        (7, 0.5, 0.5, (4, 3)),
        (2, 0.99, None, (1, 1)),
    ],
)
def test_sizes(rows, train, test, expected):
    assert RandomSplits.sized(rows, train, test) == RandomSplits(*expected)


@pytest.mark.parametrize("protocol", [RandomSplits.sized(5, 5, None), StratifiedFolds(6)])
def test_too_few_rows(protocol):
    with pytest.raises(InputError, match="its 5 labelled rows"):
        protocol.split(np.arange(5) % 2, 0, 0)


@pytest.mark.parametrize("protocol", [RandomSplits(3, 4), StratifiedFolds(5), GivenTest()])
def test_a_protocol_is_rebuilt_from_its_record(protocol):
    assert Protocol.from_json(protocol.to_json()) == protocol


def test_scores_count_only_the_classes_that_were_tested():
    scores = ClassScores.of(np.array([0, 0, 0, 3]), np.array([0, 0, 1, -1]))
    assert (scores.classes.tolist(), scores.rows.tolist()) == ([0, 3], [3, 1])
    assert scores.accuracy == 0.5
    assert scores.balanced_accuracy == pytest.approx(1 / 3)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("protocol", [RandomSplits(140, 60), StratifiedFolds(4)])
def test_no_group_is_on_both_sides_and_a_dominant_one_trains(protocol, seed):
    rng = np.random.default_rng(seed)
    groups, classes = rng.integers(1, 30, 200), rng.integers(3, size=200)
    groups[: 120 * (seed % 2)] = 0
    splits = [protocol.split(classes, seed, repetition, groups) for repetition in range(4)]
    for train, test in splits:
        assert sorted([*train, *test]) == list(range(200))
        assert len(test)
        assert not set(groups[test]) & {0, *groups[train]}
    assert len({tuple(test) for _, test in splits}) == 4


def test_the_groups_of_a_rare_class_are_spread_over_the_folds():
    groups, classes = np.arange(200) // 4, np.zeros(200, dtype=int)
    classes[1:20:4] = 1
    tests = [StratifiedFolds(5).split(classes, 0, fold, groups).test for fold in range(5)]
    assert [classes[test].sum() for test in tests] == [1] * 5
    assert sorted(np.concatenate(tests)) == list(range(200))


def test_forward_chaining_keeps_ties_together_and_tests_only_new_groups():
    times, classes = np.array([3, 1, -1, 2, 2, 3, 1]), np.zeros(7, dtype=int)

    def sides(folds, fold, groups=None):
        split = ForwardChaining(folds).split(classes, 0, fold, groups, times)
        return [side.tolist() for side in split]

    assert sides(2, 0) == [[1, 6], [3, 4]]
    assert sides(2, 1) == sides(1, 0) == [[1, 3, 4, 6], [0, 5]]
    assert sides(2, 1, np.array([0, 0, 1, 2, 2, 1, 3]))[1] == [5]


def test_keys_are_in_the_json_only_when_set():
    assert StratifiedFolds(5).to_json() == '{"kind": "kfold", "folds": 5}'
    keyed = ForwardChaining(3, keys=SplitKeys(("a", "b"), True, "day"))
    assert Protocol.from_json(keyed.to_json()) == keyed
