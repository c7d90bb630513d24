"""Accuracy against rows kept, for every selector: `python -m benchmarks.frontier [PLOT.svg]`."""

import sys

import numpy as np
import pandas as pd
from matplotlib import pyplot
from sklearn.model_selection import StratifiedKFold

from benchmarks.public_data import folder, given_split, table
from ibl_core.registry import LEARNERS, build

MOST_ROWS = 3000
BUDGETS = (0.01, 0.05, 0.2)


def settings(budgets):
    for name, entry in LEARNERS.items():
        if entry.task == "regression" or name == "coreset":  # Its rows are for another model.
            continue
        learner = build(name)
        if "keep" in learner.get_params():
            yield from ((name, {"keep": keep}) for keep in budgets)
        elif hasattr(learner, "fit_resample"):
            yield name, {}


def panel_splits():
    for path in sorted(folder("panel").glob("*.csv")):
        X, y = table(path)
        rows = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
        X, y = X.iloc[rows], y[rows]
        for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y):
            yield path.stem, (X.iloc[train], y[train], X.iloc[test], y[test])


def measure(splits, budgets):
    results = []
    for dataset, (X, y, X_test, y_test) in splits:
        for name, params in settings(budgets):
            model = build(name, params).fit(X, y)
            label = f"{name} {params['keep']:.0%}" if params else name
            kept = 100 * len(model.sample_indices_) / len(y)
            results.append((dataset, name, label, kept, 100 * model.score(X_test, y_test)))
    return pd.DataFrame(results, columns=["dataset", "learner", "setting", "kept", "accuracy"])


def plot(means, path):
    pyplot.style.use("tableau-colorblind10")
    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(7, 4), layout="constrained")
    for name, points in means.groupby("learner", sort=False):
        is_curve = len(points) > 1
        axes.plot(points.kept, points.accuracy, "o-", color=None if is_curve else "#595959")
        anchor = points.iloc[len(points) // 2]
        is_crowded = not is_curve and any(
            (abs(np.log(means.kept / anchor.kept)) < 0.3)
            & (means.accuracy - anchor.accuracy).between(1e-9, 1.5)
        )
        offset = (0, -14 if is_crowded else 7)
        place = anchor.kept, anchor.accuracy
        axes.annotate(name, place, offset, textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="training rows kept", ylabel="mean accuracy on 12 data sets, %")
    ticks = [1, 2, 5, 10, 20, 50, 100]
    axes.set_xticks(ticks, [f"{tick}%" for tick in ticks])
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.margins(y=0.1)
    figure.savefig(path, metadata={"Date": None})


def show(title, frame):
    print(f"\n{title}\n{frame.to_string(float_format='%.1f')}", flush=True)


def main():
    panel = measure(panel_splits(), BUDGETS)
    means = panel.groupby(["learner", "setting"], sort=False)[["kept", "accuracy"]].mean()
    show("Means over the panel, %", means.droplevel(0))
    by_set = panel.pivot_table("accuracy", "dataset", "setting")
    show("Accuracy by data set, %", by_set[["ib1", "drop3", "condenser 5%", "condenser 1%"]])
    if sys.argv[1:]:
        plot(means.reset_index(), sys.argv[1])
    large = measure(((n, given_split(n)) for n in ("letter", "pendigits", "adult")), [0.05])
    show("At full size, %", large.pivot_table(["kept", "accuracy"], "setting", "dataset"))


if __name__ == "__main__":
    main()
