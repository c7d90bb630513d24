"""How loops are compiled: cached on disk, free of the GIL, and without `fastmath`.

numba checks a cached function against its own file only, so one that calls into another file
would outlive a change there. A digest of every file with compiled code goes into the cache's key.
"""

import hashlib
from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiled_sources(folder: Traversable) -> Iterator[bytes]:
    for item in sorted(folder.iterdir(), key=lambda item: item.name):
        if item.name.endswith(".py"):
            if b"ibl_core.compiled" in (source := item.read_bytes()):
                yield source
        elif item.is_dir() and item.name != "__pycache__":
            yield from _compiled_sources(item)


_DIGEST = hashlib.sha256(b"".join(_compiled_sources(files("ibl_core")))).hexdigest()[:10]


def _compile(function: Function, **options: bool) -> Function:
    function.__qualname__ += f"_{_DIGEST}"
    jit = partial(numba.njit, error_model="numpy", no_cfunc_wrapper=True)
    try:
        return cast(Function, jit(**options)(function))
    except RuntimeError:  # No folder for the cache can be written, so each process compiles.
        return cast(Function, jit(**options | {"cache": False})(function))


def kernel(function: Function) -> Function:
    """A loop called from Python. It cannot allocate, which spares it reference counting."""
    return _compile(function, cache=True, nogil=True, _nrt=False)


def blas_kernel(function: Function) -> Function:
    """A loop called from Python that multiplies matrices, for which numba needs its allocator."""
    return _compile(function, cache=True, nogil=True)


def step(function: Function) -> Function:
    """A part of a kernel, inlined into it and not callable from Python."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True, _nrt=False)
