import numpy as np
import pytest
from sklearn import metrics

from ibl_core.evaluation.measures import MEASURES, Predicted


@pytest.mark.parametrize("classes", [2, 3, 7])
@pytest.mark.parametrize("seed", range(5))
def test_each_measure_is_scikit_learns(classes, seed):
    rng = np.random.default_rng(seed)
    truth = np.r_[np.arange(classes), rng.choice(classes, 80, p=rng.dirichlet([3] * classes))]
    votes = rng.integers(3, size=(len(truth), classes)) + np.eye(classes)[truth]  # Many ties.
    shares, counts = votes / votes.sum(axis=1, keepdims=True), np.bincount(truth)
    predicted = shares.argmax(axis=1)
    ranked = [1 - counts.argmax()] if classes == 2 else list(range(classes))
    is_of, scores = np.eye(classes)[truth][:, ranked], shares[:, ranked]

    found = Predicted(truth, predicted, shares, counts)

    assert {name: measure(found) for name, measure in MEASURES.items()} == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
            "auc": metrics.roc_auc_score(is_of, scores),
            "average_precision": metrics.average_precision_score(is_of, scores),
            "log_loss": metrics.log_loss(truth, shares),
            "f1": metrics.f1_score(truth, predicted, labels=ranked, average="macro"),
            "kappa": metrics.cohen_kappa_score(truth, predicted),
        }
    )


def test_one_class_among_the_test_rows_cannot_be_ranked():
    same = np.zeros(3, int)
    found = Predicted(same, same, np.tile([0.9, 0.1], (3, 1)), np.array([9, 1]))
    assert [MEASURES[name](found) for name in ("auc", "f1", "kappa")] == [None] * 3
