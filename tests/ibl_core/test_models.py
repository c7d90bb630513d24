import numpy as np

from ibl_core.learners.models import BoostingClassifier


def test_boosting_does_not_diverge_on_many_classes():
    """Without its penalty it scores about 12%."""
    rng, y = np.random.default_rng(0), np.arange(900) % 60
    X = rng.normal(size=(60, 10))[y] + 0.5 * rng.normal(size=(900, 10))
    model = BoostingClassifier(trees=5, learning_rate=0.3).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.55
