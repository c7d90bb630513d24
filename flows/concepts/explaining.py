"""The columns of `explain`: the rows that voted for each prediction."""

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from ibl_core.arrays import Floats, Ints

from ...warehouse.concepts.columns import stored_columns
from ...warehouse.concepts.saved import SavedConcept

FEWEST = 3
MOST = 24


class Explanations:
    def __init__(self, saved: SavedConcept, classes: pa.Array) -> None:
        """`classes` are the concept's, as they are to be written."""
        self._saved, self._classes = saved, classes
        columns = stored_columns(saved)
        del columns[saved.target]
        for vector in (column for column in saved.concept.schema.columns if column.length):
            # Its numbers would tell a reader nothing, and would outweigh all else in the output.
            is_present = columns[vector.name].is_valid()
            columns[vector.name] = pc.if_else(is_present, f"{vector.length} numbers", None)
        self._values = pl.DataFrame(pa.table(columns).filter(saved.concept.retained))

    def of(self, queries: Floats, predicted: Ints | None) -> dict[str, pa.Array]:
        """`predicted` are positions among the classes, and None for numbers."""
        saved, concept = self._saved, self._saved.concept
        votes = saved.learner.voters_encoded(queries)
        count = min(max(saved.learner.n_voters_, FEWEST), MOST, votes.rows.shape[1])
        used, places = np.unique(votes.rows[:, :count], return_inverse=True)
        values = self._values[used].to_struct().struct.json_encode().to_arrow()
        columns: dict[str, pa.Array] = {}
        for rank, rows in enumerate(votes.rows.T[:count]):
            own = {}
            if saved.row_ids is not None:
                own["row_id"] = saved.row_ids[concept.retained][rows]
            label = "value" if saved.is_regression else "class"
            own[label] = self._classes.take(concept.predictors.labels[rows])
            own["distance"], own["share"] = votes.distances[:, rank], votes.shares[:, rank]
            if (scores := concept.state.get("scores")) is not None:
                own["score"] = _for_prediction(scores[rows], predicted)
            own["values"] = values.take(places.reshape(-1, count)[:, rank])
            columns |= {
                f"nearest_{rank + 1}_{k}": pa.array(v, from_pandas=True) for k, v in own.items()
            }
        return columns


def _for_prediction(scores: Floats, predicted: Ints | None) -> Floats:
    """A voter's learned value, or its log odds for the predicted class against the others' mean."""
    if predicted is None:
        return scores[:, 0]
    own = scores[np.arange(len(scores)), predicted]
    odds: Floats = own - (scores.sum(axis=1) - own) / max(scores.shape[1] - 1, 1)
    return odds
