"""The folder that holds all state, and the one way that files enter it."""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ibl_core.errors import InputError

from . import liveness

FORMAT_VERSION = 1
OWNED: tuple[str, ...] = ("concepts", "dataset-names", "dataset-sources", "datasets", "results")
OWNED += ("results.duckdb", "results.duckdb.wal")
"""What a workspace keeps in its folder. Users may keep files of their own beside these."""
_SCRATCH = ".ibl-scratch-"


@dataclass(frozen=True)
class Workspace:
    """A workspace's place on disk. Making this object creates nothing."""

    root: Path

    @classmethod
    def at(cls, path: str | Path | None = None) -> "Workspace":
        """The workspace at `path`, else at `IBL_WORKSPACE`, else at `./ibl-workspace`."""
        given = Path(path or os.environ.get("IBL_WORKSPACE") or "ibl-workspace")
        root = given.expanduser().resolve() if given.parts[:1] == ("~",) else given.resolve()
        # DuckDB takes a backslash for a separator, and has no way to escape one.
        if "\\" in root.as_posix():
            raise InputError(f"A workspace's path cannot hold a backslash, as {root} does.")
        return cls(root)

    @property
    def results(self) -> Path:
        """The folder of recorded runs and trials."""
        return self.root / "results"

    @property
    def database(self) -> Path:
        """The DuckDB file of views, for users' own clients."""
        return self.root / "results.duckdb"

    @property
    def format_file(self) -> Path:
        """Holds the version of the folder's layout. A folder that has one is a workspace."""
        return self.results / "format-version"

    def check_format(self) -> None:
        """Refuse a workspace that a newer iblearn wrote."""
        if not self.format_file.exists():
            return
        found = self.format_file.read_text().strip()
        if found != str(FORMAT_VERSION):
            raise InputError(
                f"The workspace {self.root} has format {found}, and this iblearn reads format "
                f"{FORMAT_VERSION}. Upgrade iblearn."
            )

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Exclude other writers for a moment. Readers never wait, and a dead holder lets go.

        It can be taken without leave to write, as an export of a read-only workspace needs.
        """
        from filelock import FileLock

        path = self.results / ".lock"
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(path))
            except OSError as error:
                if not (is_denial(error) and self.format_file.exists()):
                    raise
                if path.exists():
                    fcntl.flock(stack.enter_context(path.open("rb")), fcntl.LOCK_EX)
            yield

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A scratch folder on the workspace's file system, removed on the way out."""
        nearest = next(folder for folder in (self.root, *self.root.parents) if folder.is_dir())
        scratch = nearest / f"{_SCRATCH}{os.urandom(8).hex()}"
        with liveness.alive(scratch.with_suffix(".claim")):
            try:
                scratch.mkdir(mode=0o700)
                yield scratch
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
                scratch.with_suffix(".claim").unlink(missing_ok=True)

    def sweep(self) -> None:
        """Remove the scratch folders of dead processes, also from before the workspace existed."""
        for folder in (self.root, self.root.parent):
            for left in liveness.abandoned(folder.glob(f"{_SCRATCH}*.claim")):
                shutil.rmtree(left.with_suffix(""), ignore_errors=True)

    @property
    def running(self) -> Path:
        """The folder with a liveness marker for each run whose end is not recorded."""
        return self.results / "running"


def is_denial(error: OSError) -> bool:
    """Whether a write failed for want of permission, or on a read-only file system."""
    return isinstance(error, PermissionError) or error.errno == errno.EROFS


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
