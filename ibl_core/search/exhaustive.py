"""Every distance from a few queries, for learners to which every row matters."""

import numpy as np

from ibl_core.arrays import Floats
from ibl_core.compiled import kernel
from ibl_core.metric import Metric, measure


def all_distances(metric: Metric, queries: Floats, columns: Floats) -> Floats:
    """By query and row. `columns` holds the rows transposed, one attribute after another."""
    out = np.empty((len(queries), columns.shape[1]))
    _measure_all(metric, queries, columns, out)
    return out


@kernel
def _measure_all(metric: Metric, queries: Floats, columns: Floats, out: Floats) -> None:
    for query in range(len(queries)):
        measure(metric, queries[query], columns, out[query])
