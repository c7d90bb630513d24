"""The condenser beside LightGBM on all rows: `python -m benchmarks.tables [TABLE ...]`."""

import sys

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.metrics import accuracy_score, log_loss, r2_score, roc_auc_score

from benchmarks.public_data import folder
from ibl_core import Condenser, CondenserRegressor

MOST_ROWS = 16_000
SHARES = (0.01, 0.05, 0.2)
# Each table's folder, file and target. A target given by position means that there is no header.
CLASSIFICATION = {
    "adult": ("bench", "adult.data", 14),
    "letter": ("bench", "letter-recognition.data", 0),
    "magic": ("panel", "magic.csv", 10),
    "spambase": ("panel", "spambase.csv", 57),
    "satimage": ("panel", "satimage.csv", 36),
    "telco": ("tables", "telco.csv", "Churn"),
    "bank": ("tables", "bank.csv", "y"),
    "electricity": ("tables", "electricity.csv", "class"),
}
REGRESSION = {
    "abalone": ("bench", "abalone.data", 8),
    "housing": ("tables", "housing.csv", "median_house_value"),
    "diamonds": ("tables", "diamonds.csv", "price"),
}


def shuffled(place, file, target):
    header = None if isinstance(target, int) else 0
    X = pd.read_csv(folder(place) / file, header=header, skipinitialspace=True, na_values="?")
    X = X.iloc[np.random.default_rng(0).permutation(len(X))[:MOST_ROWS]]
    y = X.pop(target).to_numpy()
    return X.drop(columns="customerID", errors="ignore").rename(columns=str), y


def of_classifier(model, X, y):
    chances = model.predict_proba(X)
    return (
        100 * accuracy_score(y, model.classes_[chances.argmax(axis=1)]),
        100 * roc_auc_score(y[:, None] == model.classes_, chances),
        log_loss(y, chances, labels=model.classes_),
    )


def of_regressor(model, X, y):
    return (100 * r2_score(y, model.predict(X)),)


def compare(X, y, condenser, boosting, measure):
    """Figures on the last quarter of the rows, at each share and then for boosting."""
    cut, one_hot = len(y) * 3 // 4, pd.get_dummies(X).to_numpy(float)
    fits = [(condenser(keep=share), X) for share in SHARES] + [(boosting(verbose=-1), one_hot)]
    return [measure(model.fit(rows[:cut], y[:cut]), rows[cut:], y[cut:]) for model, rows in fits]


def show(name, figures):
    cells = (" / ".join(map(format, cell, (".1f", ".1f", ".3f"))) for cell in figures)
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main():
    for tables, *task in (
        (CLASSIFICATION, Condenser, LGBMClassifier, of_classifier),
        (REGRESSION, CondenserRegressor, LGBMRegressor, of_regressor),
    ):
        if names := [name for name in sys.argv[1:] or tables if name in tables]:
            shares = " | ".join(f"{share:.0%}" for share in SHARES)
            print(f"\n| table | {shares} | LightGBM, all rows |\n" + "|---" * 5 + "|")
            results = []
            for name in names:
                results.append(compare(*shuffled(*tables[name]), *task))
                show(name, results[-1])
            show("**mean**", np.mean(results, axis=0))


if __name__ == "__main__":
    main()
