"""From the evidence about a column to the way in which its cells are parsed."""

import re
from collections import Counter
from typing import Literal

from ibl_core.errors import InputError

from ..decisions import Column, Form
from ..formats.sources import Combined
from ..names import fold, listing
from ..options import Order, ReadOptions
from ..values import MISSING
from . import categories
from .profile import DATE_FORMS, NUMBER_FORMS, Evidence, Profile
from .roles import mostly_distinct
from .rules import ColumnRule

Mark = Literal[".", ","]

_STRAY_SHARE = 0.05
_FEW_WORDS = 5
_MANY_NUMBERS = 20
_MANY_WORDS = 10_000
_MULTIPLIERS = ("k", "K", "M", "B", "bn", "mn", "Mio")


class Inference:
    """The columns that the evidence so far calls for.

    A doubt does not raise at once, because later rows may settle it: see `require_certain`.
    """

    def __init__(
        self, table: Combined, rules: list[ColumnRule], profile: Profile, options: ReadOptions
    ) -> None:
        self._source, self._options = table.first, options
        self._doubts: list[str] = []
        self.notes: list[str] = []
        self.words = profile.words()
        found = [
            (rule, evidence, self.words.get(at, {}))
            for at, (rule, evidence) in enumerate(zip(rules, profile.columns, strict=True))
        ]
        while found[-1][0].name in table.spare and not (
            found[-1][1].present or found[-1][0].is_target
        ):
            found.pop()
        forms = [_form(*column) for column in found]
        typed = [(form, column[1]) for form, column in zip(forms, found, strict=True)]
        self._marks = {_mark(evidence) for form, evidence in typed if form == "number"} - {None}
        self._orders = {_order(evidence) for form, evidence in typed if form == "date"} - {None}
        self.columns = [
            self._column(form, *column) for form, column in zip(forms, found, strict=True)
        ]

    def require_certain(self) -> None:
        if self._doubts:
            raise InputError(self._doubts[0])

    def _column(
        self, form: Form, rule: ColumnRule, evidence: Evidence, words: dict[str, int]
    ) -> Column:
        if form == "text":
            return self._text(rule, evidence, words)
        if infinite := evidence.examples.get("infinite"):
            self._doubts.append(
                f"Column {rule.name!r} has an infinite value, {infinite}. Mend it, name it with "
                "`missing` to treat it as missing, or `ignore` the column."
            )
        if rule.kind == "numeric" and _strays(evidence, form) * 2 > max(evidence.present, 2):
            example = f", such as {next(iter(words))!r}" if words else ""
            self._doubts.append(
                f"Column {rule.name!r} of {self._source.file} should be numeric, but most of its "
                f"values are not{example}."
            )
        column = Column(
            name=rule.name,
            form=form,
            kind="numeric",
            reason=rule.reason,
            missing_tokens=tuple(sorted(evidence.tokens)),
        )
        if form == "number":
            mark = self._decimal(rule, evidence)
            self._compare_units(rule, evidence)
            is_whole = (mark or ".") not in evidence.fractional and not evidence.huge
            return column.model_copy(
                update={
                    "form": "integer" if is_whole else "number",
                    "decimal": mark,
                    "unit": _unit(evidence, rule),
                }
            )
        if form == "date":
            order = self._date_order(rule, evidence)
            return column.model_copy(
                update={"form": "datetime" if evidence.timed else "date", "date_order": order}
            )
        return column

    def _compare_units(self, rule: ColumnRule, evidence: Evidence) -> None:
        if not rule.saved or rule.saved.kind != "numeric":
            return
        own, saved = _unit(evidence), rule.saved.unit
        is_usual = _units(evidence)[own] * 2 > evidence.present
        if own != saved and is_usual and (saved or own in ("%", *_MULTIPLIERS)):
            self._doubts.append(
                f"Column {rule.name!r} of {self._source.file} is in {own}, but was "
                f"{f'in {saved}' if saved else 'plain numbers'} before. Convert it, or ingest the "
                "file on its own with `afresh`."
            )

    def _decimal(self, rule: ColumnRule, evidence: Evidence) -> Mark | None:
        saved = rule.saved.decimal if rule.saved else None
        if self._source.decimal:  # Only cells that were typed as text can have another mark.
            return _mark(evidence) or self._source.decimal
        example = evidence.examples.get("either mark") or evidence.examples.get("grouped")
        given, shown = self._options.decimal, _mark(evidence)
        if given and shown and given != shown and (example or evidence.grouped):
            self._doubts.append(
                f"Column {rule.name!r} of {self._source.file} has {shown!r} as its decimal mark, "
                f"but {given!r} is given or saved. Give `decimal={shown!r}`."
            )
        if mark := given or shown or saved:
            return mark
        if example is None:
            return None
        if len(self._marks) == 1:
            return next(iter(self._marks))
        # Those who write decimal commas separate their fields with semicolons.
        only_points = "either mark" not in evidence.examples
        if only_points and (self._source.delimiter != ";" or evidence.grouped == evidence.plain):
            return "."
        if self._source.delimiter == "," or _unit(evidence, rule) in ("$", "£"):
            self.notes.append(f"{rule.name}: in {example}, a comma is taken to separate thousands.")
        else:
            self._doubts.append(
                f"Column {rule.name!r} is ambiguous: {example} may have decimals or thousands. "
                "Give the decimal mark with `decimal='.'` or `decimal=','`."
            )
        return "."

    def _date_order(self, rule: ColumnRule, evidence: Evidence) -> Order | None:
        examples = evidence.examples
        given = self._options.date_order or self._source.date_order
        saved = rule.saved.date_order if rule.saved else None
        if (given or saved) == "ymd":
            return "ymd"
        spans = {order: max(years) - min(years) for order, years in evidence.years.items()}
        if not (given or saved) and spans and spans["dmy"] > 3 * (spans["ymd"] + 1):
            self._doubts.append(
                f"Column {rule.name!r} of {self._source.file} has two-digit years that may come "
                "first or last. Give `date_order` as ymd, dmy or mdy."
            )
        order = given or _order(evidence)
        contrary = examples.get("mdy" if order == "dmy" else "dmy")
        if order and contrary and "either order" in examples:
            self._doubts.append(
                f"Column {rule.name!r} mixes orders of day and month: {contrary} is not {order}, "
                f"so {examples['either order']} is ambiguous. Mend the file or `date_order`."
            )
        order = order or saved
        if order or "either order" not in examples:
            return order
        if len(self._orders) == 1:
            return next(iter(self._orders))
        self._doubts.append(
            f"Column {rule.name!r} is ambiguous: {examples['either order']} may have the day or "
            "the month first. Give `date_order='dmy'` or `date_order='mdy'`."
        )
        return None

    def _text(self, rule: ColumnRule, evidence: Evidence, words: dict[str, int]) -> Column:
        column = Column(name=rule.name, reason=rule.reason, verbatim=rule.verbatim)
        labels = self._options.labels if rule.is_target else {}
        known = rule.known | labels
        tokens = categories.missing_tokens(evidence.tokens, words, known)
        if rule.saved:
            tokens = sorted(
                {*tokens, *MISSING.intersection(rule.saved.missing_tokens, evidence.tokens)}
            )
        if rule.verbatim:
            tokens = []
        if rule.kind == "ignored":
            return column.model_copy(update={"kind": "ignored", "missing_tokens": tuple(tokens)})
        counts = {word: count for word, count in words.items() if word not in tokens}
        may_be_ignored = not (rule.is_firm or rule.is_target)
        is_key = len(counts) > _MANY_WORDS and mostly_distinct(len(counts), evidence.present)
        if may_be_ignored and is_key:  # Merging its spellings would be slow, and of no use.
            found = categories.Categories((), {})
        elif rule.verbatim:
            merged = {word: labels[word] for word in counts if word in labels}
            found = categories.Categories(tuple(sorted({merged.get(w, w) for w in counts})), merged)
        else:
            found = categories.merge(counts, known, lenient=bool(rule.saved))
        if rule.saved and rule.saved.categories and not rule.is_target and evidence.present >= 10:
            self._compare_categories(rule.saved, {found.merged.get(w, w) for w in counts})
        units = _units(evidence)
        if may_be_ignored and _has_measures(evidence) and _are_all_amounts(evidence):
            names = [unit for unit, _ in units.most_common(4)] + ["none"] * bool(evidence.plain)
            column = column.model_copy(update={"reason": f"mixed units: {', '.join(names)}"})
        if may_be_ignored and mostly_distinct(len(found.values), evidence.present):
            found = categories.Categories((), {})
        return column.model_copy(
            update={
                "missing_tokens": tuple(tokens),
                "categories": found.values,
                "merged": found.merged,
            }
        )

    def _compare_categories(self, saved: Column, values: set[str]) -> None:
        if values and values.isdisjoint(saved.categories):
            self.notes.append(
                f"{saved.name}: none of its values ({listing(sorted(values), 4)}) was seen before "
                f"({listing(saved.categories, 4)}), so no row will match on it."
            )


def _form(rule: ColumnRule, evidence: Evidence, words: dict[str, int]) -> Form:
    """One of number, date, time and text."""
    if rule.kind in ("nominal", "ignored") or (rule.verbatim and rule.kind != "numeric"):
        return "text"
    if rule.saved and rule.saved.kind == "numeric":
        broad: dict[Form, Form] = {"integer": "number", "datetime": "date"}
        saved = broad.get(rule.saved.form, rule.saved.form)
        if rule.kind == "numeric" or _strays(evidence, saved) * 2 <= evidence.present:
            return saved
    forms: tuple[Form, ...] = ("number", "date", "time")
    form = min(forms, key=lambda form: _strays(evidence, form))
    if rule.kind == "numeric":
        return form
    is_code = (evidence.coded or rule.kind == "text") and not evidence.fractional
    if form == "number" and is_code:
        return "text"
    if rule.is_target:
        is_number = _strays(evidence, "number") <= _STRAY_SHARE * evidence.present
        is_class = rule.saved.kind == "nominal" if rule.saved else False
        # Weka calls a numeric target `class` too, so the name does not settle it.
        is_named = fold(rule.name) in ("class", "label") and not evidence.fractional
        is_class |= is_named and not _hardly_recur(evidence, words)
        return (
            "number" if is_number and not is_class and _is_continuous(evidence, words) else "text"
        )
    return form if _words_are_strays(evidence, form, words) else "text"


def _words_are_strays(evidence: Evidence, form: Form, words: dict[str, int]) -> bool:
    """Words are slips if they are rare, or few among many numbers. In 2, 4, more they are not."""
    strays = _strays(evidence, form)
    values, numbers = evidence.present - strays, evidence.distinct_numbers
    if values and strays <= _STRAY_SHARE * evidence.present:
        return True
    if strays == 1:
        return numbers >= 2
    kinds = evidence.uncounted_words or len(words.keys() - evidence.tokens.keys())
    if _has_measures(evidence):
        return False
    if kinds > _FEW_WORDS:
        return numbers > _MANY_NUMBERS and strays * 5 <= evidence.present
    if values <= strays:
        return numbers > _MANY_NUMBERS
    return numbers > 2 * kinds + (2 if evidence.fractional else 8)


def _is_continuous(evidence: Evidence, words: dict[str, int]) -> bool:
    """Whether a target's numbers are amounts, and not the names of classes."""
    distinct = evidence.uncounted_words or len(words)
    if evidence.fractional:
        return distinct > 10 or (distinct > 2 and distinct * 2 > evidence.present)
    whole = [int(word) for word in words if word.isdecimal() and len(word) < 19]
    is_numbering = bool(whole) and max(whole) <= distinct * 1.2
    if is_numbering and (distinct <= 15 or distinct * 2 <= evidence.present):
        return False
    repeats = evidence.present / max(distinct, 1)
    return distinct > 100 or _hardly_recur(evidence, words) or (distinct > 5 and repeats < 1.2)


def _hardly_recur(evidence: Evidence, words: dict[str, int]) -> bool:
    distinct = evidence.uncounted_words or len(words)
    return distinct > 15 and evidence.present < 3 * distinct


def _strays(evidence: Evidence, form: Form) -> int:
    """How many of the column's values would be lost in this form."""
    if form != "number":
        return evidence.present - evidence.count(*(DATE_FORMS if form == "date" else ("time",)))
    units = _units(evidence)
    fitting = evidence.count("infinite", *NUMBER_FORMS) - units.total() + units[_unit(evidence)]
    return evidence.present - evidence.plain - fitting


def _units(evidence: Evidence) -> Counter[str]:
    units: Counter[str] = Counter()
    for (kind, unit), count in evidence.forms.items():
        if unit and kind in NUMBER_FORMS:
            units[unit] += count
    return units


def _unit(evidence: Evidence, rule: ColumnRule | None = None) -> str:
    """The sign or unit to drop. Letters are a unit only if most values have them.

    A multiplier must be on all of them, since 1.2k is more than 900.
    """
    if rule and rule.saved and rule.saved.unit:
        return rule.saved.unit
    for unit, count in _units(evidence).most_common(1):
        if re.sub(r"\W", "", unit) in _MULTIPLIERS:
            return unit if count == evidence.plain + evidence.count(*NUMBER_FORMS) else ""
        if not unit[-1].isalnum() or count * 2 > evidence.present:
            return unit
    return ""


def _has_measures(evidence: Evidence) -> bool:
    """Whether the strays are numbers in another unit, which must not quietly go missing."""
    units = _units(evidence)
    return units.total() - units[_unit(evidence)] > _STRAY_SHARE * evidence.present


def _are_all_amounts(evidence: Evidence) -> bool:
    return evidence.plain + evidence.count(*NUMBER_FORMS) >= (1 - _STRAY_SHARE) * evidence.present


def _mark(evidence: Evidence) -> Mark | None:
    points, commas = evidence.points + evidence.count("."), evidence.count(",")
    if commas > points:
        return ","
    return "." if points else None


def _order(evidence: Evidence) -> Order | None:
    days, months = evidence.count("dmy"), evidence.count("mdy")
    if days > months:
        return "dmy"
    return "mdy" if months else None
