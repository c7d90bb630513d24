"""The condenser goes on from an earlier selection."""

import numpy as np
import pytest

from ibl_core import Condenser
from ibl_core.selectors.condenser.renewal import Start, renewed


@pytest.mark.parametrize("seed", range(20))
def test_the_budget_is_met_with_distinct_rows_and_no_more_are_renewed_than_need_be(seed):
    rng = np.random.default_rng(seed)
    places = rng.integers(4, size=(60, 2)).astype(np.float32)
    before, fresh = (rng.choice(60, rng.integers(least, 40), replace=False) for least in (0, 1))
    renew = rng.choice([0, 0.1, 0.5, 1])
    kept = renewed(Start(before, renew), fresh, places)
    assert len(set(kept)) == len(kept) == len(fresh)
    assert set(kept) <= {*before, *fresh}
    assert np.isin(kept, before).sum() >= min(len(before), int((1 - renew) * len(fresh)))


@pytest.mark.slow
def test_new_rows_in_a_new_region_get_kept_rows_of_their_own():
    rng = np.random.default_rng(0)
    X = rng.random((900, 2)) + np.repeat([[0, 0], [3, 0], [3, 0]], 300, axis=0)
    y = (X[:, 1] > 0.5) ^ (X[:, 0] > 2)
    before = Condenser(keep=20).fit(X[:300], y[:300]).sample_indices_
    model = Condenser(keep=20).fit(X[:600], y[:600], start=Start(before, 0.5))
    assert np.isin(model.sample_indices_, before).sum() >= 10
    assert model.score(X[600:], y[600:]) > 0.95
