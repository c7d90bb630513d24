"""Public data sets for benchmarks, from the folder that IBL_SHARED_DATA names."""

import os
import sys
from pathlib import Path

import pandas as pd


def is_available():
    return "IBL_SHARED_DATA" in os.environ


def folder(name):
    if not is_available():
        sys.exit("Set IBL_SHARED_DATA to the data folder that docs/performance.md describes.")
    return Path(os.environ["IBL_SHARED_DATA"], name)


def table(path, target=-1, header=False):
    """X and y from a UCI or KEEL file, or a CSV file with a header."""
    names_at = 0 if header else None
    X = pd.read_csv(path, header=names_at, skipinitialspace=True, na_values="?", comment="|")
    y = X.pop(X.columns[target]).astype(str).str.rstrip(".").to_numpy()
    return X.rename(columns=str), y


def given_split(name):
    """Training and test rows, as the set's donors divided them."""
    bench = folder("bench")
    if name == "letter":
        X, y = table(bench / "letter-recognition.data", target=0)
        return X[:16_000], y[:16_000], X[16_000:], y[16_000:]
    train, test = {"adult": ("data", "test"), "pendigits": ("tra", "tes")}[name]
    return *table(bench / f"{name}.{train}"), *table(bench / f"{name}.{test}")
