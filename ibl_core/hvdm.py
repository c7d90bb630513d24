"""The heterogeneous value difference metric (Wilson and Martinez, 1997), on the one distance.

A number is divided by four standard deviations. A category becomes the share of each class among
its training rows, so that two are near if they predict alike. A missing value is 1 from any other.
A vector's numbers share one deviation, and a weight of 1.
"""

import warnings

import numpy as np

from ibl_core.arrays import Floats, Ints
from ibl_core.data.batch import LARGEST
from ibl_core.data.labels import Classes
from ibl_core.data.schema import Attribute, Schema
from ibl_core.data.vectors import pooled
from ibl_core.metric import Metric


class HVDM:
    """Turns rows of `schema` into rows of `expanded`, between which `metric` is the distance."""

    def __init__(self, schema: Schema, rows: Floats, labels: Ints, classes: Classes) -> None:
        self.schema, self._shares = schema, {}
        with warnings.catch_warnings(action="ignore"):  # A column may have no value.
            unit = np.nanmax(np.abs(rows), axis=0)
            spread = 4 * np.nanstd(rows / unit, axis=0) * unit
        spread = pooled(spread, schema.vectors)
        self._spread = np.where(spread > 0, spread, np.inf)
        columns, weights = [], []
        for at, attribute in enumerate(schema.attributes):
            if attribute.kind == "nominal":
                # The last two rows are for a missing category and for an unseen one.
                counts = np.zeros((len(attribute.codes) + 2, len(classes)))
                known = ~np.isnan(rows[:, at])
                np.add.at(counts, (rows[known, at].astype(int), labels[known]), 1)
                shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
                shares[-2] = np.nan
                # Each missing column costs its weight, and these must add up to 1.
                self._shares[at] = shares * np.sqrt(len(classes))
                columns += [
                    Attribute(f"{attribute.name} ({c})", "numeric") for c in classes.tolist()
                ]
                weights += [1 / len(classes)] * len(classes)
            else:
                columns.append(
                    attribute if attribute.length else Attribute(attribute.name, "numeric")
                )
                weights.append(1 / attribute.width)
        self.expanded = Schema(tuple(columns), named=False)
        metric = Metric.blank(self.expanded.nominal, False).for_scaled_values()
        self.metric = metric._replace(weight=np.array(weights))

    def apply(self, rows: Floats) -> Floats:
        with np.errstate(over="ignore"):
            columns = [
                self._shares[at][np.nan_to_num(column, nan=-2).astype(int)]
                if at in self._shares
                else np.clip(column[:, None] / self._spread[at], -LARGEST, LARGEST)
                for at, column in enumerate(rows.T)
            ]
        return np.hstack(columns)
