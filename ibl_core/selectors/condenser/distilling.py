"""A whole fit: the teacher, then the rows to keep, then their vote."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from ibl_core.arrays import Floats, Ints, Singles
from ibl_core.data.schema import Schema
from ibl_core.flattening import plain_metric
from ibl_core.search.index import Index
from ibl_core.selectors.condenser.embedding import Lookup, Slots, embed, lay_out
from ibl_core.selectors.condenser.examples import Examples
from ibl_core.selectors.condenser.renewal import Start
from ibl_core.selectors.condenser.selection import choose
from ibl_core.selectors.condenser.teacher import Teacher
from ibl_core.selectors.condenser.training import Model, Schedule
from ibl_core.selectors.condenser.vote import VOTERS, Vote

_COMMON_ROWS = 20
_COMMON_SHARE = 0.01
"""A category that no kept row has keeps a vector only with so many rows, and such a share."""
_MADE_UP_PER_ROW = 8
_MOST_MADE_UP = 100_000
_MOST_MADE_UP_CELLS = 10_000_000
_REAL_SHARE = 0.25
"""Of a batch, at the least. The rest is made up."""
_LABEL_SHARE = 0.3
"""Of a real row's target. The rest is the teacher's prediction."""
_STRAY_SHARE = 0.05
"""Of a made-up row's values: those that come from any row, and not from its two parents."""
_MOST_ROWS_FOR_STEPS = 50_000
_STEPS = 15
"""Times the square root of the rows."""
_DECAY = (0.03, 0.03, 0.04, 0.003)
_MOST_IN_TRAINING = 1200
"""Each step measures its batch against every kept row, so beyond this the rest join afterwards."""
_MOST_PAIRS = 4_000_000_000
"""Of kept rows and examples, in the search that fits their scores. It would grow as a square."""
_RIDGE = 0.03
_SOLVER = {"maxiter": 25}


class Distilled(NamedTuple):
    kept: Ints
    lookup: Lookup
    vectors: Singles
    scores: Floats
    importance: Floats


def distil(
    schema: Schema,
    values: Floats,
    targets: Singles,
    weights: Floats,
    is_numeric: bool,
    budget: int,
    rng: np.random.Generator,
    start: Start | None,
) -> Distilled:
    """The arguments are as in `Examples`, with every weight positive."""
    lookup, table = lay_out(schema, values)
    real = Examples(lookup.slots(schema, values), targets, weights / weights.mean(), is_numeric)
    teacher = Teacher.fitted(table, real, rng)
    taught = teacher.mean_scores(real.slots)
    places = embed(real.slots, teacher.model.vectors())
    kept = choose(table, real, places, real.expected(taught), budget, rng, start)

    examples = _with_made_up_rows(real, taught, teacher, rng)
    rare = _rare_categories(table, real.slots, kept)
    for at in np.unique(table.attribute[rare]):
        examples.slots[np.isin(examples.slots[:, at], rare), at] = 0

    first = np.sort(rng.permutation(kept)[:_MOST_IN_TRAINING])
    schedule = Schedule(
        int(_STEPS * min(len(values), _MOST_ROWS_FOR_STEPS) ** 0.5), np.array(_DECAY)
    )
    model = teacher.model.keeping(real.slots[first], taught[first])
    model = model.trained(examples, np.full(len(examples.slots), -1), schedule, rng)
    vectors = model.vectors()
    scores = model.scores if len(first) == len(kept) else _all_scores(model, examples, kept, rng)
    importance = _importance(examples.slots[: len(values)], vectors)
    return Distilled(
        kept,
        lookup.without(rare),
        np.delete(vectors, rare, axis=0),
        scores.astype(float),
        importance,
    )


def _with_made_up_rows(
    real: Examples, taught: Singles, teacher: Teacher, rng: np.random.Generator
) -> Examples:
    """Each made-up row mixes the values of two near rows with a few of any row's, much as in MUNGE
    (Buciluă, Caruana and Niculescu-Mizil, 2006). The real rows come first."""
    rows, width = real.slots.shape
    widest = max(width, real.targets.shape[1])
    count = min(_MADE_UP_PER_ROW * rows, _MOST_MADE_UP, _MOST_MADE_UP_CELLS // widest + 1)
    parents = real.draw(count, rng)
    distinct, place = np.unique(parents, return_inverse=True)
    region = teacher.model.strongest_voters(real.slots[distinct])[place]
    parents = parents[np.argsort(region, kind="stable")]
    sizes = np.bincount(region)
    starts = np.repeat(sizes.cumsum() - sizes, sizes)
    partners = parents[starts + rng.integers(np.repeat(sizes, sizes))]
    draws = rng.random((count, width), np.float32)
    sources = np.where(draws < (1 + _STRAY_SHARE) / 2, partners[:, None], parents[:, None])
    sources[draws < _STRAY_SHARE] = rng.choice(parents, int((draws < _STRAY_SHARE).sum()))
    slots = np.take_along_axis(real.slots, sources, axis=0)
    weight = min(rows * (1 - _REAL_SHARE) / _REAL_SHARE / count, 1.0)
    targets = real.expected(teacher.scores(slots))
    made_up = Examples(slots, targets, np.full(count, weight), real.is_numeric)
    softened = _LABEL_SHARE * real.targets + (1 - _LABEL_SHARE) * real.expected(taught)
    return real._replace(targets=softened).followed_by(made_up)


def _rare_categories(table: Slots, slots: Floats, kept: Ints) -> Ints:
    """The slots of categories whose text a concept would expose, were they to keep a vector."""
    categories = slots[:, np.unique(table.attribute[table.is_category])].astype(np.int64)
    counts = np.bincount(categories.ravel(), minlength=len(table.level))
    is_rare = table.is_category & (counts < max(_COMMON_ROWS, _COMMON_SHARE * len(slots)))
    is_rare[categories[kept]] = False
    return np.flatnonzero(is_rare)


def _all_scores(model: Model, examples: Examples, kept: Ints, rng: np.random.Generator) -> Floats:
    """Scores for more rows than `model` has, in its space, near what it predicts for them."""
    vectors, start = model.vectors(), model.predict(examples.slots[kept]).astype(float)
    places = embed(examples.slots[kept], vectors).astype(float)
    most = _MOST_PAIRS // len(kept)
    if len(examples.slots) > most:
        examples = examples.take(rng.choice(len(examples.slots), most, replace=False))
    queries = embed(examples.slots, vectors).astype(float)
    vote = Vote.of(*Index(places, plain_metric(places)).nearest(queries, VOTERS), len(kept))
    starts = np.arange(0, vote.voters.size + 1, VOTERS)
    shape = len(queries), len(kept)
    shares = sparse.csr_array((vote.shares.ravel(), vote.voters.ravel(), starts), shape)

    def loss(change: Floats) -> tuple[float, Floats]:
        scores = shares @ (start + change.reshape(start.shape))
        errors = (examples.expected(scores) - examples.targets) * examples.weights[:, None]
        value = examples.loss(scores) + _RIDGE * float(change @ change) / 2
        return value, (shares.T @ errors).ravel() + _RIDGE * change

    found = minimize(loss, np.zeros(start.size), method="L-BFGS-B", jac=True, options=_SOLVER)
    scores: Floats = start + found.x.reshape(start.shape)
    return scores


def _importance(slots: Floats, vectors: Singles) -> Floats:
    """The variance of each attribute's vectors, as a share of the sum."""
    sample = slots[:2000]
    variances = np.array(
        [embed(column[:, None], vectors).var(axis=0, dtype=float).sum() for column in sample.T]
    )
    shares: Floats = variances / (variances.sum() or 1)
    return shares
