"""Robust scaling through a concept file."""

from dataclasses import replace

import numpy as np
import pytest

import iblearn
from ibl_core import IB1, IB2, IB3
from ibl_core.errors import InputError
from ibl_core.scaling import Scaling
from tests.awkward import awkward_table


@pytest.mark.parametrize("learner", [IB1, IB2, IB3])
@pytest.mark.parametrize("seed", range(10))
def test_a_saved_concept_goes_on_as_an_unbroken_one(learner, seed, tmp_path):
    X, y, nominal = awkward_table(seed, 2300)
    model, whole = (learner(nominal=np.flatnonzero(nominal)) for _ in range(2))
    whole.partial_fit(X, y)

    for part in np.split(np.arange(len(y)), [3, 700, 1024, 1501]):
        iblearn.save(model.partial_fit(X[part], y[part]), tmp_path / "concept.parquet")
        model = iblearn.load(tmp_path / "concept.parquet")

    assert model.stored_indices_.tolist() == whole.stored_indices_.tolist()
    assert model.predict(X).tolist() == whole.predict(X).tolist()


def test_the_sample_holds_no_category_and_does_not_tell_whose_numbers_are_whose(tmp_path):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random((257, 2)), np.arange(257)])
    iblearn.save(IB3(nominal=[2]).fit(X, X[:, 0] > 0.5), tmp_path / "concept.parquet")

    columns = iblearn.load(tmp_path / "concept.parquet").concept_.sample.columns

    assert np.array_equal(columns[:2], np.sort(X.T[:2]))
    assert np.isnan(columns[2]).all()


@pytest.mark.parametrize(
    "change",
    [
        lambda c: {"sample": None},
        lambda c: {"sample": c.sample._replace(columns=c.sample.columns + 9)},
        lambda c: {"sample": c.sample._replace(columns=np.tile(c.sample.columns, 20))},
        lambda c: {"scaling": Scaling(-c.scaling.knots, c.scaling.levels)},
        lambda c: {"scaling": Scaling(c.scaling.knots, c.scaling.levels[:, :5])},
        lambda c: {"scaling": Scaling(c.scaling.knots, c.scaling.levels * np.nan)},
    ],
)
def test_a_scaling_that_does_not_fit_is_refused(change, tmp_path):
    X = np.random.default_rng(0).random((60, 3))
    model = IB2().fit(X, X[:, 0] > 0.5)
    model.concept_ = replace(model.concept_, **change(model.concept_))
    iblearn.save(model, tmp_path / "concept.parquet")

    with pytest.raises(InputError, match="damaged"):
        iblearn.load(tmp_path / "concept.parquet")
