from datetime import date

import numpy as np
import pyarrow as pa
import pytest

from ibl_core.evaluation.alterations import with_irrelevant, with_noise


def noisy(column, level, like=None):
    like = column if like is None else like
    return with_noise(column, level, like, np.random.default_rng(0)).to_pylist()


@pytest.mark.parametrize(
    "values", [["a", "b", "c"], [1.5, 2.5, 9.0], [date(2020, 1, day) for day in (1, 2, 3)]]
)
def test_the_level_is_the_share_of_wrong_values_and_they_are_spread_evenly(values):
    clean = [values[0]] * 8000 + [*values, None] * 50
    low, high = (noisy(pa.array(clean), level) for level in (0.1, 0.3))

    shares = [high[:8000].count(value) / 8000 for value in values]
    assert shares == pytest.approx([0.7, 0.15, 0.15], abs=0.015)
    assert all(mild in (was, wild) for was, mild, wild in zip(clean, low, high, strict=True))
    assert [value is None for value in high] == [value is None for value in clean]


def test_replacements_come_from_the_training_rows_alone():
    assert set(noisy(pa.array(["new"] * 50), 1, like=pa.array(["a", "b"]))) == {"a", "b"}
    assert noisy(pa.array(["a", "a"]), 1) == ["a", "a"]


def test_irrelevant_columns_are_of_the_tables_kind_and_take_no_name_of_its():
    words = pa.table({"irrelevant0": pa.array(["a", "b"]).dictionary_encode()})
    wider = with_irrelevant(words, 2, np.random.default_rng(0))
    assert wider.column_names == ["irrelevant0", "_irrelevant0", "_irrelevant1"]
    assert wider.schema.types[1] == pa.bool_()
    numbers = with_irrelevant(pa.table({"x": [1, 2]}), 1, np.random.default_rng(0))
    assert numbers.schema.types[1] == pa.float64()
