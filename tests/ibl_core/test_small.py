"""Cases that reach every compiled loop, and are small enough to run uncompiled for coverage."""

import numpy as np
import pytest

from ibl_core import IB3, KNNClassifier
from tests.awkward import awkward_table
from tests.reference import ranked, reference

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # Plain numpy scalars overflow.


@pytest.mark.parametrize("seed", [4, 9])
def test_a_later_batch_and_a_search_match_the_plain_reference(seed, search_method):
    X, y, nominal = awkward_table(seed, 320)
    X, y, queries = X[:300], y[:300], X[300:]
    loops, farthest = reference(), bool(seed % 2)
    settings = {"nominal": np.flatnonzero(nominal), "missing": ["one", "farthest"][farthest]}
    settings["scaling"] = "range"
    draws = np.random.default_rng(0).random(len(X))
    stored, _, *ranges, _ = loops.train(X, y, nominal, 3, draws, farthest)
    distances = loops.distances(queries, X, nominal, *ranges, farthest)

    model = IB3(**settings).partial_fit(X[:200], y[:200]).partial_fit(X[200:], y[200:])
    _, nearest = KNNClassifier(**settings).fit(X, y).kneighbors(queries, 12)

    assert model.stored_indices_.tolist() == stored.tolist()
    assert nearest.tolist() == [ranked(row, 12) for row in distances]
