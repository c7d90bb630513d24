from dataclasses import dataclass
from itertools import count

import polars as pl
import pytest

from iblearn.warehouse.datasets import Dataset
from iblearn.warehouse.reading import files
from iblearn.warehouse.reading.options import ReadOptions
from iblearn.warehouse.workspace import Workspace
from tests.ingesting import ingest


@dataclass
class Read:
    dataset: Dataset

    @property
    def columns(self):
        rows = pl.read_parquet(self.dataset.parquet.read_bytes()).to_dict(as_series=False)
        assert rows.pop("row_id") == list(range(self.dataset.rows))
        return rows

    @property
    def kinds(self):
        return {attribute.name: attribute.kind for attribute in self.dataset.attributes}

    @property
    def rejected(self):
        return [rejected.line for rejected in self.dataset.rejected]

    @property
    def notes(self):
        return "\n".join(self.dataset.notes)


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Ingest text, bytes or an Arrow table into a workspace of its own."""
    root, numbers = tmp_path_factory.mktemp("read"), count()

    def call(content, like=None, **options):
        folder = root / str(next(numbers))
        folder.mkdir()
        if isinstance(content, str | bytes):
            (folder / "data").write_bytes(content.encode() if isinstance(content, str) else content)
            content = folder / "data"
        like = like and like.dataset
        return Read(
            ingest(Workspace.at(folder / "ws"), content, None, ReadOptions(**options), like)
        )

    return call


@pytest.fixture(scope="session")
def column(read):
    """Read these cells as column `x`, beside another."""

    def call(cells, delimiter=",", **options):
        rows = "".join(f'"{cell}"{delimiter}{"pq"[n % 2]}\n' for n, cell in enumerate(cells))
        return read(f"x{delimiter}other\n{rows}", header=True, **options)

    return call


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 256)
