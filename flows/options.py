"""Checking what a user asks for, alike from TOML, Python and the command line."""

import difflib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
    ValidationError,
    ValidationInfo,
)

from ibl_core.errors import InputError


class Strict(BaseModel):
    """A table of keys, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)


def parse_keep(keep: Any) -> float | int:
    """A number of rows, as 200, or a share, as 0.05 or "5%"."""
    size = keep.item() if isinstance(keep, np.generic) else keep
    if isinstance(keep, str):
        text = keep.strip()
        try:
            size = int(text) if text.isdecimal() else float(text.removesuffix("%"))
        except ValueError:
            size = None
        else:  # Typed as 1.0, it could be one row or all of them.
            size = round(size / 100, 12) if "%" in text else None if repr(size) == "1.0" else size
    if (type(size) is int and size >= 1) or (type(size) is float and 0 < size <= 1):
        return size
    raise ValueError("give a share, such as 5%, or a number of rows, such as 200")


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path | None = (info.context or {}).get("folder")
    return (folder / path.expanduser()).absolute() if folder else path.expanduser()


T = TypeVar("T")
OneOrMore = Annotated[
    list[T],
    BeforeValidator(lambda some: some if isinstance(some, list | tuple) else [some]),
    Field(min_length=1),
]
File = Annotated[Path, AfterValidator(_beside_the_file)]
Keep = Annotated[Any, AfterValidator(parse_keep)]
Seed = Annotated[StrictInt, Field(ge=0, lt=2**63)]
M = TypeVar("M", bound=BaseModel)


def validated(model: type[M], content: dict[str, Any], folder: Path | None = None) -> M:
    """The model of this content, or an InputError that names the first key at fault.

    `folder` is that of the file which the content is from, if it is from one.
    """
    try:
        return model.model_validate(content, context={"folder": folder})
    except ValidationError as error:
        # A misspelt key also leaves the right one missing. The misspelling is the news.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        place = fault["loc"]
        if place and not folder and fault["type"] != "extra_forbidden":
            place = (f"`{place[0]}`", *place[1:])
        raise InputError(_explained(fault["type"], place, fault["msg"])) from error


def _explained(kind: str, location: tuple[int | str, ...], message: str) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in location)
    key = "".join(steps).removeprefix(".")
    if kind == "extra_forbidden":
        known = set(_keys(Strict))
        if location[-1] in known:
            return f"the key {key} does not belong {'in that table' if location[1:] else 'here'}."
        if close := difflib.get_close_matches(str(location[-1]), known, n=1):
            return f"unknown key {key}. Did you mean {close[0]}?"
        hint = " A learner's parameters go in its params table." * (location[0] == "learners")
        return f"unknown key {key}.{hint}"
    if kind == "missing":
        return f"the key {key} is missing."
    message = message.removeprefix("Value error, ").rstrip(".")
    return f"{key}: {message}." if key else f"{message}."


def _keys(table: type[BaseModel]) -> Iterator[str]:
    yield from (name for name, field in table.model_fields.items() if not field.exclude)
    for narrower in table.__subclasses__():
        yield from _keys(narrower)


def given(**values: Any) -> dict[str, Any]:
    """Those that are not None."""
    return {key: value for key, value in values.items() if value is not None}
