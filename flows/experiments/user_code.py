"""Learners named as MODULE:NAME: importing them, and a version that follows their source.

Only a name that the user gives to a job is imported, never one that is found in stored data.
"""

import hashlib
import inspect
import pkgutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from importlib import invalidate_caches
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from ibl_core import registry
from ibl_core.errors import InputError

_OURS = ("ibl_core", "iblearn")


@dataclass(frozen=True)
class Imported:
    """All that another process needs to import the same code."""

    name: str
    folders: tuple[str, ...]
    version: int


_imported: dict[str, Imported] = {}
_local: set[str] = set()
"""The top-level modules that came from a user's folder."""


def is_import(name: str) -> bool:
    return ":" in name


def load(name: str, folders: Iterable[str | Path] = ()) -> None:
    """Register it, from these folders or the working folder, or else from the environment."""
    places = tuple(str(Path(folder).absolute()) for folder in (*folders, "."))
    module = name.partition(":")[0]
    if module == "__main__":
        raise InputError(f"{name} cannot be imported by other processes. Put it in a file.")
    try:
        found, local = _import(name, places)
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot import {name}: {type(error).__name__}: {error}") from error
    packages = [
        sys.modules.get(m.partition(".")[0]) for m in (module, getattr(found, "__module__", ""))
    ]
    sources = [*local, sys.modules[module], inspect.getmodule(found)]
    parts = [
        *(str(getattr(p, "__version__", "")).encode() for p in packages),
        *map(_source, sources),
    ]
    version = int(hashlib.sha256(b"\0".join(parts)).hexdigest()[:12], 16)
    registry.register(name, found, version)
    _imported[name] = Imported(name, places, version)


def imported() -> list[Imported]:
    return list(_imported.values())


def require(wanted: Imported) -> None:
    """In a worker, import what the run has imported."""
    if _imported.get(wanted.name) != wanted:
        load(wanted.name, wanted.folders)
        _imported[wanted.name] = wanted


def _import(name: str, folders: tuple[str, ...]) -> tuple[Any, list[Any]]:
    """The object, and the user's modules behind it. Those are run again, so that an edit counts."""
    invalidate_caches()
    package = name.partition(":")[0].partition(".")[0]
    if not _is_in(package, folders):
        return pkgutil.resolve_name(name), []
    stale = {package, *(m for m in _local if _is_in(m, folders))}
    for module in [m for m in sys.modules if m.partition(".")[0] in stale]:
        del sys.modules[module]
    before, path, no_bytecode = set(sys.modules), sys.path[:], sys.dont_write_bytecode
    # Bytecode is checked by the second, so it could outlive a quick edit.
    sys.path[:], sys.dont_write_bytecode = [*folders, *path], True
    try:
        found = pkgutil.resolve_name(name)
    finally:
        sys.path[:], sys.dont_write_bytecode = path, no_bytecode
    own = sorted(m for m in set(sys.modules) - before if _is_in(m.partition(".")[0], folders))
    _local.update(module.partition(".")[0] for module in own)
    return found, [sys.modules[module] for module in own]


def _is_in(package: str, folders: tuple[str, ...]) -> bool:
    spec = PathFinder.find_spec(package, folders)
    return package not in _OURS and spec is not None and spec.origin is not None


def _source(module: Any) -> bytes:
    with suppress(AttributeError, TypeError, OSError):
        return Path(module.__file__).read_bytes()
    return b""
