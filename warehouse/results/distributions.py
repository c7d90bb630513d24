"""Student's t and chi-squared as SQL expressions, since DuckDB has neither.

Numbered formulas are from Abramowitz and Stegun's Handbook of Mathematical Functions.
"""

import math

Z = 1.959963984540054
_T_QUANTILES = [12.70620474, 4.30265273, 3.18244631, 2.77644511, 2.57058184, 2.44691185]
_T_QUANTILES += [2.36462425, 2.30600414, 2.26215716]
_T_EXPANSION = [
    (Z**3 + Z) / 4,
    (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96,
    (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384,
    (79 * Z**9 + 776 * Z**7 + 1482 * Z**5 - 1920 * Z**3 - 945 * Z) / 92160,
]


def t_quantile(count: str) -> str:
    """The 97.5% point for the mean of `count` values.

    It is from a table, and beyond that by 26.7.5, which is then right to five decimals.
    """
    terms = [f"{g} / pow(nullif({count} - 1, 0), {n})" for n, g in enumerate(_T_EXPANSION, 1)]
    return f"coalesce(({_T_QUANTILES})[nullif({count} - 1, 0)]::double, {Z} + {' + '.join(terms)})"


def t_tails(t: str, count: str) -> str:
    """Both tails, by the finite series 26.7.3 and 26.7.4. They are one series in j."""
    angle = f"atan(abs({t}) / sqrt({count} - 1))"
    return f"""greatest(0, 1 - ({count} - 1) % 2 * 2 * {angle} / pi() - sin({angle}) * coalesce((
        select sum(pow(cos({angle}), 2 * j) * exp(lgamma(j + 0.5) - lgamma(j + 1))) / sqrt(pi())
        from (select unnest(range(({count} - 1) // 2)) + ({count} - 1) % 2 / 2 as j)), 0))"""


def normal_tails(square: str) -> str:
    """Both tails beyond the root of `square`, with small ones as exact as large ones.

    This is erfc by the trapezoidal rule, in steps of a half (Matta and Reichel, 1971).
    """
    x = f"({square} / 2)"
    terms = " + ".join(f"{math.exp(-n * n / 4):.17e} / ({n * n / 4} + {x})" for n in range(1, 13))
    return f"""case when {x} < 1e-14 then 1
        else sqrt({x}) * exp(-{x}) / pi() * (0.5 / {x} + {terms})
        - case when {x} < 4 * pi() * pi() then 2 / (exp(4 * pi() * sqrt({x})) - 1) else 0 end end"""


def chi_squared_tail(value: str, degrees: str) -> str:
    """The upper tail, by the finite series 26.4.4 and 26.4.5. They are one series in j."""
    return f"""least(1, {degrees} % 2 * {normal_tails(value)} + coalesce((
        select sum(exp(j * ln(greatest({value} / 2, 1e-300)) - {value} / 2 - lgamma(j + 1)))
        from (select unnest(range({degrees} // 2)) + {degrees} % 2 / 2 as j)), 0))"""
