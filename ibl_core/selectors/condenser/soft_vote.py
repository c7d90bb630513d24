"""A smooth stand-in for 1-NN accuracy, and the attribute weights that raise it.

Each neighbour votes with a pull of (squared distance + blur) to the power of -`SHARPNESS`. Only
ratios of distances matter, so it acts alike in dense and sparse regions, and it rewards a wide
margin where a count of right answers would see no difference.
"""

from typing import Any

import numpy as np
from scipy.optimize import minimize

from ibl_core.arrays import Flags, Floats
from ibl_core.compiled import step

SHARPNESS = 6
_EVENNESS = 0.2
"""The penalty on log-weights that stray from their starting proportions, in rows misclassified."""
_FORGIVENESS = 1.0
"""Added inside the logarithm of a row's score, so that a hopeless row costs a bounded amount."""


@step
def pull(ratio: float) -> float:
    """A vote's strength, from the ratio of some fixed distance to the voter's."""
    return min(ratio, 1e18) ** SHARPNESS


def fit_weights(
    differences: Floats, agrees: Flags, votes: Flags, weight: Floats, start: Floats, blur: float
) -> Floats:
    """A few steps from `weight` toward weights under which agreeing neighbours outvote the rest.

    `differences` is by attribute, row and neighbour; `agrees` and `votes` by row and neighbour.
    """
    problem = differences.astype(np.float32), agrees, votes, np.log(start), blur
    reach = np.log(start)[:, None] + [-20, 20]
    steps = {"maxiter": 8}
    found = minimize(loss, np.log(weight), problem, "L-BFGS-B", True, bounds=reach, options=steps)
    fitted: Floats = np.exp(found.x)
    return fitted


def loss(
    log_weight: Floats, differences: Any, agrees: Flags, votes: Flags, centre: Floats, blur: float
) -> tuple[float, Floats]:
    """The mean loss per row, and its gradient."""
    weight, terms = np.exp(log_weight), differences.reshape(len(differences), -1)
    distance = (weight.astype(terms.dtype) @ terms).reshape(agrees.shape) + np.float64(blur)
    share = votes * (blur / distance) ** SHARPNESS
    share /= share.sum(axis=1, keepdims=True) + 1e-300
    score = (share * agrees).sum(axis=1, keepdims=True)
    slope = SHARPNESS * share * (agrees - score) / (distance * (score + _FORGIVENESS))
    stray = log_weight - centre
    stray -= stray.mean()
    scale = 1 + _FORGIVENESS
    value = _EVENNESS * stray @ stray - scale * np.log(score + _FORGIVENESS).sum()
    gradient = 2 * _EVENNESS * stray + scale * weight * (terms @ slope.ravel().astype(terms.dtype))
    return value / len(agrees), gradient / len(agrees)
