"""The two sample-size bounds of Aha, Kibler and Albert (1991).

They pass the range of floats within a few dozen attributes, so they are worked in decimals.
"""

import decimal
from decimal import Decimal

from ibl_core.errors import InputError

MOST_ATTRIBUTES = 1_000_000
_WIDE = decimal.Context(prec=50, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)


def coverage_bound(attributes: int, epsilon: float, gamma: float, delta: float) -> Decimal:
    """With more points than this, and with confidence 1 − δ, all of the unit cube but a part of
    probability γ lies within ε of a point.

    >>> int(coverage_bound(2, epsilon=0.1, gamma=0.1, delta=0.05))
    18926
    """
    _require_shares(gamma=gamma)
    with decimal.localcontext(_WIDE):
        return _rows(attributes, Decimal(1), epsilon, delta) / _exact(gamma)


def ib1_bound(
    attributes: int, epsilon: float, delta: float, boundary: float, density: float
) -> Decimal:
    """With more rows than this, and with confidence 1 − δ, IB1's error is below ε, for a class
    whose boundary measures at most `boundary`, under a density of at most `density`."""
    if not (0 < boundary < float("inf") and 0 < density < float("inf")):
        raise InputError("The boundary and the density must be positive and finite.")
    with decimal.localcontext(_WIDE):
        fineness = 4 * _exact(boundary) * _exact(density)
        return 2 * _rows(attributes, fineness, epsilon, delta) / _exact(epsilon)


def _rows(attributes: int, fineness: Decimal, epsilon: float, delta: float) -> Decimal:
    """k·ln(k / δ), for the k cells of a grid over the cube."""
    if not 1 <= attributes <= MOST_ATTRIBUTES:
        raise InputError(f"The number of attributes must be from 1 to {MOST_ATTRIBUTES:,}.")
    _require_shares(epsilon=epsilon, delta=delta)
    side = fineness * Decimal(attributes).sqrt() / _exact(epsilon)
    cells = side.to_integral_value(decimal.ROUND_CEILING) ** attributes
    return cells * (cells / _exact(delta)).ln()


def _exact(number: float) -> Decimal:
    """As it was typed: the float nearest 0.3 would put 3 / 0.3 above 10."""
    return Decimal(str(number))


def _require_shares(**shares: float) -> None:
    for name, share in shares.items():
        if not 0 < share < 1:
            raise InputError(f"{name} must be between 0 and 1, and is {share}.")
