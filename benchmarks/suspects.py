"""Flip 5% of a table's labels, and count the flips in the first 100 rows of `suspects`.

python -m benchmarks.suspects FILE TARGET. With cleanlab installed, it is measured too.
"""

import sys
import tempfile
from importlib.util import find_spec

import numpy as np
import polars as pl

import iblearn

SEEDS = range(5)
LEARNERS = {"default": None, "logistic": ["logistic"], "condenser": ["condenser"]}


def cleanlab_ranking(table, target):
    """Its default: self-confidence under five-fold logistic regression."""
    from cleanlab.rank import get_label_quality_scores
    from sklearn.model_selection import cross_val_predict

    from ibl_core import registry

    labels = np.unique(table[target], return_inverse=True)[1]
    model = registry.build("logistic")
    shares = cross_val_predict(model, table.drop(target), labels, cv=5, method="predict_proba")
    return np.argsort(get_label_quality_scores(labels, shares))


def flips_found(clean, target, seed, workspace):
    flipped = np.random.default_rng(seed).choice(len(clean), len(clean) // 20, replace=False)
    labels = clean[target].to_numpy().copy()
    first, second = np.unique(labels)
    labels[flipped] = np.where(labels[flipped] == first, second, first)
    table = clean.with_columns(pl.Series(target, labels, pl.String))
    rankings = {}
    for name, learners in LEARNERS.items():
        folder = f"{workspace}/{name}{seed}"
        iblearn.run(table, target=target, learners=learners, folds=5, workspace=folder)
        found = iblearn.sql("select row_id from suspects order by rank", workspace=folder)
        rankings[name] = found["row_id"].to_numpy()
    if find_spec("cleanlab"):
        rankings["cleanlab"] = cleanlab_ranking(table, target)
    return {name: np.isin(rows[:100], flipped).sum() for name, rows in rankings.items()}


def main(file, target):
    with tempfile.TemporaryDirectory() as workspace:
        dataset = iblearn.ingest(file, target=target, workspace=workspace)
        clean = dataset.table.drop("row_id")
        found = pl.DataFrame([flips_found(clean, target, seed, workspace) for seed in SEEDS])
    print(found, found.mean())


if __name__ == "__main__":
    main(*sys.argv[1:])
