"""Which rows a split keeps together, as asked or by the default rules, and what to say of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from ibl_core.errors import InputError
from ibl_core.evaluation.splits import (
    NO_TIME,
    Codes,
    ForwardChaining,
    SplitKeys,
    distinct_times,
    has_dominant,
)

from ...warehouse.datasets import Dataset, row_keys
from ...warehouse.datasets.labelled_rows import LabelledRows
from ...warehouse.datasets.row_keys import MANY_VALUES
from ...warehouse.reading.decisions import ROW_ID
from ...warehouse.reading.names import SOURCE_ROW_ID, position_of
from .spec import Grouping

_USUAL_PERIODS = 5
_PEOPLE = "customer|cust|client|user|patient|subject|participant|person|employee|student|e-?mail"
_THINGS = "account|member|household|order|invoice|policy|contract|loan|case|device|serial|session"
_IDENTIFIER = re.compile(
    r"(.*[\W_])?(id|uuid|guid)|id[\W_].*|(?-i:.*[a-z](Id|ID))"
    rf"|({_PEOPLE})([\W_]*name)?|({_PEOPLE}|{_THINGS})[\W_]*(id|no\.?|nr\.?|num|number|key|code|#)",
    re.IGNORECASE,
)
_DATE = re.compile(r"(.*[\W_])?(date|datetime|timestamp)", re.IGNORECASE)


@dataclass(frozen=True)
class Grouped:
    """Labelled rows `under` their keys, and what the user is to be told."""

    rows: LabelledRows
    keys: SplitKeys
    notes: tuple[str, ...]

    def forward_chaining(self, folds: int | None, trials: int | None) -> ForwardChaining:
        """For rows with times. Without `folds`, a period for each trial, as far as the times go."""
        assert self.rows.times is not None
        most = max(len(distinct_times(self.rows.times)) - 1, 1)
        return ForwardChaining(folds or min(trials or _USUAL_PERIODS, most), keys=self.keys)


def grouped(labelled: LabelledRows, asked: Grouping) -> Grouped:
    """Decide the keys. They depend on the rows and on what was asked, and never on a score."""
    dataset = labelled.source
    time = None if asked.time is None else _column(dataset, asked.time, "time")
    named = _column(dataset, asked.group, "group") if isinstance(asked.group, str) else None
    if named and named == time:
        raise InputError(f"{time!r} cannot be both `group` and `time`. Ties in time stay together.")
    ties: dict[str, Codes] = {}
    if named:
        ties = {named: row_keys.first_with_value(dataset, named, labelled.row_ids)}
    elif asked.group is None:
        ties = _repeating_identifiers(labelled, time)
    # Later rows of known customers are what a split in time is there to test.
    group = (named,) if named else () if time else _joinable(ties)
    learned = dataset.without_groups(group)
    if not learned.used:
        raise InputError(f"{dataset.name} has no attribute to learn from besides its group.")
    copies = (
        asked.group is not False
        and not time
        and _copies_matter(learned, labelled, [ties[column] for column in group])
    )
    keys = SplitKeys(group, copies, time)
    rows = labelled.under(keys)
    notes = [*_about_groups(rows, keys, is_asked=bool(named)), *_about_time(rows, time)]
    notes += [
        f"Rows with the same {column} may be on both sides of a split. To test on unseen ones, "
        f"give `group={column!r}`."
        for column in ties
        if column not in group
    ]
    return Grouped(rows, keys, tuple(notes))


def pointer_to_time(dataset: Dataset) -> Iterator[str]:
    """For random splits of a table that has dates."""
    for attribute in dataset.attributes:
        form = dataset.reading.column(attribute.name).form
        is_date = form in ("date", "datetime") or (
            form != "text" and _DATE.fullmatch(attribute.name)
        )
        if is_date and attribute.reason not in ("constant", "empty"):
            yield (
                "The splits mix earlier and later rows. If the model is to predict later ones, "
                f"give `time={attribute.name!r}`."
            )
            return


def shared_with_test(train: Grouped, test: LabelledRows) -> Iterator[str]:
    """What a test file has in common with the training rows."""
    rows, used = train.rows, train.rows.source.used
    for column in (c for c in train.keys.group if c in test.source.reading.names):
        known, tested = (
            row_keys.values_of(side.source, column, side.row_ids).cast(pl.String)
            for side in (rows, test)
        )
        if shared := tested.is_in(known.drop_nulls().implode()).sum():
            yield (
                f"{shared:,} of the {len(test):,} test rows have a {column} that training has "
                "too, so the figures do not hold for unseen ones."
            )
    if set(used) <= set(test.source.reading.names):
        new, seen = (row_keys.hashes_of(side.source, used, side.row_ids) for side in (test, rows))
        measured = row_keys.holds_measurement(rows.source, rows.row_ids)
        if shared := int(np.isin(new, seen[measured]).sum()):
            yield (
                f"{shared:,} of the {len(test):,} test rows are copies of training rows, so the "
                "figures may be too good."
            )


def _column(dataset: Dataset, wanted: str, option: str) -> str:
    names = dataset.reading.names
    if (option, wanted) == ("time", ROW_ID) and SOURCE_ROW_ID not in names:
        return ROW_ID  # The order of the file.
    name = names[position_of(wanted, names, dataset.name)]
    if dataset.reading.column(name).form == "vector":
        raise InputError(f"{name!r} holds lists of numbers, so it cannot be `{option}`.")
    if name == dataset.target:
        raise InputError(f"{name!r} is the target, so it cannot be `{option}`.")
    return name


def _repeating_identifiers(labelled: LabelledRows, time: str | None) -> dict[str, Codes]:
    """The tie of each, and first that of the one whose largest group is smallest."""
    dataset, ties = labelled.source, {}
    for attribute in dataset.attributes:
        name = attribute.name
        if name == time or not (attribute.reason == "identifier" or _IDENTIFIER.fullmatch(name)):
            continue
        if dataset.reading.column(name).form == "vector":
            continue
        values = row_keys.values_of(dataset, name, labelled.row_ids).drop_nulls()
        is_measured = values.dtype.is_float() and (values != values.round()).any()
        if not is_measured and MANY_VALUES <= values.n_unique() < len(values):
            ties[name] = row_keys.first_with_value(dataset, name, labelled.row_ids)
    return dict(sorted(ties.items(), key=lambda item: int(np.bincount(item[1]).max())))


def _joinable(ties: dict[str, Codes]) -> tuple[str, ...]:
    """Identifiers that cross, as customers and products do, would join all rows in one group."""
    chosen: list[str] = []
    for column in ties:
        if not chosen or _can_split(row_keys.groups_of([ties[c] for c in (*chosen, column)])):
            chosen.append(column)
    return tuple(chosen)


def _can_split(groups: Codes) -> bool:
    return int(groups.max()) + 1 >= MANY_VALUES and not has_dominant(groups)


def _copies_matter(dataset: Dataset, labelled: LabelledRows, ties: list[Codes]) -> bool:
    """Whether there are copies that the `ties` leave apart, and that can be kept together."""
    copies = row_keys.first_copy(dataset, labelled.row_ids)
    groups = row_keys.groups_of(ties) if ties else np.arange(len(labelled))
    are_apart = bool((groups[copies] != groups).any())
    return are_apart and _can_split(row_keys.groups_of([*ties, copies]))


def _about_groups(rows: LabelledRows, keys: SplitKeys, is_asked: bool) -> Iterator[str]:
    if rows.groups is None:
        return
    same = [f"rows with the same {' or '.join(keys.group)}"] * bool(keys.group)
    what = " and ".join(same + ["exact copies of a row"] * keys.copies)
    yield (
        f"Splits keep {what} on one side: {rows.n_groups:,} groups in {len(rows):,} rows."
        + " To split row by row, give `group=False`." * (not is_asked)
    )
    if has_dominant(rows.groups) and not keys.time:
        yield (
            f"One group holds {np.bincount(rows.groups).max() / len(rows):.0%} of the rows. It is "
            "tested only if the others are too few for the splits."
        )


def _about_time(rows: LabelledRows, time: str | None) -> Iterator[str]:
    if rows.times is None:
        return
    untimed = int((rows.times == NO_TIME).sum())
    yield f"Splits train on earlier rows and test on later ones, by {time}." + (
        f" They leave out {untimed:,} row(s) without it." * bool(untimed)
    )
