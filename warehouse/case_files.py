"""The JSON files of `ibl cases`: a library of influence graphs, and a wanted one."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from ibl_core.cases import Case
from ibl_core.errors import InputError

MOST_BYTES = 10_000_000
MOST_INFLUENCES = 200

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Model = TypeVar("Model", bound=BaseModel)


class _Graph(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name
    description: str = ""
    quantities: dict[Name, Name]
    influences: list[tuple[Name, Literal["+", "-"], Name]] = Field(
        min_length=1, max_length=MOST_INFLUENCES
    )

    @model_validator(mode="after")
    def _is_a_graph(self) -> Self:
        pairs = [(cause, effect) for cause, _, effect in self.influences]
        used = {quantity for pair in pairs for quantity in pair}
        if unknown := sorted(used - self.quantities.keys()):
            raise ValueError(f"an influence names {unknown[0]!r}, which is not under quantities")
        if idle := sorted(self.quantities.keys() - used):
            raise ValueError(f"the quantity {idle[0]!r} is in no influence")
        if repeated := [pair for pair in pairs if pairs.count(pair) > 1]:
            raise ValueError("{!r} influences {!r} twice".format(*repeated[0]))
        return self

    def case(self) -> Case:
        # Kinds are typed by hand in several files, and "Flow" is no other kind than "flow".
        kinds = {name: " ".join(kind.casefold().split()) for name, kind in self.quantities.items()}
        return Case(self.name, kinds, self.influences)


class _Wanted(_Graph):
    format: Literal[1] = 1
    name: Name = "wanted"


class _Library(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1] = 1
    cases: list[_Graph] = Field(min_length=1)


def read_library(path: Path) -> list[Case]:
    return [graph.case() for graph in _read(_Library, path).cases]


def read_wanted(path: Path) -> Case:
    return _read(_Wanted, path).case()


def _read(model: type[Model], path: Path) -> Model:
    with path.open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise InputError(f"{path} is over the limit of {MOST_BYTES:,} bytes.")
    try:
        return model.model_validate(json.loads(content, object_pairs_hook=_without_repeats))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the top level"
        problem = fault["msg"].removeprefix("Value error, ")
        raise InputError(f"{path}, at {place}: {problem}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON in Unicode: {error}.") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} is given twice")
        found[key] = value
    return found
