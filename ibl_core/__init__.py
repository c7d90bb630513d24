"""What is computed: instance-based learners as scikit-learn estimators.

Each learner in the registry is importable from here by its class name. They load on first use,
since importing scikit-learn takes longer than most commands do.
"""

from typing import Any

from ibl_core.registry import LEARNERS

_BY_CLASS_NAME = {entry.class_name: entry for entry in LEARNERS.values()}

__all__ = sorted(_BY_CLASS_NAME)


def __getattr__(name: str) -> Any:
    if name not in _BY_CLASS_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _BY_CLASS_NAME[name].load()


def __dir__() -> list[str]:
    return __all__
