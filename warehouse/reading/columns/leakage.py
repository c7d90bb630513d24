"""Finding an attribute that alone gives the class away, on a sample of the rows."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

_SAMPLE_ROWS = 5_000
_SAMPLE_CELLS = 2_000_000


class Sample:
    """Every nth row as numbers, with n doubling as the table grows. Hashes stand for text."""

    def __init__(self) -> None:
        self._rows: NDArray[np.float64] = np.empty((0, 0))
        self._is_text: list[bool] = []
        self._step = 1

    def add(self, batch: pl.DataFrame) -> None:
        self._is_text = [dtype == pl.String for dtype in batch.dtypes]
        most = max(200, min(_SAMPLE_ROWS, _SAMPLE_CELLS // batch.width))
        while len(self._rows) + batch.height // self._step > most:
            self._rows, self._step = self._rows[::2], self._step * 2
        chosen = [
            cells.hash().set(cells.is_null(), None)
            if cells.dtype == pl.String
            else cells.to_physical()
            for cells in batch[np.arange(0, batch.height, self._step)]
        ]
        numbers = pl.DataFrame(chosen).cast(pl.Float64).to_numpy()
        self._rows = np.vstack([self._rows.reshape(-1, batch.width), numbers])

    def giveaways(self, attributes: list[int], target: int) -> list[int]:
        """The attributes along which, once sorted, the class hardly ever changes."""
        rows = np.random.default_rng(0).permutation(self._rows[~np.isnan(self._rows[:, target])])
        _, labels, sizes = np.unique(rows[:, target], return_inverse=True, return_counts=True)
        by_chance = len(labels) - (sizes**2).sum() / max(len(labels), 1)
        if by_chance < 10 or len(sizes) * 5 > len(labels):
            return []
        found = []
        for at in attributes:
            values = np.nan_to_num(rows[:, at], nan=np.inf)
            order = np.argsort(values, kind="stable")
            changes = np.diff(labels[order]) != 0
            repeats = values[order][1:] == values[order][:-1]
            by_range = not self._is_text[at] and changes.sum() < len(sizes) + by_chance / 100
            by_value = repeats.mean() >= 0.8 and (changes & repeats).sum() <= by_chance / 100
            if by_range or by_value:
                found.append(at)
        return found
