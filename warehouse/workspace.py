"""The folder that holds all state, and the one way that files enter it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Workspace:
    """A workspace's place on disk. Making this object creates nothing."""

    root: Path

    @classmethod
    def at(cls, path: str | Path | None = None) -> "Workspace":
        """The workspace at `path`, else at `IBL_WORKSPACE`, else at `./ibl-workspace`."""
        return cls(Path(path or os.environ.get("IBL_WORKSPACE") or "ibl-workspace").resolve())

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A scratch folder on the workspace's file system, removed on the way out."""
        nearest = next(folder for folder in (self.root, *self.root.parents) if folder.is_dir())
        with tempfile.TemporaryDirectory(prefix=".ibl-staging-", dir=nearest) as scratch:
            yield Path(scratch)


def publish(staged: Path, final: Path) -> None:
    """Sync a staged file or folder and rename it, so that readers see all of it or nothing."""
    for path in (*staged.rglob("*"), staged):
        _sync(path)
    final.parent.mkdir(parents=True, exist_ok=True)
    staged.replace(final)
    _sync(final.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
