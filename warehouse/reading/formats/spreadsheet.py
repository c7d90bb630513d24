"""Workbooks. A sheet has titles and blank rows as a text file does, so it is read as one."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from ibl_core.errors import InputError

from .. import limits
from ..errors import EmptyFileError, damage_reported
from ..files import File
from .delimited import open_text
from .raw import Request, Source, positions
from .text import as_csv

_BLOCK_ROWS = 50_000


def open_spreadsheet(request: Request) -> Source | None:
    file, wanted = request.file, request.options.sheet
    if not file.starts_with(b"PK\x03\x04|\xd0\xcf\x11\xe0"):
        return None
    import python_calamine as calamine  # Only workbooks pay for loading it.

    with damage_reported(file.name, calamine.CalamineError, zipfile.BadZipFile, OSError):
        has_merges = not file.starts_with(b"PK") or _is_excel(file)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(file.path.read_bytes()))
        names, shown = book.sheet_names, calamine.SheetVisibleEnum.Visible
        chosen = [sheet.name for sheet in book.sheets_metadata if sheet.visible == shown]
        if wanted is not None:
            if wanted not in [*names, *positions(len(names))]:
                raise InputError(
                    f"{file.name} has no sheet {wanted!r}. It has: {', '.join(names)}."
                )
            chosen = [wanted if wanted in names else names[int(wanted)]]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=has_merges) for name in chosen]
    if not (most := max((sheet.width * sheet.height for sheet in sheets), default=0)):
        raise EmptyFileError(f"{file.name} is empty.")
    # A cover or a page of notes often comes first.
    sheet = next(sheet for sheet in sheets if sheet.width * sheet.height * 5 >= most)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    _, start = sheet.start or (0, 0)

    def blocks() -> Iterator[bytes]:
        for at in range(0, len(rows), _BLOCK_ROWS):
            yield as_csv(map(_as_text, row[start:]) for row in rows[at : at + _BLOCK_ROWS])

    options = request.options.model_copy(update={"delimiter": ",", "multiline": True})
    others = ", ".join(name for name in names if name != sheet.name)
    unread = f" (not read: {others}; choose with `sheet`)" if others else ""
    source = open_text(replace(request, options=options), blocks, f"sheet {sheet.name}{unread}")
    return replace(source, decimal=".")


def _is_excel(file: File) -> bool:
    """Whether a zip archive is Excel's and not OpenDocument. Any other is refused."""
    with zipfile.ZipFile(file.path) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
    if "content.xml" not in sizes and not any(name.startswith("xl/") for name in sizes):
        raise InputError(f"{file.name} is a zip archive, not a table. Unpack it first.")
    limits.require_unpacked(sum(sizes.values()), file.path.stat().st_size, file.name)
    if sum(sizes.values()) > limits.SHEET_BYTES:
        raise InputError(
            f"{file.name} decompresses to more than the limit of "
            f"{limits.SHEET_BYTES // limits.MB:,} MB for a workbook. Save it as CSV."
        )
    return "content.xml" not in sizes


def _as_text(cell: object) -> str:
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float | bool):
        return repr(cell).lower().removesuffix(".0")
    return str(cell).replace("\r\n", "\n").replace("\r", "\n")
