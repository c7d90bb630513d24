"""`ibl bound`."""

from decimal import Decimal

import click

from ibl_core.evaluation.bounds import coverage_bound, ib1_bound
from iblearn.cli.printing import say


@click.command(context_settings={"show_default": True})
@click.option("--attributes", "-n", type=int, required=True, help="The unit cube's dimensions.")
@click.option("--epsilon", default=0.1, help="The distance to cover within; IB1's error.")
@click.option("--gamma", default=0.1, help="The probability that may stay uncovered.")
@click.option("--delta", default=0.05, help="The chance that the bound fails.")
@click.option("--boundary", default=1.0, help="The most that the class's boundary measures.")
@click.option("--density", default=1.0, help="The most that the rows' density reaches.")
def bound(
    attributes: int, epsilon: float, gamma: float, delta: float, boundary: float, density: float
) -> None:
    """Give the two sample-size bounds of Aha, Kibler and Albert (1991).

    Both are worst cases, far above what real data needs.

    \b
    Examples:
      ibl bound --attributes 2
      ibl bound --attributes 21 --epsilon 0.05 --boundary 4
    """
    to_cover = coverage_bound(attributes, epsilon, gamma, delta)
    to_learn = ib1_bound(attributes, epsilon, delta, boundary, density)
    say(f"In {attributes:,} dimensions, with confidence 1 - {delta:g}:")
    say(f"  {_enough(to_cover)} points cover all but {gamma:g} of the cube to within {epsilon:g}.")
    say(
        f"  {_enough(to_learn)} rows give IB1 an error below {epsilon:g}, "
        f"for a boundary up to {boundary:g} and a density up to {density:g}."
    )


def _enough(limit: Decimal) -> str:
    return f"{int(limit) + 1:,}" if limit < 10**15 else f"About {limit:.2e}"
