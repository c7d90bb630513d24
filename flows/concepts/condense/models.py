"""Other kinds of model, to measure kept rows as a training set. Each is at its usual settings."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ibl_core.data.batch import blank_schema, encode
from ibl_core.data.tables import Columns

from ....warehouse.datasets.labelled_rows import LabelledRows

MODELS = {"logistic": "logistic regression", "forest": "random forest"}
_MOST_CATEGORIES = 100


def predict_with(
    model: str, train: LabelledRows, test: LabelledRows, seed: int
) -> NDArray[np.integer]:
    """The test rows' class codes, by a model that has seen nothing but the training rows."""
    from sklearn.exceptions import ConvergenceWarning

    if len(np.unique(train.codes)) == 1:
        return np.full(len(test), train.codes[0])
    columns = Columns.of(train.attributes)
    values, schema = encode(columns, blank_schema(columns, None), learning=True)
    queries, _ = encode(Columns.of(test.attributes), schema, learning=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        # A small subset has about as many classes as rows, which looks like regression to it.
        warnings.filterwarnings("ignore", "The number of unique classes")
        pipeline = _pipeline(model, schema.nominal, seed).fit(values, train.codes)
    return np.asarray(pipeline.predict(queries))


def _pipeline(model: str, nominal: NDArray[np.bool_], seed: int) -> Any:
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        StandardScaler(),
    )
    categories = OneHotEncoder(
        handle_unknown="ignore", max_categories=_MOST_CATEGORIES, sparse_output=False
    )
    estimators = {
        "logistic": LogisticRegression(max_iter=1000),
        "forest": RandomForestClassifier(n_jobs=-1, random_state=seed % 2**32),
    }
    prepared = make_column_transformer((numbers, ~nominal), (categories, nominal))
    return make_pipeline(prepared, estimators[model])
