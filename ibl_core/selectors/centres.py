"""The most typical row of each class."""

import numpy as np

from ibl_core.arrays import Floats, Ints
from ibl_core.concept import Instances, members_by_class
from ibl_core.metric import Metric
from ibl_core.search.index import Index


def central_rows(metric: Metric, rows: Instances) -> Ints:
    """For each class, the row nearest its centre: the mean number and the commonest category."""
    central = []
    for members in members_by_class(rows.labels):
        values = rows.values[members]
        nearest, _ = Index(values, metric).nearest(_centre(metric, values)[None], 1)
        central.append(members[nearest.item()])
    return np.array(central)


def _centre(metric: Metric, values: Floats) -> Floats:
    present = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        centre: Floats = values.sum(axis=0, where=present) / present.sum(axis=0)
    for attribute in np.flatnonzero(metric.nominal & present.any(axis=0)):
        codes = values[present[:, attribute], attribute].astype(np.int64)
        centre[attribute] = np.bincount(codes).argmax()
    return centre
