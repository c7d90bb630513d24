"""Finding a concept's kept rows in the next version of its data, for a run to start from."""

import numpy as np
import polars as pl

from ibl_core import registry
from ibl_core.arrays import Ints
from ibl_core.selectors.condenser.renewal import Start

from ....warehouse import datasets
from ....warehouse.concepts import store
from ....warehouse.concepts.history import learned_columns
from ....warehouse.datasets import Dataset, as_columns
from ....warehouse.datasets.labelled_rows import LabelledRows
from ....warehouse.reading.decisions import Column
from ....warehouse.workspace import Workspace


def last_selection(
    workspace: Workspace, name: str, learner: str, labelled: LabelledRows
) -> dict[str, Start]:
    """The keyword for `fit`, if there is a selection. It is renewed as far as the rows are new.

    Rows are known by their attributes and label, so they may have moved.
    """
    version = _starting_version(workspace, name, labelled.source)
    if not version or version.about("learner") != learner:
        return {}
    before = datasets.stored(workspace, version.about("dataset_version") or "")
    if before is None or "start" not in registry.entry(learner).can:
        return {}
    columns = learned_columns(labelled.source.reading)
    then = _hashed(before, columns, np.arange(before.rows))
    now = _hashed(labelled.source, columns, labelled.row_ids).with_row_index("position")
    kept = then[version.about("retained_ids")]
    # Of several equal rows, the kept one is the one that still has its ID.
    unmoved = now.join(kept, on=["hash", "id"], how="semi")
    copy = pl.int_range(pl.len()).over("hash").alias("copy")
    rest, lost = (
        rows.join(unmoved, on="id", how="anti", maintain_order="left").with_columns(copy)
        for rows in (now, kept)
    )
    moved = rest.join(lost, on=["hash", "copy"], how="semi")
    positions = np.union1d(unmoved["position"], moved["position"]).astype(np.int64)
    new = len(now.join(then, on="hash", how="anti"))
    return {"start": Start(positions, new / len(now))}


def _starting_version(workspace: Workspace, name: str, dataset: Dataset) -> store.Version | None:
    """The one that serves, unless it is the newest that came of these very data.

    Starting from that one gives it again, which is how a rejection or a rollback holds.
    """
    serving = store.find(workspace, name)
    known = filter(None, [serving, *store.versions(workspace, name)[:1]])
    return next((v for v in known if v.about("dataset_version") == dataset.version), serving)


def _hashed(dataset: Dataset, columns: list[Column], ids: Ints) -> pl.DataFrame:
    hashes = [batch.hash_rows() for batch in as_columns.batches(dataset, columns, ids)]
    return pl.DataFrame({"id": ids, "hash": pl.concat(hashes)})
