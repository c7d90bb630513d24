"""One self-contained HTML page of a workspace's results.

`selection` narrows the views to the trials asked for, and `cases` divides those into sections.
The other modules each turn views into `page.Part`s. Every list that they show has a limit, so the
page's size does not grow with the workspace.
"""

from collections.abc import Iterator
from pathlib import Path

from ibl_core.errors import InputError
from iblearn.flows.outputs import require_writable
from iblearn.reporting import concepts, curves, details, published, scores
from iblearn.reporting.cases import Case, cases_of
from iblearn.reporting.page import Part, Section, is_report, render
from iblearn.reporting.regions import Regions
from iblearn.reporting.selection import Results, Selection
from iblearn.warehouse.output import whole_file
from iblearn.warehouse.reading.names import listing
from iblearn.warehouse.results import views
from iblearn.warehouse.workspace import Workspace

__all__ = ["Selection", "write"]

MOST_BYTES = 4_800_000


def write(workspace: Workspace, path: Path, selection: Selection) -> list[str]:
    """Write the page, whole or not at all. Returns what it says that it left out."""
    _require_free(path, workspace)
    if not workspace.format_file.exists():
        raise InputError(f"There are no results in {workspace.root}. Try `workspace`.")
    with views.connect(workspace) as connection:
        results = Results(connection, selection)
        cases, left_out = cases_of(results)
        first = Section("Against the published figures", "", list(published.parts(results)))
        last = Section("Saved concepts", "", list(concepts.parts(results)))
        middle = list(_sections(results, cases, workspace, MOST_BYTES - first.size - last.size))
        if too_many := [case.title for case in cases[len(middle) :]]:
            left_out.append(
                f"To stay small, the page leaves out {listing(too_many)}. Select them by data set."
            )
        sections = [first, *middle, last]
        sections = [section for section in sections if section.parts]
        if not sections:
            raise InputError(
                f"Nothing in {workspace.root} matches all of these options."
                if selection != Selection()
                else f"There are no trials or concepts in {workspace.root}."
            )
        page = render(results.describe(), sections, left_out)
    with whole_file(path) as staged:
        staged.write_text(page, encoding="utf-8")
    return left_out


def _sections(
    results: Results, cases: list[Case], workspace: Workspace, room: int
) -> Iterator[Section]:
    """As many as fit in so many bytes."""
    regions = Regions(results, workspace)
    for case in cases:
        section = Section(case.title, case.about, list(_parts(results, case, regions)))
        if (room := room - section.size) < 0:
            return
        yield section


def _parts(results: Results, case: Case, regions: Regions) -> Iterator[Part]:
    yield scores.summary(results, case)
    yield from scores.comparisons(results, case)
    yield from curves.studies(case)
    yield from curves.versions(results, case)
    yield from regions.parts(case)
    yield from scores.recall(results, case)
    yield from scores.weights(results, case)
    yield from details.parts(results, case)


def _require_free(path: Path, workspace: Workspace) -> None:
    if path.suffix.lower() not in (".html", ".htm") and not path.is_dir():
        raise InputError(f"Cannot write {path}: end the name with .html.")
    require_writable(path, workspace)
    if path.is_file() and path.stat().st_size and not is_report(path):
        raise InputError(f"{path} exists, and is no report of iblearn's. Give another `out`.")
