"""Finding an attribute that alone gives the class away, on a sample of the rows."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

_SAMPLE_ROWS = 5_000
_SAMPLE_CELLS = 2_000_000
_MOST_WRONG = 0.0135  # One label in a hundred, and the error of the sample.


class Sample:
    """Every nth row as numbers, with n doubling as the table grows. Text and lists are hashed."""

    def __init__(self) -> None:
        self._rows: NDArray[np.float64] = np.empty((0, 0))
        self._step = 1

    def add(self, batch: pl.DataFrame) -> None:
        most = max(200, min(_SAMPLE_ROWS, _SAMPLE_CELLS // batch.width))
        while len(self._rows) + batch.height // self._step > most:
            self._rows, self._step = self._rows[::2], self._step * 2
        chosen = [
            cells.hash().set(cells.is_null(), None)
            if cells.dtype in (pl.String, pl.List)
            else cells.to_physical()
            for cells in batch[np.arange(0, batch.height, self._step)]
        ]
        numbers = pl.DataFrame(chosen).cast(pl.Float64).to_numpy()
        self._rows = np.vstack([self._rows.reshape(-1, batch.width), numbers])

    def leaks(self, attributes: list[int], target: int) -> list[int]:
        """The attributes along which, once sorted, the class hardly ever changes."""
        rows = np.random.default_rng(0).permutation(self._rows[~np.isnan(self._rows[:, target])])
        _, labels, sizes = np.unique(rows[:, target], return_inverse=True, return_counts=True)
        minority = len(labels) - sizes.max(initial=0)
        if minority < 8 or len(sizes) * 5 > len(labels):
            return []
        most, found = min(_MOST_WRONG * len(labels), minority / 4), []
        for at in attributes:
            values = np.nan_to_num(rows[:, at], nan=np.inf)
            order = np.argsort(values, kind="stable")
            changes = np.diff(labels[order]) != 0
            repeats = values[order][1:] == values[order][:-1]
            between = (changes & ~repeats).sum() if repeats.mean() >= 0.8 else len(sizes) - 1
            if (changes.sum() - between) / 2 <= most:  # A wrong label makes two changes.
                found.append(at)
        return found
