"""Many small files of one layout as a single file, since reading costs much for each file."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ....warehouse.reading import files

_MOST_TITLE_LINES = 30


def join(paths: Sequence[Path], names: Sequence[str], out: Path) -> list[int] | None:
    """Write the files' rows to `out`, and say how many each can have at most. None if they differ.

    They must be Parquet of one schema, or UTF-8 under one header, which has most of the `names`.
    """
    given = [files.File.at(path, path.name) for path in paths]
    if any(f.partitions or f.path.stat().st_size > files.BLOCK_BYTES for f in given):
        return None
    try:
        is_parquet = given[0].starts_with(files.PARQUET)
        return _parquet(paths, out) if is_parquet else _text(paths, names, out)
    except (ValueError, OSError, pa.ArrowException):  # Read by itself, a file names its own fault.
        return None


def _parquet(paths: Sequence[Path], out: Path) -> list[int]:
    counts, waiting = [], []
    with pq.ParquetWriter(out, pq.read_schema(paths[0])) as writer:
        for path in paths:
            waiting.append(pq.ParquetFile(pa.py_buffer(path.read_bytes())).read())
            counts.append(len(waiting[-1]))
            if path == paths[-1] or sum(t.nbytes for t in waiting) > files.BLOCK_BYTES:
                writer.write_table(pa.concat_tables(waiting))
                waiting.clear()
    return counts


def _text(paths: Sequence[Path], names: Sequence[str], out: Path) -> list[int] | None:
    counts: list[int] = []
    headers = set()
    with out.open("w", encoding="utf-8") as joined:
        for path in paths:
            lines = [line for line in path.read_text("utf-8-sig").split("\n") if line]
            is_header = (
                2 * sum(n in line for n in names) > len(names) for line in lines[:_MOST_TITLE_LINES]
            )
            start = next((at + 1 for at, found in enumerate(is_header) if found), 0)
            headers.add(lines[start - 1] if start else "")
            if len(headers) > 1:
                return None
            joined.writelines(f"{line}\n" for line in lines[start - bool(start and not counts) :])
            counts.append(len(lines) - start)
    return counts
