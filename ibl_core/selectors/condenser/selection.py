"""Choosing the rows to keep: one from each cluster, such that their labels mislead no model.

Clusters are found by k-means in the learned space, and are denser where the class is in doubt.
Each then gives one of its central rows. They are chosen so that their residuals, label less
prediction, cancel out in every region and direction (kernel herding: Chen, Welling and Smola,
2010). The rows then have less of the label noise that misleads a model trained on a random few.
"""

import numpy as np
from scipy import sparse

from ibl_core.arrays import Floats, Ints, Singles
from ibl_core.concept import members_by_class
from ibl_core.selectors.condenser.embedding import Slots, embed
from ibl_core.selectors.condenser.examples import Examples
from ibl_core.selectors.condenser.renewal import Start, renewed
from ibl_core.threads import blocks

_MOST_CLUSTERS = 256
"""In one run of k-means. For more, the rows are first halved, which keeps the time linear."""
_ROUNDS = 5
_DOUBT = 0.5
_CANDIDATES = 8
_FEATURES = 128
_PASSES = 3


def choose(
    table: Slots,
    examples: Examples,
    places: Singles,
    expected: Singles,
    budget: int,
    rng: np.random.Generator,
    start: Start | None,
) -> Ints:
    """`budget` rows, ascending, and some of every class. `expected` are the predicted targets."""
    if budget >= len(places):
        return np.arange(len(places))
    density = examples.weights
    if not examples.is_numeric:
        doubt = np.maximum(1 - np.square(expected).sum(axis=1), 0) + 1e-6
        density = density * (doubt / doubt.mean() + 0.1) ** _DOUBT
    clusters = _clusters(places, density, np.arange(len(places)), budget, rng)
    candidates = np.concatenate(clusters)
    features = _features(table, examples.slots[candidates], places[candidates], rng)
    residuals = examples.targets[candidates] - expected[candidates]
    kept = candidates[_herd(features, residuals, np.array([len(rows) for rows in clusters]))]
    if start:
        kept = renewed(start, kept, places)
    if not examples.is_numeric:
        _include_every_class(kept, examples.labels(), expected)
    return np.sort(kept)


def _clusters(
    places: Singles, density: Floats, rows: Ints, count: int, rng: np.random.Generator
) -> list[Ints]:
    """The most central few of `rows` in each of `count` clusters."""
    own = places[rows] - places[rows].mean(axis=0)
    if count <= _MOST_CLUSTERS:
        return [rows[members] for members in _k_means(own, density[rows], count, rng)]
    widest = np.linalg.eigh(own.T @ own)[1][:, -1]
    rows, half = rows[np.argsort(own @ widest, kind="stable")], count // 2
    mass = density[rows].cumsum()
    cut = np.clip(np.searchsorted(mass, mass[-1] * half / count), half, len(rows) - count + half)
    first = _clusters(places, density, rows[:cut], half, rng)
    return first + _clusters(places, density, rows[cut:], count - half, rng)


def _k_means(places: Singles, density: Floats, count: int, rng: np.random.Generator) -> list[Ints]:
    rows = np.arange(len(places))
    centres = places[np.argsort(np.log(rng.exponential(size=len(rows))) - np.log(density))[:count]]
    for _ in range(_ROUNDS):
        lengths = np.square(centres).sum(axis=1) / 2
        cluster = np.concatenate(
            [
                (lengths - places[part] @ centres.T).argmin(axis=1)
                for part in blocks(len(rows), 1024)
            ]
        )
        members = sparse.csr_array((density, (cluster, rows)), (count, len(rows)))
        mass = members.sum(axis=1)
        centres[mass > 0] = (members @ places)[mass > 0] / mass[mass > 0, None]
    order = np.argsort(np.square(places - centres[cluster]).sum(axis=1), kind="stable")
    clusters = [order[members] for members in members_by_class(cluster[order])]
    while len(clusters) < count:  # Equal rows leave some empty.
        largest = clusters.pop(int(np.argmax([len(members) for members in clusters])))
        clusters += [largest[::2], largest[1::2]]
    return [members[:_CANDIDATES] for members in clusters]


def _features(table: Slots, slots: Floats, places: Singles, rng: np.random.Generator) -> Singles:
    """What a linear model sees of the rows, and Gaussian kernels on that and on their places."""
    directions = rng.standard_normal((len(table.level), _FEATURES), np.float32)
    by_level = directions[1 + table.attribute] * table.level[:, None]
    plain = _unit(embed(slots, np.where(table.is_category[:, None], directions / 2, by_level)))
    features = [plain]
    for vectors, sharpness in ((plain, 1.5), (_unit(places), 2.0)):
        waves = sharpness * rng.standard_normal((vectors.shape[1], _FEATURES), np.float32)
        phases = 2 * np.pi * rng.random(_FEATURES, np.float32)
        features.append(np.cos(vectors @ waves + phases) * (2 / _FEATURES) ** 0.5)
    return np.hstack(features)


def _unit(vectors: Singles) -> Singles:
    centred = vectors - vectors.mean(axis=0)
    unit: Singles = centred / np.sqrt(np.square(centred).sum(axis=1).mean() + 1e-12)
    return unit


def _herd(features: Singles, residuals: Singles, sizes: Ints) -> Ints:
    """One from each run of candidates, so that the sum of features × residuals is small."""
    starts = sizes.cumsum() - sizes
    chosen: Ints = starts.copy()
    total = features[chosen].T @ residuals[chosen]
    alone = np.einsum("ij,ij->i", features, features) * np.square(residuals).sum(axis=1)
    for at in np.tile(np.flatnonzero(sizes > 1), _PASSES):
        run = slice(starts[at], starts[at] + sizes[at])
        total -= features[chosen[at], :, None] * residuals[chosen[at]]
        costs = 2 * (features[run] @ total * residuals[run]).sum(axis=1) + alone[run]
        chosen[at] = starts[at] + costs.argmin()
        total += features[chosen[at], :, None] * residuals[chosen[at]]
    return chosen


def _include_every_class(kept: Ints, labels: Ints, expected: Singles) -> None:
    """A class with no row puts its surest in place of one of the class that has most."""
    for label in np.setdiff1d(labels, labels[kept]):
        members = np.flatnonzero(labels == label)
        crowded = np.flatnonzero(labels[kept] == np.bincount(labels[kept]).argmax())
        leaving = crowded[expected[kept[crowded], label].argmax()]
        kept[leaving] = members[expected[members, label].argmax()]
