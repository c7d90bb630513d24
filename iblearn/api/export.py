"""`iblearn.export`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from iblearn.flows.job import job
from iblearn.formatting.blocks import Block, Displayed, Note, Table
from iblearn.warehouse.results import export as exporting


@dataclass(frozen=True, repr=False)
class ExportResult(Displayed):
    """The database's `path`, and the number of rows in each of its `tables`."""

    path: Path
    tables: dict[str, int]

    def __fspath__(self) -> str:
        return str(self.path)

    def blocks(self) -> Iterator[Block]:
        yield Table(["table", "rows"], [[t, f"{n:,}"] for t, n in self.tables.items()], ["rows"])
        yield Note(f"Wrote {self.path}")


def export(
    out: str | Path, *, force: bool = False, workspace: str | Path | None = None
) -> ExportResult:
    """Write the results and the data sets' rows as one DuckDB file. `force` replaces one."""
    path = Path(out).expanduser()
    with job(workspace) as place:
        return ExportResult(path, exporting.export(place, path, force))
