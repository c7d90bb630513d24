"""Evidence about each column, gathered from every row in bounded memory."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

import polars as pl

from ..limits import MB
from .scan import Scan, counted, flagged

NUMBER_FORMS = ("number", ".", ",", "either mark")
DATE_FORMS = ("date", "dmy", "mdy", "either order")
_TELLING_FORMS = ("either mark", "either order", "infinite", "dmy", "mdy")
_GROUPED = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_CODE = r"^(0[0-9]{2,}|[+-]?[0-9]{16,})$"
_EXACT_INTEGERS = 2.0**53
_MOST_UNITS = 50
_WORD_BUDGET = 40 * MB


@dataclass
class Evidence:
    """Counts of one column's cells. `forms` is keyed by form and unit, for cells not plain."""

    plain: int = 0
    forms: Counter[tuple[str, str]] = field(default_factory=Counter)
    tokens: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    points: int = 0  # Plain numbers whose point cannot separate thousands.
    grouped: int = 0  # Plain numbers whose point can, as in 1.234.
    fractional: set[str] = field(default_factory=set)  # The marks under which any is not whole.
    coded: bool = False  # Digits that a number would damage: 007, or more than a float holds.
    huge: bool = False  # Past the whole numbers that a float holds exactly.
    timed: bool = False
    years: dict[str, set[int]] = field(default_factory=dict)  # The extremes, by order of dates.
    distinct_numbers: int = 0  # In one batch, and only where there are words as well.
    uncounted_words: int = 0  # How many distinct ones there were when counting them stopped.

    def count(self, *forms: str) -> int:
        return sum(count for (form, _), count in self.forms.items() if form in forms)

    @property
    def present(self) -> int:
        return self.plain + self.forms.total()


class Profile:
    """`spelled` lists the columns in which numbers, too, are counted as words."""

    def __init__(self, width: int, spelled: Collection[int]) -> None:
        self.columns = [Evidence() for _ in range(width)]
        self._spelled = list(spelled)
        self._words = counted([])
        self._compact_size = _WORD_BUDGET // 4

    def add(self, scan: Scan) -> None:
        self._add_plain(scan)
        self._add_others(scan)
        self._add_words(scan)

    def words(self) -> dict[int, dict[str, int]]:
        """Each column's spellings and their counts, in order of first appearance."""
        self._compact()
        columns = self._words.group_by("column").agg("text", "count")
        return {at: dict(zip(texts, counts, strict=True)) for at, texts, counts in columns.rows()}

    def _add_plain(self, scan: Scan) -> None:
        found = {
            cells.name: self.columns[int(cells.name)] for cells in scan.numbers if cells.count()
        }
        for name, evidence in found.items():
            evidence.plain += scan.numbers[name].count()
        unsettled = {name for name, evidence in found.items() if not evidence.points} - scan.commas
        if pointed := flagged(scan.texts, unsettled, pl.all().str.contains(".", literal=True)):
            self._add_points(scan, pointed)
        whole = [name for name, evidence in found.items() if len(evidence.fractional) < 2]
        is_fraction = pl.all() != pl.all().floor()
        for name in flagged(scan.numbers, whole, is_fraction):
            fractions = scan.texts[name].filter(scan.numbers[name] % 1 != 0)
            may_be_thousands = not found[name].points and fractions.str.contains(_GROUPED).all()
            found[name].fractional |= {"."} if may_be_thousands else {".", ","}
        whole = [name for name in whole if len(found[name].fractional) < 2]
        for name in flagged(scan.texts, whole, pl.all().str.contains(_CODE)):
            found[name].coded = True
        for name in flagged(scan.numbers, whole, pl.all().abs() >= _EXACT_INTEGERS):
            found[name].huge = True

    def _add_points(self, scan: Scan, names: list[str]) -> None:
        texts = scan.texts[names]
        grouped = texts.select(pl.all().str.contains(_GROUPED).sum()).row(0)
        pointed = texts.select(pl.all().str.contains(r"^[+-]?[0-9]*\.[0-9]+([eE].+)?$").sum()).row(
            0
        )
        for name, some, every in zip(names, grouped, pointed, strict=True):
            evidence = self.columns[int(name)]
            evidence.grouped += some
            evidence.points += every - some
            if some and every == some and "grouped" not in evidence.examples:
                example = texts[name].filter(texts[name].str.contains(_GROUPED))[0]
                evidence.examples["grouped"] = _located(scan, name, example)

    def _add_others(self, scan: Scan) -> None:
        form, moment = pl.col("form"), pl.col("dmy")
        unit = pl.when(form == "token").then("text").otherwise("unit").alias("unit")
        groups = scan.others.group_by("column", "form", unit, maintain_order=True).agg(
            pl.col("count").sum(),
            pl.col("text").first(),
            ((pl.col(".", ",") % 1 != 0) | (pl.col(".", ",").abs() >= _EXACT_INTEGERS)).any(),
            (moment != moment.dt.truncate("1d")).any(),
        )
        self._add_years(scan)
        mixed = set()
        for at, kind, key, count, example, under_point, under_comma, timed in groups.iter_rows():
            evidence = self.columns[at]
            if kind == "token":
                evidence.tokens[key] += count
                continue
            if key and len(evidence.forms) > _MOST_UNITS and (kind, key) not in evidence.forms:
                kind, key = "word", ""
            evidence.forms[kind, key] += count
            evidence.fractional |= {*"." * under_point, *"," * under_comma}
            evidence.timed |= timed
            if kind in _TELLING_FORMS and kind not in evidence.examples:
                evidence.examples[kind] = _located(scan, str(at), example)
            if kind == "word" or key:
                mixed.add(at)
        formatted = dict(
            scan.others.filter(form.is_in([*NUMBER_FORMS, *DATE_FORMS]))
            .group_by("column")
            .len()
            .rows()
        )
        for at in mixed:
            numbers = scan.numbers[:, at]
            distinct = formatted.get(at, 0) + (
                numbers.drop_nulls().n_unique() if numbers.count() else 0
            )
            self.columns[at].distinct_numbers = max(self.columns[at].distinct_numbers, distinct)

    def _add_years(self, scan: Scan) -> None:
        dates = scan.others.filter(pl.col("form").is_in(DATE_FORMS)).group_by("column")
        for order in ("dmy", "ymd"):
            for at, *ends in dates.agg(
                low=pl.min(order).dt.year(), high=pl.max(order).dt.year()
            ).rows():
                self.columns[at].years.setdefault(order, set()).update(ends)

    def _add_words(self, scan: Scan) -> None:
        stopped = [at for at, evidence in enumerate(self.columns) if evidence.uncounted_words]
        column, form = pl.col("column"), pl.col("form")
        is_wordy = form.is_in(["word", "token", "infinite"]) | pl.col("unit").str.contains(r"\p{L}")
        words = scan.others.filter(is_wordy | column.is_in(self._spelled), ~column.is_in(stopped))
        numbers = [
            scan.texts[:, at].filter(scan.numbers[:, at].is_not_null())
            for at in self._spelled
            if scan.numbers[:, at].count() and not self.columns[at].uncounted_words
        ]
        # A copy, because a filtered string column would keep its whole batch alive.
        own = words.select("column", pl.col("text") + "", "count")
        self._words = pl.concat([self._words, own, counted(numbers)])
        if self._size() > 2 * self._compact_size:
            self._compact()

    def _size(self) -> float:
        return self._words.estimated_size() + 16 * self._words.height

    def _compact(self) -> None:
        self._words = self._words.group_by("column", "text", maintain_order=True).sum()
        if self._size() > _WORD_BUDGET:
            sizes = self._words.group_by("column").agg(
                distinct=pl.len(), size=(pl.col("text").str.len_bytes() + 28).sum()
            )
            over = sizes.sort("size", "column").filter(pl.col("size").cum_sum() > _WORD_BUDGET)
            for at, distinct, _ in over.rows():
                self.columns[at].uncounted_words = distinct
            kept = self._words.filter(~pl.col("column").is_in(over["column"].to_list()))
            self._words = kept.with_columns(pl.col("text") + "")
        self._compact_size = max(self._compact_size, int(self._size()))


def _located(scan: Scan, column: str, text: str) -> str:
    line = scan.batch.lines.filter(scan.texts[column] == text)[0]
    return f"{text!r} on line {line} of {scan.batch.file}"
