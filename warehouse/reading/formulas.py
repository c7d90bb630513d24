"""The apostrophe that stops a spreadsheet from running a cell, and its exact inverse.

Text that already has apostrophes before a formula gains one more, so every text reads back.
"""

import polars as pl

_FORMULA = r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r])"  # noqa: RUF001
_SIGNED_NUMBER = r"^[+-][0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?$"


def guard(texts: pl.Series) -> pl.Series:
    risky = texts.str.contains(f"^{_FORMULA}") & ~texts.str.contains(_SIGNED_NUMBER)
    return ("'" + texts).zip_with(risky, texts).alias(texts.name) if risky.any() else texts


def unguard(texts: pl.Expr) -> pl.Expr:
    return texts.str.replace(f"^'({_FORMULA})", "${1}")
