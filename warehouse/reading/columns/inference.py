"""From the evidence about a column to the way in which its cells are parsed."""

from collections.abc import Sequence
from typing import Literal

from ibl_core.errors import InputError

from ..decisions import Column, Form
from ..formats.raw import Source
from ..names import fold, listing
from ..options import Order, ReadOptions
from ..values import DATE_FORMS, MISSING, NUMBER_FORMS
from . import categories
from .profile import Evidence
from .roles import mostly_distinct
from .rules import ColumnRule

Mark = Literal[".", ","]

_STRAY_SHARE = 0.05
_MULTIPLIERS = ("k", "K", "M", "B", "bn", "mn", "Mio")
_BROAD: dict[Form, Form] = {"integer": "number", "datetime": "date"}


class Inference:
    """The columns that the rules and the evidence so far call for.

    A doubt does not raise at once, because later rows may settle it: see `require_certain`.
    """

    def __init__(
        self,
        source: Source,
        rules: Sequence[ColumnRule],
        evidence: Sequence[Evidence],
        options: ReadOptions,
    ) -> None:
        self._source, self._options = source, options
        self._doubts: list[str] = []
        self.notes: list[str] = []
        found = list(zip(map(_form, rules, evidence), rules, evidence, strict=True))
        self._marks = {_mark(seen) for form, _, seen in found if form == "number"} - {None}
        self._orders = {_order(seen) for form, _, seen in found if form == "date"} - {None}
        others = {"text": self._text, "vector": self._vector}
        self.columns = [
            others[form](rule, seen) if form in others else self._numeric(form, rule, seen)
            for form, rule, seen in found
        ]

    def require_certain(self) -> None:
        if self._doubts:
            raise InputError(self._doubts[0])

    def _doubt(self, rule: ColumnRule, message: str) -> None:
        self._doubts.append(f"Column {rule.name!r} of {self._source.file} {message}")

    def _numeric(self, form: Form, rule: ColumnRule, evidence: Evidence) -> Column:
        if infinite := evidence.examples.get("infinite"):
            self._doubt(
                rule,
                f"has an infinite value, {infinite}. Mend it, name it with `missing` to treat it "
                "as missing, or `ignore` the column.",
            )
        if rule.kind == "numeric" and _strays(evidence, form) * 2 > max(evidence.present, 2):
            examples = listing(list(evidence.words), 3) or "of another form"
            self._doubt(rule, f"should be numeric, but most of its values are not: {examples}.")
        mark, order, unit = None, None, ""
        if form == "number":
            mark, unit = self._decimal(rule, evidence), self._unit(rule, evidence)
            is_whole = (mark or ".") not in evidence.fractional and "huge" not in evidence.examples
            form = "integer" if is_whole and not rule.fixed else "number"
        elif form == "date":
            order = self._date_order(rule, evidence)
            form = "datetime" if evidence.timed or rule.fixed else "date"
        tokens = tuple(sorted(evidence.tokens))
        details = {"missing_tokens": tokens, "decimal": mark, "date_order": order, "unit": unit}
        return Column(name=rule.name, form=form, kind="numeric").model_copy(update=details)

    def _vector(self, rule: ColumnRule, evidence: Evidence) -> Column:
        column = Column(name=rule.name, form="vector", kind="ignored")
        lengths = sorted(int(word.split()[-1]) for word in evidence.words if rule.has_lists)
        if rule.kind == "vector" and rule.saved:
            if evidence.present and lengths != [rule.saved.length]:
                found = [f"lists of {n:,}" for n in lengths if n != rule.saved.length]
                found.append("single values. Give lists, in Parquet, Arrow or a dataframe")
                had = f"had {rule.saved.length:,} numbers in each row in training"
                self._doubt(rule, f"{had}, but now has {found[0]}.")
            return rule.saved
        if rule.is_target or rule.kind in ("numeric", "nominal"):
            role = "the target" if rule.is_target else rule.kind
            self._doubt(rule, f"holds lists of numbers, so it cannot be {role}.")
        if len(lengths) > 1:
            reason = f"lists of different lengths: {lengths[0]:,} to {lengths[-1]:,}"
            return column.model_copy(update={"reason": reason})
        if rule.kind == "ignored" or not any(lengths):
            return column.model_copy(update={"reason": "lists without numbers"})
        return column.model_copy(update={"kind": "vector", "length": lengths[0]})

    def _unit(self, rule: ColumnRule, evidence: Evidence) -> str:
        own, saved = _unit(evidence), rule.saved.unit if rule.saved else ""
        is_usual = evidence.units[own] * 2 > evidence.present
        was_numeric = rule.saved and rule.saved.kind == "numeric"
        if was_numeric and own != saved and is_usual and (saved or own in ("%", *_MULTIPLIERS)):
            self._doubt(
                rule,
                f"is in {own}, but was {f'in {saved}' if saved else 'plain numbers'} before. "
                "Convert it, or ingest the file on its own with `afresh`.",
            )
        return saved or own

    def _decimal(self, rule: ColumnRule, evidence: Evidence) -> Mark | None:
        shown, saved = _mark(evidence), rule.saved.decimal if rule.saved else None
        if self._source.decimal:  # Only cells that were typed as text can have another mark.
            return shown or self._source.decimal
        given = self._options.decimal or (saved if rule.settled else None)
        if given and shown and given != shown and evidence.count("either mark", "grouped"):
            self._doubt(
                rule,
                f"has {shown!r} as its decimal mark, but {given!r} is given or saved. "
                f"Give `decimal={shown!r}`.",
            )
        example = evidence.examples.get("either mark") or evidence.examples.get("grouped")
        if (mark := given or shown or saved) or not example:
            return mark
        if len(self._marks) == 1:
            return next(iter(self._marks))
        # Those who write decimal commas separate their fields with semicolons.
        delimiter, has_commas = self._source.delimiter, evidence.forms["either mark"]
        if has_commas and (delimiter == "," or _unit(evidence) in ("$", "£")):
            self.notes.append(f"{rule.name}: in {example}, a comma is taken to separate thousands.")
        elif has_commas or delimiter == ";":
            self._doubt(
                rule,
                f"is ambiguous: {example} may have decimals or thousands. Give the decimal mark "
                "with `decimal='.'` or `decimal=','`.",
            )
        return "."

    def _date_order(self, rule: ColumnRule, evidence: Evidence) -> Order | None:
        saved = rule.saved.date_order if rule.saved else None
        given = self._options.date_order or (saved if rule.settled or saved == "ymd" else None)
        last, first = (
            (max(y, default=0) - min(y, default=0) for y in evidence.years.values())
            if evidence.years
            else (0, 0)
        )
        if not (given or saved) and last > 3 * (first + 1):
            self._doubt(
                rule,
                "has two-digit years that may come first or last. Give `date_order` as ymd, dmy "
                "or mdy.",
            )
        order, example = given or _order(evidence) or saved, evidence.examples.get("either order")
        if not example or order == "ymd":
            return order
        if not order and len(self._orders) == 1:
            return next(iter(self._orders))
        contrary = evidence.examples.get("mdy" if order == "dmy" else "dmy")
        if contrary or not order:
            self._doubt(
                rule,
                f"is ambiguous: {example} may have the day or the month first"
                f"{f', since {contrary} is not {order}' if contrary else ''}. Give "
                "`date_order='dmy'` or `date_order='mdy'`, and mend any date of the other order.",
            )
        return order

    def _text(self, rule: ColumnRule, evidence: Evidence) -> Column:
        labels = self._options.labels if rule.is_target else {}
        known, words = rule.known | labels, evidence.words
        as_given = rule.verbatim or (bool(self._source.types) and not rule.saved)
        tokens = categories.missing_tokens({*words, *evidence.tokens}, known)
        if rule.fixed or (rule.saved and "NA" in rule.saved.missing_tokens):
            tokens = (evidence.tokens & MISSING) - known.keys()
        if as_given and tokens and not rule.verbatim and rule.kind != "ignored":
            shown = listing(sorted(map(repr, tokens)))
            self.notes.append(f"{rule.name}: {shown} is a category, unless named with `missing`.")
        tokens = set() if as_given else tokens
        counts = {word: count for word, count in words.items() if word not in tokens}
        may_be_ignored = not (rule.is_firm or rule.is_target)
        if rule.kind == "ignored" or (
            may_be_ignored and mostly_distinct(len(counts), evidence.present)
        ):
            counts = {}
        values = {word: labels.get(word, word) for word in counts}
        if not rule.verbatim:
            values |= (found := categories.matched(counts, known))
            if not (as_given or rule.fixed):
                new = {word: count for word, count in counts.items() if word not in found}
                values |= categories.merged(new, are_labels=rule.is_target)
        before = rule.saved.categories if rule.saved and not rule.is_target else ()
        if before and values and evidence.present >= 10 and {*before}.isdisjoint(values.values()):
            self.notes.append(
                f"{rule.name}: no stored row has any of its values ({listing(sorted(values), 4)}), "
                f"so none will match on it. They have {listing(before, 4)}."
            )
        units = [unit for unit, _ in evidence.units.most_common(4)]
        units += ["none"] * (evidence.units.total() < evidence.present)
        are_amounts = evidence.count(*NUMBER_FORMS) >= (1 - _STRAY_SHARE) * evidence.present
        return Column(
            name=rule.name,
            kind="ignored" if rule.kind == "ignored" else "nominal",
            reason=f"mixed units: {', '.join(units)}" if are_amounts and len(units) > 1 else "",
            verbatim=rule.verbatim,
            missing_tokens=tuple(sorted(tokens)),
            categories=tuple(sorted({*known.values(), *values.values()})),
            merged={word: value for word, value in sorted(values.items()) if word != value},
        )


def _form(rule: ColumnRule, evidence: Evidence) -> Form:
    """One of number, date, time, text and vector."""
    if rule.has_lists or rule.kind == "vector":
        return "vector"
    if rule.kind in ("nominal", "ignored") or (rule.verbatim and rule.kind != "numeric"):
        return "text"
    if rule.saved and rule.saved.kind == "numeric":
        saved = _BROAD.get(rule.saved.form, rule.saved.form)
        if rule.kind == "numeric" or _strays(evidence, saved) * 2 <= evidence.present:
            return saved
    forms: tuple[Form, ...] = ("number", "date", "time")
    form = min(forms, key=lambda form: _strays(evidence, form))
    if rule.kind == "numeric":
        return form
    has_codes = evidence.forms["code"] > 1 or evidence.forms["groups"] > 0
    if (
        form == "number"
        and (evidence.coded or has_codes or rule.kind == "text")
        and not evidence.fractional
    ):
        return "text"
    strays, present = _strays(evidence, form), evidence.present
    if rule.is_target:
        is_number = form == "number" and strays <= _STRAY_SHARE * present
        return (
            "number" if is_number and not rule.saved and _is_continuous(rule, evidence) else "text"
        )
    if strays < present and strays <= max(_STRAY_SHARE * present, evidence.distinct_numbers > 1):
        return form
    # Words are slips among many numbers, but not in 2, 4, more, nor if they are in another unit.
    other_units = evidence.units.total() - evidence.units[_unit(evidence)]
    kinds = evidence.uncounted_words or len(evidence.words.keys() - evidence.tokens)
    are_few = (kinds <= 5 or strays * 5 <= present) and other_units <= _STRAY_SHARE * present
    return (
        form
        if are_few and evidence.distinct_numbers > 10 and evidence.forms["groups"] < 2
        else "text"
    )


def _is_continuous(rule: ColumnRule, evidence: Evidence) -> bool:
    """Whether a target's numbers are amounts, and not the names of classes."""
    distinct, present = evidence.uncounted_words or len(evidence.words), evidence.present
    if evidence.fractional:
        return distinct > 10 or (distinct > 2 and distinct * 2 > present)
    hardly_recur = distinct > 15 and present < 3 * distinct
    whole = [int(word) for word in evidence.words if word.isdecimal() and len(word) < 19]
    if whole and max(whole) <= distinct * 1.2 and (distinct <= 15 or distinct * 2 <= present):
        return False  # They number the classes.
    if fold(rule.name) in ("class", "label"):  # Weka calls a numeric target `class` too.
        return hardly_recur
    return distinct > 100 or hardly_recur or (distinct > 5 and present < 1.2 * distinct)


def _strays(evidence: Evidence, form: Form) -> int:
    """How many of the column's values would be lost in this form."""
    if form != "number":
        return evidence.present - evidence.count(*(DATE_FORMS if form == "date" else ("time",)))
    other_units = evidence.units.total() - evidence.units[_unit(evidence)]
    return evidence.present - evidence.count("infinite", *NUMBER_FORMS) + other_units


def _unit(evidence: Evidence) -> str:
    """The sign or unit to drop. Letters must be on most values, and a multiplier on all."""
    for unit, count in evidence.units.most_common(1):
        if "".join(filter(str.isalnum, unit)) in _MULTIPLIERS:
            return unit if count == evidence.count(*NUMBER_FORMS) else ""
        if not unit[-1].isalnum() or count * 2 > evidence.present:
            return unit
    return ""


def _mark(evidence: Evidence) -> Mark | None:
    points, commas = evidence.forms["."], evidence.forms[","]
    return "," if commas > points else "." if points else None


def _order(evidence: Evidence) -> Order | None:
    days, months = evidence.forms["dmy"], evidence.forms["mdy"]
    return "dmy" if days > months else "mdy" if months else None
