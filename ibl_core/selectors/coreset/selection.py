"""The rounds that add rows to a coreset, and the steps that then fit their weights."""

from contextlib import suppress

import numpy as np

from ibl_core.arrays import Floats, Ints
from ibl_core.concept import members_by_class
from ibl_core.learners.models import is_slow_with_weights
from ibl_core.selectors.coreset.objectives import Objective, first_chances, next_chances
from ibl_core.selectors.coreset.students import ModelError, Student

_FIRST_SHARE = 0.2
_ROUNDS, _WEIGHT_STEPS = 12, 5
_LARGE_BUDGET = 10_000
_ROUNDS_IF_LARGE = 4
_UNWEIGHTED_EVERY = 3
_FEWEST_PICKS = 8
_DRAWS_PER_PICK = 4
_PICKS_AT_ONCE = 200
_WEIGHT_STEP = 0.3
_CLASS_STEPS = 3
_TOLERATED_SKEW = 0.05


def select(
    objective: Objective,
    students: list[Student],
    budget: int,
    scale: float | None,
    rng: np.random.Generator,
) -> tuple[Ints, Floats]:
    """The rows and their weights, whose mean is `scale`. Without one, all weights are 1."""
    is_large = budget > _LARGE_BUDGET
    rounds = _ROUNDS_IF_LARGE if is_large else min(_ROUNDS, budget // _FEWEST_PICKS + 1)
    # It gains little by them, so it gets weights only if its probabilities are skewed without.
    is_sparing = scale is not None and all(is_slow_with_weights(s.estimator) for s in students)
    scale = 1 if is_sparing else scale
    kept = _rows(objective, students, budget, rounds, scale, rng)
    if scale is None:
        students[0].scores(kept, None)  # A model that cannot be fitted on them is refused.
        return kept, np.ones(budget)
    weights = np.full(budget, float(scale))
    if len(students) == 1 and not (is_large or is_sparing):
        weights = _row_weights(objective, students[0], kept, weights)
    tolerated = _TOLERATED_SKEW * (2 if is_sparing else 1)
    if skewable := [student for student in students if student.gives_probabilities]:
        weights = _class_weights(objective, skewable, kept, weights, tolerated)
    return kept, weights


def _rows(
    objective: Objective,
    students: list[Student],
    budget: int,
    rounds: int,
    scale: float | None,
    rng: np.random.Generator,
) -> Ints:
    """Several models take the rounds in turn."""
    chances = first_chances(objective)
    typical = chances * rng.uniform(0.5, 1, len(chances))
    kept = np.array([own[typical[own].argmax()] for own in members_by_class(objective.strata)])
    goals = np.unique(np.linspace(_FIRST_SHARE * budget, budget, rounds + 1).round().astype(int))
    for left, goal in zip(range(len(goals) - 1, -1, -1), goals.tolist(), strict=True):
        if goal <= len(kept):
            continue
        if goal > goals[0]:
            cycle, turn = divmod(left, len(students))
            # Some fits are unweighted, so that the rows also serve without their weights.
            weights = (
                None
                if scale is None or cycle % _UNWEIGHTED_EVERY == 1
                else np.full(len(kept), scale)
            )
            with suppress(ModelError):  # Some models need more rows than the first rounds have.
                gap = objective.gap(students[turn].scores(kept, weights))
                chances = next_chances(objective, gap, kept, goal)
        picked = _spread(objective.leaves.cells, chances, kept, goal - len(kept), rng)
        kept = np.concatenate([kept, picked])
    return np.sort(kept)


def _spread(cells: Ints, chances: Floats, kept: Ints, count: int, rng: np.random.Generator) -> Ints:
    """New rows that fill the leaves as `chances` do, more evenly than a draw would.

    Several times too many are drawn, and kernel herding (Chen, Welling and Smola, 2010) picks.
    """
    keys = np.log(chances + 1e-300) + rng.gumbel(size=len(chances))
    keys[kept] = -np.inf
    drawn = np.argsort(-keys, kind="stable")[: min(_DRAWS_PER_PICK * count, len(keys) - len(kept))]
    due = np.bincount(cells.ravel(), np.repeat(chances, cells.shape[1])) * count
    groups, picked = -(-count // _PICKS_AT_ONCE), []
    for group in range(groups):
        rows = drawn[group::groups]
        own = cells[rows]
        lack = due[own].sum(axis=1)
        for _ in range(group, count, groups):
            best = lack.argmax()
            picked.append(rows[best])
            due[own[best]] -= 1
            lack -= (own == own[best]).sum(axis=1)
            lack[best] = -np.inf
    return np.array(picked)


def _row_weights(objective: Objective, student: Student, kept: Ints, weights: Floats) -> Floats:
    """A step is taken only if it brings the model nearer the reference, and is halved if not."""
    gap, step = objective.gap(student.scores(kept, weights)), _WEIGHT_STEP
    for _ in range(_WEIGHT_STEPS):
        pull = gap.pull[kept] / (gap.pull[kept].std() + 1e-12)
        tried = _reweighted(weights, np.exp(step * np.clip(pull, -3, 3)))
        if (new := objective.gap(student.scores(kept, tried))).loss < gap.loss:
            weights, gap = tried, new
        else:
            step /= 2
    return weights


def _class_weights(
    objective: Objective, students: list[Student], kept: Ints, weights: Floats, tolerated: float
) -> Floats:
    """Weights under which the mean probability of each class is nearer its share."""
    shares, least, power = objective.shares, np.inf, 1.5
    tried = weights
    for _ in range(_CLASS_STEPS + 1):
        means = [student.scores(kept, tried).values.mean(axis=0) for student in students]
        found = np.log(shares / (np.mean(means, axis=0) + 1e-12))
        # As a share of the class, for the rarer of two; a tiny class cannot outweigh the rest.
        skew = np.sqrt(shares @ found**2 / (1 - shares.max()))
        if skew < least:
            weights, least, shortfall = tried, skew, found
        else:  # Rows near a linear model's boundary move it far.
            power /= 4
        if least < tolerated:
            break
        factors = np.exp(np.clip(power * shortfall, -1.4, 1.4))
        tried = _reweighted(weights, factors[objective.strata[kept]])
    return weights


def _reweighted(weights: Floats, factors: Floats) -> Floats:
    changed: Floats = weights * factors
    return changed * float(weights.sum() / changed.sum())
