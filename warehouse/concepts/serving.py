"""Which version of a name serves: the one most recently accepted or promoted.

A version brings its own rejection into the store, in the same rename. A promotion is one small file
beside the versions that is replaced whole. So no kill leaves a rejected version serving.
`results/views.py` has the same rule in SQL.
"""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ibl_core.errors import InputError

from ..workspace import Workspace, publish

_FORMAT = 1
_PROMOTION = "promotion.json"


def numbers(versions: Path) -> list[int]:
    """Those in a name's folder, the newest first."""
    found = (int(path.name) for path in versions.glob("*") if path.name.isdecimal())
    return sorted(found, reverse=True)


def number(versions: Path) -> int | None:
    """None if the name has no version, or only rejected ones."""
    promoted, newest_then = _promotion(versions / _PROMOTION)
    later = (n for n in numbers(versions) if n > newest_then)
    return next((n for n in later if not about(versions / str(n), "rejected")), promoted)


def promote(workspace: Workspace, name: str, version: Path) -> None:
    """Have the version in this folder serve, until a later one is accepted."""
    promotion = {"format": _FORMAT, "name": name, "version": int(version.name)}
    promotion["newest"] = numbers(version.parent)[0]
    with workspace.staging() as scratch:
        (scratch / _PROMOTION).write_text(json.dumps(promotion))
        publish(scratch / _PROMOTION, version.with_name(_PROMOTION))


def about(version: Path, column: str) -> Any:
    """A cell of the version's own row. None where it was stored before there was such a column."""
    # No Python file: Arrow's threads may let go of one as the interpreter ends, which aborts it.
    with pa.OSFile(bytes(version / "about.parquet")) as source:
        file = pq.ParquetFile(source)
        return file.read([column])[column][0].as_py() if column in file.schema_arrow.names else None


def _promotion(path: Path) -> tuple[int | None, int]:
    if not path.exists():
        return None, 0
    found = json.loads(path.read_text())
    if found["format"] > _FORMAT:
        raise InputError(f"{path} has format {found['format']}. Upgrade iblearn.")
    return found["version"], found["newest"]
