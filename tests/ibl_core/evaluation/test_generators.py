import numpy as np
import pytest

from ibl_core.evaluation.generators import DOMAINS


def test_the_disc_has_the_boundary_that_the_manual_gives():
    x, y, label = (column.to_numpy() for column in DOMAINS["disc"].table(5000).columns)
    assert ((label == "inside") == ((x - 0.5) ** 2 + (y - 0.5) ** 2 < 0.16)).all()
    assert (label == "inside").mean() == pytest.approx(0.5, abs=0.02)


def test_led_has_the_known_bayes_accuracy():
    rows = DOMAINS["led"].table(100_000).to_pandas()
    counts = rows.value_counts()
    best = counts.groupby([f"x{i}" for i in range(7)]).max().sum()
    assert best / len(rows) == pytest.approx(0.74, abs=0.005)


@pytest.mark.parametrize(("label", "peaks"), [(0, (6, 14)), (1, (6, 10)), (2, (10, 14))])
def test_a_waveform_class_averages_its_two_waves(label, peaks):
    rows = DOMAINS["waveform"].table(30_000).to_pandas()
    values = rows[rows.pop("class") == label]
    expected = [sum(max(6 - abs(i - peak), 0) for peak in peaks) / 2 for i in range(21)]
    np.testing.assert_allclose(values.mean(), expected, atol=0.08)
    assert values["x0"].std() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("domain", DOMAINS.values())
def test_irrelevant_attributes_only_add_columns(domain):
    plain, padded = domain.table(50, seed=3), domain.table(50, seed=3, irrelevant=17)
    assert padded.num_columns == plain.num_columns + 17
    assert padded.select(plain.column_names) == plain
    assert domain.table(50, seed=4) != plain
