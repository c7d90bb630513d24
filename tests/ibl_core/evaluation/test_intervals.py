import numpy as np
import pytest
from scipy import stats

from ibl_core.evaluation.intervals import corrected, corrected_share, overlap


def test_the_correction_widens_the_t_interval_by_the_splits_correlation():
    values = np.random.default_rng(0).random(10)
    plain = stats.ttest_1samp(values, 0).confidence_interval()
    assert corrected(values, 0)[1:] == pytest.approx(plain)
    _, low, high = corrected(values, 1 / 9)
    assert (high - low) / (plain.high - plain.low) == pytest.approx(np.sqrt(1 + 10 * 0.18 / 0.82))


def test_with_at_most_half_the_rows_in_training_it_is_nadeau_and_bengios():
    assert overlap(0.5, 0.1) == overlap(0.2, 0.1) == pytest.approx(1 / 9)


def test_one_split_bounds_nothing():
    assert corrected([0.5], 0.25) == (0.5, -np.inf, np.inf)


@pytest.mark.parametrize("hits", [0, 15, 20])
def test_splits_that_agree_still_leave_the_doubt_of_few_rows(hits):
    wilson = stats.binomtest(hits, 20).proportion_ci(method="wilson")
    assert corrected_share([hits / 20] * 5, 0.25, 20)[1:] == pytest.approx(wilson)
