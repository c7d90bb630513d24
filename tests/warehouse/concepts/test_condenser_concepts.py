"""What a condenser's file holds, and what it may not."""

from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

import iblearn
from ibl_core import IB1, Condenser
from ibl_core.errors import InputError


@pytest.fixture(scope="module")
def customers():
    rng = np.random.default_rng(0)
    y = rng.random(400) < 0.5
    table = pl.DataFrame(
        {
            "name": [f"person-{row // 4}-x" for row in range(400)],
            "town": [f"town-{rng.integers(4) + 4 * label}-x" for label in y],
            "age": rng.normal(size=400),
        }
    )
    return table, y, Condenser(keep=4).fit(table, y)


def saved_and_loaded(model, folder):
    iblearn.save(model, folder / "concept.parquet")
    return iblearn.load(folder / "concept.parquet")


def test_common_categories_are_kept_and_rare_ones_only_in_kept_rows(customers, tmp_path):
    table, y, model = customers
    loaded = saved_and_loaded(model, tmp_path)
    description = str(pq.read_metadata(tmp_path / "concept.parquet").metadata)

    named = {name for name in table["name"] if name in description}
    assert named == set(table["name"][model.sample_indices_])
    assert all(town in description for town in table["town"])
    assert np.array_equal(loaded.predict_proba(table), model.predict_proba(table))
    assert loaded.score(table, y) == 1
    assert len(loaded.concept_.state["vectors"]) < 40
    assert np.array_equal(loaded.weights_, model.weights_)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("vectors", lambda vectors: vectors[:-1]),
        ("vectors", lambda vectors: vectors * np.nan),
        ("knots", lambda knots: knots[:, ::-1]),
        ("knot_slots", lambda slots: slots + 1e6),
        ("category_slots", lambda slots: slots * 10**6),
        ("category_slots", lambda slots: -slots),
        ("scores", lambda scores: scores[1:]),
    ],
)
def test_state_that_does_not_fit_is_refused(customers, name, damage, tmp_path):
    model, concept = Condenser(), customers[2].concept_
    model.concept_ = concept.with_state(**{name: damage(concept.state[name])})

    with pytest.raises(InputError, match="damaged"):
        saved_and_loaded(model, tmp_path)


def test_a_concept_without_state_is_weighted_1_nn_and_can_be_saved_again(customers, tmp_path):
    table, y, _ = customers
    plain = IB1(scaling="range").fit(table[:50], y[:50]).concept_
    concept = replace(plain, metric=plain.metric._replace(weight=np.array([0.1, 0.1, 9])))

    loaded = saved_and_loaded(Condenser.from_concept(concept, scaling="range"), tmp_path)

    nearest = loaded.kneighbors(table)[1][:, 0]
    assert np.array_equal(loaded.predict(table), y[nearest])
    assert np.array_equal(loaded.predict(table), IB1.from_concept(concept).predict(table))
    assert (loaded.voters(table).shares[:, 0] == 1).all()


@pytest.mark.parametrize("class_weight", ["balanced", {0: 1, 1: 3.5}])
def test_class_weights_survive_saving(class_weight, tmp_path):
    X, y = np.arange(30.0)[:, None], (np.arange(30) > 20).astype(int)
    model = Condenser(class_weight=class_weight).fit(X, y)

    assert np.array_equal(
        saved_and_loaded(model, tmp_path).predict_proba(X), model.predict_proba(X)
    )
