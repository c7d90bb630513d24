"""Coresets: `python -m benchmarks.coresets chart [PLOT.svg] | search | skew | large`.

Times are CPU seconds.
"""

import resource
import sys
import time
import warnings

import numpy as np
import pandas as pd
from imblearn import under_sampling
from lightgbm import LGBMClassifier
from matplotlib import pyplot
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_argmin, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.public_data import given_split
from benchmarks.tables import CLASSIFICATION, shuffled
from ibl_core import Coreset, RandomSubset

SHARES = (0.01, 0.02, 0.05, 0.1, 0.2)
CHARTED = ("magic", "spambase")
MODELS = (lambda: LGBMClassifier(verbose=-1), LogisticRegression, SVC)
GRID = {"C": [0.3, 1, 3, 10, 30, 100], "gamma": [0.003, 0.01, 0.03, 0.1, 0.3]}


def standardised(X, y, X_test, y_test):
    both = pd.get_dummies(pd.concat([X, X_test])).to_numpy(float)
    both = np.nan_to_num(StandardScaler().fit(both[: len(X)]).transform(both))
    return both[: len(X)], y, both[len(X) :], y_test


def split(name):
    X, y = shuffled(*CLASSIFICATION[name])
    cut, y = len(y) * 3 // 4, np.unique(y, return_inverse=True)[1]
    return standardised(X[:cut], y[:cut], X[cut:], y[cut:])


def timed(work, *arguments, **keywords):
    started = time.process_time()
    return work(*arguments, **keywords), time.process_time() - started


def chosen(selector, X, y):
    return selector.fit(X, y).sample_indices_, getattr(selector, "sample_weight_", None)


def medoids(X, y, share):
    """Of each class, the row nearest to each centre of k-means."""
    rows = []
    for own in (np.flatnonzero(y == label) for label in np.unique(y)):
        means = KMeans(max(int(share * len(own)), 1), init="random", n_init=1, random_state=0)
        rows.append(own[pairwise_distances_argmin(means.fit(X[own]).cluster_centers_, X[own])])
    return np.unique(np.concatenate(rows)), None


def sampled(sampler, X, y, quotas):
    """A sampler may return more rows than it is asked for. Those are cut at random."""
    sampler.set_params(sampling_strategy=quotas).fit_resample(X, y)
    rows = np.random.default_rng(0).permutation(sampler.sample_indices_)
    return np.concatenate([rows[y[rows] == label][:n] for label, n in quotas.items()]), None


def selections(X, y, share):
    """Each way's rows and weights, for each model."""
    labels, counts = np.unique(y, return_counts=True)
    quotas = dict(zip(labels, np.maximum(share * counts, 1).astype(int), strict=True))
    even = dict.fromkeys(labels, int(share * len(y) / len(labels)))
    hardness = under_sampling.InstanceHardnessThreshold(
        estimator=LogisticRegression(), cv=3, random_state=0
    )
    rows, weights = chosen(RandomSubset(share), X, y)
    shared = {
        "coreset for any model": chosen(Coreset(share), X, y),
        "k-means medoids": medoids(X, y, share),
        "random": (rows, weights),
        "random, weighted as a coreset": (rows, np.full(len(rows), share**-0.5)),
        "RandomUnderSampler": sampled(
            under_sampling.RandomUnderSampler(random_state=0), X, y, even
        ),
        "NearMiss": sampled(under_sampling.NearMiss(), X, y, quotas),
        "InstanceHardnessThreshold": sampled(hardness, X, y, quotas),
    }
    own = [chosen(Coreset(share, make()), X, y) for make in MODELS]
    return {"coreset for the model": own} | {way: [s] * len(MODELS) for way, s in shared.items()}


def chart(path=None):
    found = []
    for X, y, *test in map(split, CHARTED):
        found += [("all rows", 1, make().fit(X, y).score(*test)) for make in MODELS]
        for share in SHARES:
            for way, each in selections(X, y, share).items():
                for make, (rows, weights) in zip(MODELS, each, strict=True):
                    model = make().fit(X[rows], y[rows], sample_weight=weights)
                    found.append((way, share, model.score(*test)))
    frame = pd.DataFrame(found, columns=["way", "share", "accuracy"])
    means = 100 * frame.pivot_table("accuracy", "way", "share", sort=False)
    print(means.to_string(float_format="%.1f"))
    if path:
        plot(means, path)


def plot(means, path):
    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "coresets"}
    figure, axes = pyplot.subplots(figsize=(8, 4.6), layout="constrained")
    axes.axhline(means.loc["all rows", 1], color="black", linestyle=":", label="all rows")
    for (way, line), marker in zip(means.drop("all rows").iterrows(), "oos^vDxP", strict=True):
        width = 2.5 if way.startswith("coreset") else 1.2
        axes.plot(SHARES, line[list(SHARES)], marker=marker, linewidth=width, label=way)
    axes.set(xscale="log", xlabel="training rows kept", ylabel="mean accuracy, %")
    axes.set_xticks(SHARES, [f"{share:.0%}" for share in SHARES])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, metadata={"Date": None})


def search():
    """The parameters are chosen on some rows, and the model is then trained on all."""
    X, y, *test = standardised(*given_split("pendigits"))

    def best(rows, weights):
        grid = GridSearchCV(SVC(), GRID, cv=3, refit=False)
        return grid.fit(X[rows], y[rows], sample_weight=weights).best_params_

    for way, select in {
        "coreset": lambda: chosen(Coreset(0.05, "svm"), X, y),
        "random rows": lambda: chosen(RandomSubset(0.05), X, y),
        "all rows": lambda: (slice(None), None),
    }.items():
        selection, choosing = timed(select)
        params, searching = timed(best, *selection)
        accuracy = 100 * SVC(**params).fit(X, y).score(*test)
        print(f"{way}: {choosing:.1f} s + {searching:.1f} s, {params}, accuracy {accuracy:.1f}")


def skew():
    """LightGBM's mean probability, on adult with its positives thinned to 4.9%."""
    X, y, X_test, y_test = standardised(*given_split("adult"))
    (X, y), (X_test, y_test) = thinned(X, y == ">50K"), thinned(X_test, y_test == ">50K")
    for way, (rows, weights) in {
        "all rows": (slice(None), None),
        "random rows": chosen(RandomSubset(), X, y),
        "for LightGBM": chosen(Coreset(model=MODELS[0]()), X, y),
        "for boosting": chosen(Coreset(model="boosting"), X, y),
        "for any": chosen(Coreset(), X, y),
    }.items():
        model = MODELS[0]().fit(X[rows], y[rows], sample_weight=weights)
        chances = model.predict_proba(X_test)[:, 1]
        print(f"{way}: mean {chances.mean():.1%}, AUC {roc_auc_score(y_test, chances):.1%}")


def thinned(X, y):
    kept = ~y | (np.cumsum(y) <= (~y).sum() * 0.049 / 0.951)
    return X[kept], y[kept]


def large():
    X, y = make_classification(
        1_020_000, 20, n_informative=12, n_clusters_per_class=8, flip_y=0.05, random_state=0
    )
    test, X, y = (X[-20_000:], y[-20_000:]), X[:-20_000], y[:-20_000]
    model, fitting = timed(MODELS[0]().fit, X, y)
    (rows, weights), choosing = timed(chosen, Coreset(model="boosting"), X, y)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"LightGBM {fitting:.1f} s, selection {choosing:.1f} s, peak {peak:.1f} GB")
    kept = MODELS[0]().fit(X[rows], y[rows], sample_weight=weights).score(*test)
    random = MODELS[0]().fit(X[: len(rows)], y[: len(rows)]).score(*test)
    print(f"accuracy: all rows {model.score(*test):.1%}, kept {kept:.1%}, random {random:.1%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    {part.__name__: part for part in (chart, search, skew, large)}[sys.argv[1]](*sys.argv[2:])
