"""Evidence about each column, gathered from every row in bounded memory."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

import polars as pl

from ..limits import MB
from ..values import DATE_FORMS, NUMBER_FORMS
from .scan import Scan, counted, flagged

_GROUPED = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_POINTED = r"^[+-]?[0-9]*\.[0-9]+([eE].+)?$"
_CODE = r"^(0[0-9]{2,}|[+-]?[0-9]{16,}|[0-9]+E[0-9]+)$"
_EXACT_INTEGERS = 2.0**53
_MOST_UNITS = 50
_WORD_BUDGET = 40 * MB


@dataclass
class Evidence:
    """One column's cells, counted by the forms of `values.parse`. "grouped" is a plain 1.234."""

    forms: Counter[str] = field(default_factory=Counter)
    units: Counter[str] = field(default_factory=Counter)
    tokens: set[str] = field(default_factory=set)
    examples: dict[str, str] = field(default_factory=dict)
    fractional: set[str] = field(default_factory=set)  # The marks under which any is not whole.
    coded: bool = False  # Text that a number would damage: 007, 7E21, or more than a float holds.
    timed: bool = False
    years: dict[str, set[int]] = field(default_factory=dict)  # The extremes, by order of dates.
    distinct_numbers: int = 0  # In one batch, and only where there are words as well.
    words: dict[str, int] = field(default_factory=dict)
    uncounted_words: int = 0  # How many distinct ones there were when counting them stopped.

    def count(self, *forms: str) -> int:
        return sum(self.forms[form] for form in forms)

    @property
    def present(self) -> int:
        return self.forms.total()


class Profile:
    """`spelled` lists the columns in which numbers, too, are counted as words."""

    def __init__(self, width: int, spelled: Collection[int]) -> None:
        self._columns = [Evidence() for _ in range(width)]
        self._spelled = list(spelled)
        self._words = [counted([])]

    def add(self, scan: Scan) -> None:
        self._add_plain(scan)
        self._add_others(scan)
        self._add_words(scan)

    def evidence(self) -> list[Evidence]:
        for at, texts, counts in self._compacted().group_by("column").agg("text", "count").rows():
            self._columns[at].words = dict(zip(texts, counts, strict=True))
        return self._columns

    def _add_plain(self, scan: Scan) -> None:
        found = {c.name: self._columns[int(c.name)] for c in scan.numbers if c.count()}
        for name, evidence in found.items():
            evidence.forms["number"] += scan.numbers[name].count()
        unsettled = {name for name, evidence in found.items() if not evidence.forms["."]}
        for name in flagged(scan.texts, unsettled - scan.commas, pl.all().str.contains(r"\.")):
            texts, evidence = scan.texts[name], found[name]
            grouped = texts.filter(texts.str.contains(_GROUPED))
            pointed = int(texts.str.contains(_POINTED).sum())
            evidence.forms.update({"number": -pointed, ".": pointed - len(grouped)})
            evidence.forms["grouped"] += len(grouped)
            if len(grouped) and not evidence.forms["."]:
                evidence.examples.setdefault("grouped", _located(scan, name, grouped[0]))
        whole = [name for name, evidence in found.items() if len(evidence.fractional) < 2]
        for name in flagged(scan.numbers, whole, pl.all() != pl.all().floor()):
            may_be_thousands = found[name].forms["grouped"] and not found[name].forms["."]
            found[name].fractional |= {"."} if may_be_thousands else {".", ","}
        whole = [name for name in whole if len(found[name].fractional) < 2]
        for name in flagged(scan.texts, whole, pl.all().str.contains(_CODE)):
            found[name].coded = True
        for name in flagged(scan.numbers, whole, pl.all().abs() >= _EXACT_INTEGERS):
            found[name].examples["huge"] = ""

    def _add_others(self, scan: Scan) -> None:
        form, moment, number = pl.col("form"), pl.col("dmy"), pl.col(".", ",")
        unit = pl.when(form == "token").then("text").otherwise("unit").alias("unit")
        groups = scan.others.group_by("column", "form", unit, maintain_order=True).agg(
            pl.col("count").sum(),
            pl.col("text").first(),
            ((number % 1 != 0) | (number.abs() >= _EXACT_INTEGERS)).any(),
            (moment != moment.dt.truncate("1d")).any().alias("timed"),
            pl.col("dmy", "ymd").dt.year().drop_nulls().unique(),
            pl.len(),
        )
        distinct: Counter[int] = Counter()
        for at, kind, key, count, example, point, comma, timed, dmy, ymd, texts in groups.rows():
            evidence = self._columns[at]
            if kind == "token":
                evidence.tokens.add(key)
                continue
            evidence.forms[kind] += count
            if key:
                evidence.units[key if len(evidence.units) < _MOST_UNITS else "others"] += count
            evidence.fractional |= {*"." * point, *"," * comma}
            evidence.timed |= timed
            evidence.years.setdefault("dmy", set()).update(dmy)
            evidence.years.setdefault("ymd", set()).update(ymd)
            if kind not in evidence.examples and kind != "word":
                evidence.examples[kind] = _located(scan, str(at), example)
            distinct[at] += texts if kind in (*NUMBER_FORMS, *DATE_FORMS) else 0
        for at, count in distinct.items():
            if (evidence := self._columns[at]).distinct_numbers < 100:
                count += scan.numbers[:, at].drop_nulls().n_unique()
                evidence.distinct_numbers = max(evidence.distinct_numbers, count)

    def _add_words(self, scan: Scan) -> None:
        stopped = [at for at, evidence in enumerate(self._columns) if evidence.uncounted_words]
        column, is_value = (
            pl.col("column"),
            pl.col("form").is_in([*NUMBER_FORMS, *DATE_FORMS, "time"]),
        )
        is_wordy = ~is_value | pl.col("unit").str.contains(r"\p{L}") | column.is_in(self._spelled)
        numbers = [
            scan.texts[:, at].filter(scan.numbers[:, at].is_not_null())
            for at in self._spelled
            if scan.numbers[:, at].count() and at not in stopped
        ]
        words = scan.others.filter(is_wordy, ~column.is_in(stopped))
        # A copy, because a filtered string column would keep its whole batch alive.
        self._words += [words.select("column", pl.col("text") + "", "count"), counted(numbers)]
        if sum(part.estimated_size() for part in self._words[1:]) > _WORD_BUDGET / 4:
            self._compacted()

    def _compacted(self) -> pl.DataFrame:
        """Sum the counts, and stop counting the largest columns that are past the budget."""
        words = pl.concat(self._words).group_by("column", "text", maintain_order=True).sum()
        sizes = words.group_by("column").agg(
            pl.len(), size=(pl.col("text").str.len_bytes() + 28).sum()
        )
        over = sizes.sort("size", "column").filter(pl.col("size").cum_sum() > _WORD_BUDGET)
        for at, distinct, _ in over.rows():
            self._columns[at].uncounted_words = distinct
        kept = words.filter(~pl.col("column").is_in(over["column"].to_list()))
        self._words = [kept.with_columns(pl.col("text") + "")]
        return self._words[0]


def _located(scan: Scan, column: str, text: str) -> str:
    line = scan.batch.lines.filter(scan.texts[column] == text)[0]
    return f"{text!r} on line {line} of {scan.batch.file}"
