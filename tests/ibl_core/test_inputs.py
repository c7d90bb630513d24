"""How tables and labels are understood, and refused."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from ibl_core import IB1, IB2
from ibl_core.errors import InputError


def kinds(model):
    return [attribute.kind for attribute in model.concept_.schema.attributes]


def test_text_categorical_boolean_and_declared_columns_are_nominal():
    table = pd.DataFrame(
        {
            "text": ["a", "b"],
            "categorical": pd.Categorical([1, 5]),
            "boolean": [True, False],
            "named": [1, 2],
            "numbered": [1.5, 2.5],
            "nullable": pd.array([1, None], dtype="Int64"),
            "when": pd.to_datetime(["2020-01-01", "2021-01-01"]),
        },
        index=["x", "y"],
    )

    assert kinds(IB1(nominal=["named", 4]).fit(table, [0, 1])) == ["nominal"] * 5 + ["numeric"] * 2


def test_polars_categoricals_are_matched_by_value():
    model = IB1().fit(pl.DataFrame({"c": ["a", "b"]}, {"c": pl.Categorical}), [0, 1])

    assert model.predict(pl.DataFrame({"c": ["b", "a"]}, {"c": pl.Enum("ba")})).tolist() == [1, 0]


def test_dates_and_timestamps_are_on_one_scale():
    model = IB1().fit(pl.DataFrame({"when": [date(2020, 1, 1), date(2024, 1, 1)]}), ["old", "new"])
    later = pl.DataFrame({"when": [datetime(2021, 6, 1), datetime(2022, 6, 1)]})

    assert model.predict(later).tolist() == ["old", "new"]


def test_masked_cells_are_missing():
    X = np.ma.masked_greater([[1.0], [9999.0], [2.0]], 100)

    assert IB1().fit(X, [0, 1, 0]).concept_.metric.high.tolist() == [2.0]


@pytest.mark.parametrize(
    "y",
    [
        ["b", "a"],
        [True, False],
        np.array([7, -1], np.int8),
        np.array([2.0, 1.0]),
        pd.Series(["b", "a"], dtype="category"),
        pl.Series(["b", "a"], dtype=pl.Categorical),
        pl.Series(["b", "a"]),
        [date(2021, 1, 1), date(2020, 1, 1)],
    ],
)
def test_labels_come_back_as_they_were_given(y):
    assert IB1().fit([[0], [1]], y).predict([[0], [1]]).tolist() == list(y)


@pytest.mark.parametrize("form", [pd.Series, pd.DataFrame, lambda labels: labels])
@pytest.mark.parametrize(
    ("labels", "dtype"),
    [([True, False], "boolean"), ([2**53, 2**53 + 1], "Int64"), ([2**63, 1], "UInt64")],
)
def test_pandas_own_label_types_stay_exact(labels, dtype, form):
    predicted = IB1().fit([[0], [1]], form(pd.array(labels, dtype))).predict([[0], [1]]).tolist()
    assert [(type(p), p) for p in predicted] == [(type(label), label) for label in labels]


def test_new_classes_categories_and_kinds_may_come_in_later_batches():
    model = IB2().partial_fit(pa.table({"colour": pa.nulls(1, pa.float64())}), ["m"])
    model.partial_fit(pa.table({"colour": ["red"]}), ["z"])
    model.partial_fit(pa.table({"colour": ["blue"]}), pa.array(["a long name"]))

    assert model.classes_.tolist() == ["a long name", "m", "z"]
    assert model.sample_indices_.tolist() == [0, 1, 2]
    queries = pa.table({"colour": ["blue", "red", "green"]})
    assert model.predict(queries).tolist() == ["a long name", "z", "m"]


def test_tied_rows_vote_and_the_oldest_breaks_a_draw():
    model = IB1(shuffle=False).fit([[0], [2], [4], [4], [4]], ["z", "a", "z", "a", "a"])

    assert model.predict([[1], [4]]).tolist() == ["z", "a"]
    assert model.predict_proba([[4]]).argmax() == 0
    assert model.predict_proba([[1]]).argmax() == 1


def test_neighbours_are_given_by_training_position_with_their_scaled_distance():
    model = IB1().fit([[0], [10], [4]], ["a", "b", "a"])

    distances, positions = IB1.from_concept(model.concept_).kneighbors([[9]], 2)

    assert positions.tolist() == [[1, 2]]
    np.testing.assert_allclose(distances, [[0.1, 0.5]])


def test_changing_the_input_afterwards_does_not_change_the_model():
    X = np.array([[0.0], [1.0]])
    models = [IB1().fit(X, [0, 1]), IB1().partial_fit(X, [0, 1])]
    X[:] = X[::-1].copy()

    assert [model.predict([[0.1]])[0] for model in models] == [0, 0]


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ({"a": [1.0, np.inf], "b": ["x", "y"]}, ["p", "q"], "'a' holds inf in row 1"),
        ({"a": [1.0, "?"], "b": ["x", "y"]}, ["p", "q"], "'a' mixes types"),
        ({"a": ["1", "2"], "b": ["x", "y"]}, ["p", "q"], "'a' was numeric"),
        ({"a": [1, 2], "b": [3, 4]}, ["p", "q"], "'b' held values such as 'x'"),
        ({"a": [1, 2]}, ["p", "q"], "lacks columns seen in training: 'b'"),
        ({"a": [1, 2], "b": ["new", "y"]}, ["p", None], "1 rows have no label"),
        ({"a": [1, 2], "b": ["x", "y"]}, ["p", np.nan], "1 rows have no label"),
        ({"a": [1, 2], "b": ["x", "y"]}, [1, 2], "Labels were such as 'p'"),
        ({"a": [1, 2], "b": ["x", "y"]}, [0.5, 2], "continuous"),
        ({"a": [1, 2], "b": ["x", "y"]}, ["p"], "2 rows, but y has 1"),
    ],
)
def test_a_bad_batch_is_named_and_leaves_the_model_as_it_was(X, y, message):
    model = IB2().fit(pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}), ["p", "q"])
    before = model.concept_

    with pytest.raises(InputError, match=message):
        model.partial_fit(pd.DataFrame(X), y)

    assert model.concept_ is before
    assert set(before.schema.attributes[1].codes) == {"x", "y"}


def test_an_unknown_nominal_column_is_named():
    with pytest.raises(InputError, match="'colour'"):
        IB1(nominal=["colour"]).fit([[1], [2]], [0, 1])
