"""Files that an experiment fetches once and checks by their content."""

import hashlib
import logging
import os
import re
from pathlib import Path
from typing import Any

from ibl_core.errors import InputError

TIMEOUT_SECONDS = 30


class UnavailableError(InputError):
    """A file that is neither at hand nor to be had. The rest of an experiment runs without it."""


def content_hash(path: Path) -> str:
    """SHA-256 of a text table's cells, whatever commas, spaces and line ends part them."""
    rows = (re.findall(rb"[^\s,]+", line) for line in path.read_bytes().splitlines())
    return hashlib.sha256(b"\n".join(b",".join(cells) for cells in rows if cells)).hexdigest()


def fetch(url: str, expected_hash: str) -> Path:
    """The file that `url` names: from `IBL_DATA_DIR` if that is set, else downloaded once."""
    name = url.rpartition("/")[2]
    try:
        if folder := os.environ.get("IBL_DATA_DIR"):
            path = Path(folder, name)
            _verify(path, expected_hash)
            return path
        return _download(url, name, expected_hash)
    except (OSError, ValueError) as error:
        where = f"in {folder}" if folder else "by download"
        reason = _root_cause(error)
        raise UnavailableError(f"{name} cannot be had {where} ({reason}). Source: {url}") from error


def _verify(path: Path, expected_hash: str) -> None:
    if (found := content_hash(path)) != expected_hash:
        raise ValueError(f"its content is not what was expected: its hash is {found}")


def _download(url: str, name: str, expected_hash: str) -> Path:
    import pooch

    # pooch's own check is of raw bytes. Failing here also keeps a wrong file out of its cache.
    def download_and_verify(url: str, output: str, registry: Any) -> None:
        pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)(url, output, registry)
        _verify(Path(output), expected_hash)

    pooch.get_logger().setLevel(logging.WARNING)
    folder = pooch.os_cache("iblearn") / expected_hash
    return Path(pooch.retrieve(url, fname=name, path=folder, downloader=download_and_verify))


def _root_cause(error: BaseException) -> str:
    """The innermost cause: the HTTP library wraps "Connection refused" in three more layers."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return getattr(error, "strerror", None) or str(error)
