"""Figures, conditions and learners in the words that results and the report use."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ibl_core.evaluation.splits import ForwardChaining, Protocol, RandomSplits, StratifiedFolds
from ibl_core.registry import from_stored
from iblearn.warehouse.results.analyses import MEASURES

NOTHING = "–"


class Variant(NamedTuple):
    """A learner with its parameters."""

    learner: str
    learner_version: int | None
    params: str

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Variant":
        return cls(*(row[field] for field in cls._fields))

    @property
    def spelled(self) -> dict[str, str]:
        params = from_stored(self.learner, json.loads(self.params))
        params |= dict.fromkeys(params.get("tune", {}).get("grid", ()), "tuned")
        params["version"] = self.learner_version
        return {key: v if isinstance(v, str) else json.dumps(v) for key, v in params.items()}


class Conditions(NamedTuple):
    """What a study did to the rows. The defaults are the rows as they are."""

    irrelevant: int = 0
    attribute_noise: float = 0
    class_noise: float = 0
    noisy_test: bool = False
    train_size: int | None = None

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Conditions":
        return cls(*(row[field] for field in cls._fields))

    @property
    def order(self) -> tuple[float, ...]:
        """Sorts the least altered first."""
        return (*self[:-1], -(self.train_size or math.inf))

    def __str__(self) -> str:
        words = {
            "irrelevant": counted(self.irrelevant, "irrelevant attribute"),
            "attribute_noise": f"{100 * self.attribute_noise:g}% attribute noise",
            "class_noise": f"{100 * self.class_noise:g}% class noise",
            "noisy_test": "noisy test rows",
            "train_size": counted(self.train_size or 0, "training row"),
        }
        return ", ".join(text for field, text in words.items() if getattr(self, field))

    def after(self, heading: str) -> str:
        return f"{heading}, with {self}" if str(self) else heading


def labels(variants: Iterable[Variant]) -> dict[Variant, str]:
    """Each learner's name, with the parameters that tell it from its namesakes."""
    spelled = {variant: variant.spelled for variant in variants}
    values = defaultdict(set)
    for variant, params in spelled.items():
        for key, value in params.items():
            values[variant.learner, key].add(value)
    return {
        variant: " ".join(
            [variant.learner]
            + [f"{key}={v}" for key, v in params.items() if len(values[variant.learner, key]) > 1]
        )
        for variant, params in spelled.items()
    }


def splits(protocol: str) -> str:
    read = Protocol.from_json(protocol)
    ties = [*read.keys.group, *["copies"] * read.keys.copies]
    return _sizes(read) + f", grouped by {' and '.join(ties)}" * bool(ties)


def _sizes(protocol: Protocol) -> str:
    match protocol:
        case RandomSplits(train, test):
            return f"{train:,} train, {test:,} test"
        case StratifiedFolds(folds):
            return f"{folds:,} folds"
        case ForwardChaining(folds):
            return f"{counted(folds, 'period')} by {protocol.keys.time}"
        case _:
            return "test file"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(share: float | None, sign: str = "") -> str:
    if share is None:
        return NOTHING
    places = 2 if 0 < share < 0.001 and not sign else 1
    # A mean's last bits vary with the order of summing, and must not tip an exact half.
    return f"{round(100 * share, 9):{sign}z.{places}f}"


def amount(value: float | None, sign: str = "") -> str:
    """To four digits, or whole where it has more."""
    if value is None:
        return NOTHING
    digits = ",.0f" if 999.9 < abs(value) < 1e15 else "#.4g"
    return format(value, f"{sign}z{digits}")


def score(measure: str, value: float | None, sign: str = "") -> str:
    """A figure of this measure: in percent if it is a share."""
    if measure == "r2" and value is not None:
        return f"{value:{sign}z.3f}"
    return (percent if MEASURES[measure].is_share else amount)(value, sign)


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def by_one_measure(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Rows of `summary` for one task. If their measures differ, by the one that all have."""
    if len({row["measure"] for row in rows}) < 2:
        return rows
    measure = "rmse" if rows[0]["accuracy"] is None else "accuracy"
    ends = ("", "_se", "_low", "_high")
    return [
        row | {"measure": measure} | {f"score{end}": row.get(measure + end) for end in ends}
        for row in rows
    ]


def errors_in_words(scores: Mapping[str, object]) -> str:
    """Those of RMSE, MAE and R² that are there."""
    forms = {"rmse": "RMSE {:,.6g}", "mae": "MAE {:,.6g}", "r2": "R² {:z.3f}"}
    known = (key for key in forms if isinstance(scores.get(key), float))
    return ", ".join(forms[key].format(scores[key]) for key in known)


def whole(value: float | None) -> str:
    return NOTHING if value is None else f"{value:,.0f}"


def span(low: str, high: str) -> str:
    return NOTHING if low == NOTHING else f"{low} to {high}"


def some_of(shown: int, total: int, what: str, how: str) -> str:
    """A note on what a limit cut off, or nothing."""
    return f"This shows {shown:,} of {total:,} {what}. {how}" if shown < total else ""


def plain(text: str, most: int) -> str:
    """Users' text, cut in the middle to fit, with what cannot be seen spelled out."""
    if len(text) > most:
        text = f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}"
    return "".join(
        c if c.isprintable() or c in "\xa0\u200c\u200d" else ascii(c)[1:-1] for c in text
    )
