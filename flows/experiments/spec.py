"""Experiments: what an experiment file may say, and how it is read."""

import difflib
import math
import re
import tomllib
import zoneinfo
from collections.abc import Iterator
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pyarrow as pa
from pydantic import (
    AfterValidator,
    AliasChoices,
    Field,
    InstanceOf,
    StrictBool,
    StrictInt,
    field_validator,
    model_validator,
)

from ibl_core.errors import InputError
from ibl_core.evaluation.generators import DOMAINS

from ...warehouse.reading.options import ReadOptions, Text
from ...warehouse.results.analyses import MEASURES
from ..options import File, Keep, OneOrMore, Seed, Strict, validated
from ..references import DataSpec

MAX_TRIALS = 1_000_000
MAX_GENERATED_CELLS = 200_000_000
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def _count_or_share(size: Any) -> Any:
    if (type(size) is int and size >= 1) or (type(size) is float and 0 < size < 1):
        return size
    raise ValueError("give a number of rows, such as 200, or a share below 1, such as 0.7")


def _some_or_all(size: Any) -> Any:
    return size if type(size) is float and size == 1 else _count_or_share(size)


def _level(level: Any) -> float:
    if type(level) in (int, float) and 0 <= level <= 1:
        return abs(float(level))
    raise ValueError("give a share from 0 to 1, such as 0.1 for 10%")


def _known_measure(measure: str) -> str:
    if measure.lower() not in MEASURES:
        raise ValueError(f"{measure!r} is none of {', '.join(MEASURES)}")
    return measure.lower()


MeasureName = Annotated[str, AfterValidator(_known_measure)]
Costs = dict[str, dict[str, Annotated[float, Field(strict=True, ge=-1e15, le=1e15)]]]
Levels = OneOrMore[Annotated[Any, AfterValidator(_level)]]
Size = Annotated[Any, AfterValidator(_count_or_share)]


def _column(column: Any) -> str:
    if type(column) in (str, int):
        return str(column)
    raise ValueError("give the name or position of one column")


def _column_or_false(column: Any) -> str | Literal[False]:
    return False if column is False else _column(column)


class Grouping(Strict):
    """The columns of groups and times. `group=False` is no group, and None the default rules."""

    group: Annotated[Any, AfterValidator(_column_or_false)] | None = None
    time: Annotated[Any, AfterValidator(_column)] | None = None


class ProtocolSpec(Grouping):
    """Random splits of `train` and `test` rows, or cross-validation in `folds`."""

    train: Size | None = None
    test: Size | None = None
    folds: Annotated[StrictInt, Field(ge=2)] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.folds and (self.train or self.test):
            raise ValueError("give either folds, or train and test")
        if self.time is not None and (self.train or self.test):
            raise ValueError("splits in time order take folds, and not train or test")
        return self

    @property
    def has_sizes(self) -> bool:
        return bool(self.train or self.test or self.folds)

    def over(self, general: "ProtocolSpec") -> "ProtocolSpec":
        """A data set's protocol, with the experiment's sizes, group and time where it has none."""
        own = self.model_dump(exclude_none=True)
        replaced = {"train", "test"} if self.has_sizes or self.time is not None else set()
        replaced |= {"folds"} if self.has_sizes else set()
        kept = general.model_dump(exclude_none=True, exclude=replaced)
        return validated(ProtocolSpec, kept | own)


class Sweep(Strict):
    """Conditions to study. Each list is an axis of a grid."""

    attribute_noise: Levels = [0.0]
    class_noise: Levels = [0.0]
    noisy_test: StrictBool = False
    irrelevant: OneOrMore[Annotated[StrictInt, Field(ge=0, le=1000)]] = [0]
    train_size: OneOrMore[Annotated[Any, AfterValidator(_some_or_all)]] | None = None

    @property
    def conditions(self) -> int:
        axes = (self.attribute_noise, self.class_noise, self.irrelevant, self.train_size or [None])
        return math.prod(map(len, axes))


class Generated(Strict):
    """Rows drawn from a generated domain."""

    domain: str
    rows: Annotated[StrictInt, Field(ge=1)] = 1000
    irrelevant: Annotated[StrictInt, Field(ge=0, le=1000)] = 0
    seed: Seed = 0

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.domain not in DOMAINS:
            raise ValueError(f"the domain {self.domain!r} is none of {', '.join(DOMAINS)}")
        if self.rows > (most := MAX_GENERATED_CELLS // (20 + self.irrelevant)):
            raise ValueError(f"at most {most:,} rows of this width can be generated")
        return self

    def table(self) -> pa.Table:
        return DOMAINS[self.domain].table(self.rows, self.seed, self.irrelevant)


class Download(Strict):
    """A text table on the web, with the `content_hash` that it must have."""

    url: Annotated[str, Field(pattern=r"^https?://.+/[\w-][\w.-]*$")]
    content_hash: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Published(Strict):
    """Someone else's result, in percent, to print beside ours. `name` is theirs for the learner."""

    accuracy: float
    storage: float | None = None
    name: str | None = None


class _OneSource(DataSpec):
    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.path, self.ingested, self.table)) != 1:
            raise ValueError("give either path or ingested")
        return self


class ConceptSpec(_OneSource):
    """A concept to continue with new rows. `learner` starts it if there is none."""

    name: str
    learner: str | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    key: OneOrMore[Text] | None = None
    keep_order: bool = False
    as_new: bool = False


class CondenseSpec(_OneSource, Grouping):
    """A concept to choose afresh from all the rows. `trials` held-out splits evaluate it."""

    name: str | None = None
    learner: str | None = None
    keep: Keep | None = None
    max_loss: Annotated[float, Field(ge=0, le=100, strict=True)] | None = None
    out: File | None = None
    evaluate_with: Literal["boosting", "forest", "logistic", "svm"] | None = None
    model: str | None = Field(default=None, validation_alias=AliasChoices("for", "model"))
    trials: Annotated[StrictInt, Field(ge=2, le=1000)] | None = None

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if self.keep is not None and self.max_loss is not None:
            raise ValueError("give `keep` or `max_loss`, not both")
        if self.model is not None and self.learner is not None:
            raise ValueError("rows for a model are chosen by the coreset, so leave out `learner`")
        return self


class PredictSpec(ReadOptions, Strict):
    """Files to score, once each. In the file name of `out`, `{name}` is each one's own."""

    concept: str
    path: OneOrMore[File]
    out: File
    threshold: float | str | None = None
    explain: StrictBool = False
    allow_absent: StrictBool = False
    allow_drift: StrictBool = False

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(**{key: getattr(self, key) for key in ReadOptions.model_fields})


class DatasetSpec(DataSpec):
    """One source of rows, how to read it, and how to split it."""

    name: str | None = None
    generate: Generated | None = None
    sklearn: Literal["breast_cancer", "digits", "iris", "wine"] | None = None
    download: Download | None = None
    test_file: OneOrMore[File] | None = None
    test_data: InstanceOf[DataSpec] | None = Field(default=None, exclude=True)
    protocol: ProtocolSpec | None = None
    sweep: OneOrMore[Sweep] | None = None
    costs: Costs | None = None
    published: dict[str, Published] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        sources = ("path", "ingested", "generate", "sklearn", "download")
        if sum(getattr(self, source) is not None for source in (*sources, "table")) != 1:
            raise ValueError(f"give exactly one of {', '.join(sources)}")
        if self.test and self.protocol and self.protocol.has_sizes:
            raise ValueError("a test file leaves no splits to choose")
        return self

    @property
    def test(self) -> DataSpec | None:
        """The rows to test on, if they are not split off."""
        return DataSpec(path=self.test_file) if self.test_file else self.test_data

    @property
    def label(self) -> str:
        """What to call the data set before it has been read."""
        return (
            self.name
            or (self.generate and self.generate.domain)
            or (self.download and self.download.url.rpartition("/")[2])
            or self.sklearn
            or super().label
        )


class LearnerSpec(Strict):
    """A learner. Each list among its `params` is an axis of a grid.

    `tune` has values to choose among inside each training side. With `true`, those lists are.
    """

    name: str
    params: dict[str, Any] = Field(default_factory=dict)
    tune: dict[str, OneOrMore[Any]] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, learner: Any) -> Any:
        if isinstance(learner, dict) and type(learner.get("tune")) is bool:
            params = learner.get("params", {})
            tune = {k: v for k, v in params.items() if learner["tune"] and isinstance(v, list)}
            return learner | {
                "params": {k: params[k] for k in params if k not in tune},
                "tune": tune,
            }
        return {"name": learner} if isinstance(learner, str) else learner

    @field_validator("params")
    @classmethod
    def _no_empty_axis(cls, params: dict[str, Any]) -> dict[str, Any]:
        for key, value in params.items():
            if value == []:
                raise ValueError(f"{key} lists no values")
        return params

    @property
    def axes(self) -> list[list[Any]]:
        return [value if isinstance(value, list) else [value] for value in self.params.values()]

    def grid(self) -> Iterator[dict[str, Any]]:
        """Every combination of the parameters' values."""
        return (dict(zip(self.params, values, strict=True)) for values in product(*self.axes))


class ScheduleSpec(Strict):
    """When `ibl serve` starts a run: by `cron`, or every `interval` seconds."""

    cron: str | None = None
    interval: Annotated[StrictInt, Field(ge=1, le=3660 * _SECONDS["d"])] | None = None
    timezone: str | None = None

    @field_validator("interval", mode="before")
    @classmethod
    def _in_seconds(cls, interval: Any) -> Any:
        if not isinstance(interval, str):
            return interval
        if found := re.fullmatch(r"(\d+) ?([smhd])", interval):
            return int(found[1]) * _SECONDS[found[2]]
        raise ValueError('give a number of seconds, or a time such as "30s", "15m", "6h" or "1d"')

    @field_validator("timezone")
    @classmethod
    def _known(cls, timezone: str | None) -> str | None:
        if timezone is None or timezone in (known := zoneinfo.available_timezones()):
            return timezone
        (example, *_) = [*difflib.get_close_matches(timezone, known, n=1), "Europe/Paris"]
        raise ValueError(f"{timezone!r} is not the name of a time zone, as {example!r} is")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.cron is None) == (self.interval is None):
            raise ValueError("give either cron or interval")
        return self


class Experiment(Strict):
    """Every learner on every data set, `trials` times, and a new version of each concept."""

    name: str
    datasets: list[DatasetSpec] = []
    concepts: list[ConceptSpec] = []
    condense: list[CondenseSpec] = []
    predict: list[PredictSpec] = []
    learners: Annotated[list[LearnerSpec], Field(min_length=1)] | None = None
    sweep: OneOrMore[Sweep] = [Sweep()]
    protocol: ProtocolSpec = ProtocolSpec()
    trials: Annotated[StrictInt, Field(ge=1, le=MAX_TRIALS)] | None = None
    seed: Seed = 0
    predictions: StrictBool = True
    measure: MeasureName | None = None
    costs: Costs | None = None
    schedule: ScheduleSpec | None = None
    folder: InstanceOf[Path] | None = Field(default=None, exclude=True)

    @property
    def concept_jobs(self) -> list[ConceptSpec | CondenseSpec]:
        return [*self.concepts, *self.condense]

    @property
    def references(self) -> list[str | Path]:
        """All the files and names that its tables read or write."""
        tables = [*self.datasets, *self.concept_jobs]
        read = [*tables, *(table.test for table in self.datasets if table.test)]
        scored = [path for table in self.predict for path in table.path]
        names = [table.name for table in tables if table.name]
        return [*names, *(r for table in read for r in table.references), *scored]

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if not (self.datasets or self.concept_jobs or self.predict):
            raise ValueError(
                "the key datasets is missing: give [[datasets]], [[concepts]], [[condense]] "
                "or [[predict]]"
            )
        return self


def bundled() -> dict[str, Path]:
    """The experiment files that are installed with the package, by name."""
    folder = Path(str(files("iblearn") / "data"))
    return {path.stem: path for path in folder.glob("*.toml")}


def load(path: Path) -> Experiment:
    """Read an experiment file. The paths in it are relative to its folder."""
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return validated(
            Experiment, {"name": path.stem, "folder": path.parent, **content}, path.parent
        )
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: TOML files must be saved as UTF-8.") from error
    except (tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"{path}: {error}") from error
