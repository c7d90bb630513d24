"""`iblearn.report`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from iblearn import reporting
from iblearn.api.keywords import several
from iblearn.flows.job import job
from iblearn.formatting.blocks import Block, Displayed, Note


@dataclass(frozen=True, repr=False)
class ReportResult(Displayed):
    """The page's `path`, and what it says that it has `left_out`."""

    path: Path
    left_out: list[str]

    def __fspath__(self) -> str:
        return str(self.path)

    def blocks(self) -> Iterator[Block]:
        return map(Note, [*self.left_out, f"Wrote {self.path}"])


def report(
    out: str | Path = "report.html",
    *,
    runs: str | Sequence[str] | None = None,
    datasets: str | Sequence[str] | None = None,
    learners: str | Sequence[str] | None = None,
    measure: str | None = None,
    workspace: str | Path | None = None,
) -> ReportResult:
    """Write the results, or those of some runs, data sets and learners, as one offline page.

    An `out` that ends in .svg or .pdf gets the critical-difference diagram alone.
    """
    selection = reporting.Selection(
        tuple(several(runs)),
        tuple(several(datasets)),
        tuple(several(learners)),
        measure and measure.lower(),
    )
    path = Path(out).expanduser()
    with job(workspace) as place:
        return ReportResult(path, reporting.write(place, path, selection))
