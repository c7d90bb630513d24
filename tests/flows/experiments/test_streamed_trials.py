"""A data set too large to hold gives the same trials, streamed from Parquet."""

import numpy as np
import pyarrow as pa
import pytest

from ibl_core.evaluation.splits import StratifiedFolds
from iblearn.flows.experiments import trials
from iblearn.warehouse.datasets import labelled_rows, reordering
from iblearn.warehouse.workspace import Workspace
from tests.ingesting import ingest


@pytest.mark.parametrize("learner", ["ib1", "ib2", "ib3", "enn"])
def test_streamed_and_held_trials_are_equal(learner, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    size, colour = rng.normal(size=900).round(1), rng.choice(["red", "blue", "green"], 900)
    label = np.where(size + (colour == "red") + rng.normal(size=900) > 0, "yes", "no")
    columns = {"size": size, "colour": colour, "class": label}
    table = pa.table({n: pa.array(c, mask=rng.random(900) < 0.05) for n, c in columns.items()})
    workspace = Workspace.at(tmp_path)
    dataset = ingest(workspace, table, "mixed")
    protocol, params = StratifiedFolds(3).to_json(), trials.params_json(learner, {})
    trial = trials.Trial(dataset.version, None, protocol, learner, 1, params, 1, 0)

    def outcome():
        trials.load_labelled.cache_clear()
        trials._under.cache_clear()
        trials._split.cache_clear()
        fitted, row = trials.run(workspace, trial)
        return fitted.train.held is None, row["retained_ids"].tolist(), row["classes"]

    was_streamed, *held = outcome()
    monkeypatch.setattr(labelled_rows, "MOST_CELLS_HELD", 0)
    monkeypatch.setattr(reordering, "BATCH_CELLS", 140)

    assert not was_streamed
    assert outcome() == (True, *held)
