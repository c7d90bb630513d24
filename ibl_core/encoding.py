"""Mixed rows as the numeric matrix that other libraries' models take."""

import warnings
from collections.abc import Iterable

import numpy as np

from ibl_core.arrays import Flags, Floats
from ibl_core.data.vectors import pooled

MOST_CATEGORIES = 100
_REACH = 1e30  # Within float32, which trees work in.


class Encoding:
    """Standardised numbers, a flag for each that was ever missing, and one-hot categories.

    A missing number becomes the median. Of a column's categories, the commonest have a column each.
    The numbers of each of the `vectors` share one spread.
    """

    def __init__(self, nominal: Flags, rows: Floats, vectors: Iterable[slice] = ()) -> None:
        self._numeric = np.flatnonzero(~nominal)
        numbers = rows[:, self._numeric]
        self._gapped = self._numeric[np.isnan(numbers).any(axis=0)]
        with warnings.catch_warnings(action="ignore"):  # A column may have no value.
            self._centre = np.nan_to_num(np.nanmedian(numbers, axis=0))
            unit = np.nanmax(np.abs(numbers), axis=0)  # Or the squares could overflow.
            spread = np.zeros(len(nominal))
            spread[self._numeric] = np.nanstd(numbers / unit, axis=0) * unit
        spread = pooled(spread, vectors)[self._numeric]
        self._spread = np.where(spread > 0, spread, 1)
        self._categories = {at: _commonest(rows[:, at]) for at in np.flatnonzero(nominal)}

    def apply(self, rows: Floats) -> Floats:
        with np.errstate(over="ignore"):
            numbers = (rows[:, self._numeric] - self._centre) / self._spread
        np.nan_to_num(np.clip(numbers, -_REACH, _REACH, out=numbers), copy=False)
        flags = [rows[:, [at]] == codes for at, codes in self._categories.items()]
        return np.hstack([numbers, np.isnan(rows[:, self._gapped]), *flags])


def _commonest(codes: Floats) -> Floats:
    found, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    return (
        found[np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]] if len(found) else np.zeros(1)
    )
