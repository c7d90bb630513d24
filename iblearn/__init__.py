"""Instance-based learning in batches: one function for each job.

Each is `iblearn.api.NAME:NAME`, and loads on first use, since a command needs only its own.
The `ibl` command and the Prefect tasks in `iblearn.tasks` call these same functions.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ibl_core.errors import InputError
from iblearn.flows.progress import Progress

if TYPE_CHECKING:
    from iblearn.api.concept import concept
    from iblearn.api.condense import condense
    from iblearn.api.export import export
    from iblearn.api.ingest import ingest
    from iblearn.api.load import load
    from iblearn.api.predict import predict
    from iblearn.api.report import report
    from iblearn.api.run import run
    from iblearn.api.save import save
    from iblearn.api.sql import sql
    from iblearn.api.update import update

__all__ = [
    "InputError",
    "Progress",
    "concept",
    "condense",
    "export",
    "ingest",
    "load",
    "predict",
    "report",
    "run",
    "save",
    "sql",
    "update",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"iblearn.api.{name}"), name)


def __dir__() -> list[str]:
    return __all__
