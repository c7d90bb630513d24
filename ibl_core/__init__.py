"""What is computed: instance-based learners as scikit-learn estimators.

Each learner in the registry is importable from here by its class name. They load on first use,
since importing scikit-learn takes longer than most commands do.
"""

from importlib import import_module
from typing import Any

from ibl_core.registry import LEARNERS

_MODULES = {
    name: module
    for entry in LEARNERS.values()
    for module, _, name in (
        path.rpartition(".") for path in (entry.path, entry.for_numbers) if path
    )
}

__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
