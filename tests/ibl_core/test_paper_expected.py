"""The exact results recorded for the paper's data sets."""

import json
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from ibl_core.registry import build

PAPER = Path(os.environ.get("IBL_SHARED_DATA", "absent")) / "paper"
EXPECTED = json.loads((PAPER / "expected.json").read_text()) if PAPER.is_dir() else {}


@pytest.mark.parametrize("case", EXPECTED)
def test_stored_rows_retained_rows_and_score_match(case):
    file, learner, missing = case.split()
    table = pl.read_csv(PAPER / file, has_header=False, null_values="?", infer_schema_length=None)
    table = table[97 * np.arange(len(table)) % len(table)]
    if file.startswith("house"):
        X, y = table[:, 1:], table[:, 0].to_numpy()
    else:
        X, y = table[:, :-1], table[:, -1].to_numpy() > 0

    params = {"missing": missing.removeprefix("missing="), "shuffle": False, "scaling": "range"}
    model = build(learner, params | ({"fallback": False} if learner == "ib3" else {}))
    model.fit(X[:250], y[:250])

    assert {
        "stored": model.stored_indices_.tolist(),
        "retained": model.sample_indices_.tolist(),
        "correct": (model.predict(X[250:]) == y[250:]).sum(),
    } == EXPECTED[case]
