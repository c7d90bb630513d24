"""One self-contained HTML page of a workspace's results.

`selection` narrows the views to the trials asked for, and `cases` divides those into sections.
The other modules each turn views into `page.Part`s. Every list that they show has a limit, so the
page's size does not grow with the workspace.
"""

from collections.abc import Iterator
from pathlib import Path

from ibl_core.errors import InputError
from iblearn.flows.outputs import require_writable
from iblearn.formatting.figures import Conditions, some_of
from iblearn.reporting import charts, concepts, curves, details, published, ranks, scores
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
_DIAGRAMS = (".svg", ".pdf")


def write(workspace: Workspace, path: Path, selection: Selection) -> list[str]:
    """Write the page, or its diagram of ranks, whole or not at all. Returns what is left out."""
    _require_free(path, workspace)
    if not workspace.format_file.exists():
        raise InputError(f"There are no results in {workspace.root}. Try `workspace`.")
    with views.connect(workspace) as connection:
        results = Results(connection, workspace, selection)
        if path.suffix.lower() in _DIAGRAMS:
            return _write_diagram(results, path)
        cases, left_out = cases_of(results)
        first = Section("Against the published figures", "", list(published.parts(results)))
        last = Section("Saved concepts", "", list(concepts.parts(results)))
        across = Section("Across data sets", "", list(ranks.parts(results)))
        room = MOST_BYTES - first.size - last.size - (across.size if across.parts else 0)
        middle = list(_sections(results, cases, workspace, room))
        if too_many := [case.title for case in cases[len(middle) :]]:
            left_out.append(
                f"To stay small, the page leaves out {listing(too_many)}. Select them by data set."
            )
        sections = [first, across, *middle, last]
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


def _write_diagram(results: Results, path: Path) -> list[str]:
    found, count = ranks.rankings(results)
    if not found:
        raise InputError(
            f"Cannot write {path}: a diagram of ranks needs two or more learners that ran on the "
            "same two or more data sets. For the page, end the name with .html."
        )
    with whole_file(path) as staged:
        staged.write_bytes(charts.as_file(found[0].draw, path.suffix.lower()[1:]))
    test = found[0].test
    drawn = Conditions.of(test).after(
        f"{test['settings']:,} learners on {test['datasets']:,} data sets"
    )
    notes = [
        some_of(1, count, f"rankings: that of {drawn}", "Select another by data set or learner."),
        some_of(len(found[0].ranks), test["settings"], "settings", "They are the best."),
    ]
    return list(filter(None, notes))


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
    if path.suffix.lower() not in (".html", ".htm", *_DIAGRAMS) and not path.is_dir():
        raise InputError(f"Cannot write {path}: end the name with .html, .svg or .pdf.")
    require_writable(path, workspace)
    if path.is_file() and path.stat().st_size and not _is_ours(path):
        raise InputError(f"{path} exists, and is no report of iblearn's. Give another `out`.")


def _is_ours(path: Path) -> bool:
    if path.suffix.lower() not in _DIAGRAMS:
        return is_report(path)
    marks = f"/Creator ({charts.CREATOR})", f"<dc:title>{charts.CREATOR}</dc:title>"
    content = path.read_bytes() if path.stat().st_size < MOST_BYTES else b""
    return any(mark.encode() in content for mark in marks)
