"""`iblearn.ingest`."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from iblearn.api.keywords import reading_options
from iblearn.flows.ingest import stage
from iblearn.flows.job import job
from iblearn.flows.options import validated
from iblearn.flows.progress import Callback
from iblearn.flows.references import Data, DataSpec, data_keys
from iblearn.formatting.blocks import Block, Displayed, Note, Text
from iblearn.formatting.dataset import in_full
from iblearn.warehouse import datasets


@dataclass(frozen=True, repr=False)
class IngestResult(Displayed, datasets.Dataset):
    """A stored data set: its `name`, `version`, `target`, `task`, number of `rows` and `notes`."""

    reused: bool

    @property
    def columns(self) -> pl.DataFrame:
        """How each column but the target was read."""
        return pl.DataFrame(list(map(asdict, self.attributes)), infer_schema_length=None)

    @property
    def table(self) -> pl.DataFrame:
        """The stored rows, with `row_id`."""
        return pl.DataFrame(self.typed(pl.read_parquet(self.parquet.read_bytes()).to_arrow()))

    def blocks(self) -> Iterator[Block]:
        if self.reused:
            yield Note(f"Already ingested, as {self.name}.")
        yield from in_full(self)
        yield Text(f"Stored in {self.parquet}")


def ingest(
    data: Data,
    *,
    name: str | None = None,
    like: str | None = None,
    afresh: bool = False,
    workspace: str | Path | None = None,
    progress: Callback | None = None,
    **reading: Any,
) -> IngestResult:
    """Store files or a table as a data set, and say how they were read.

    `reading` is `target` and the other reading options. They are saved, and apply to later data of
    the same name unless `afresh`. `like` reads test data as that data set was read.
    """
    with job(workspace, progress) as place, ExitStack() as stack:
        keys = data_keys(place, data) | reading_options(reading)
        remember = not afresh and ("path" in keys or name is not None)
        spec = validated(DataSpec, keys | {"remember": remember})
        model = datasets.find(place, like).reading if like else None
        staged = stage(stack, place, spec, name, model)
        return IngestResult(**vars(staged.commit()), reused=staged.reused)
