"""The report's sections: which data sets and settings it shows, and how it tells them apart."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ibl_core.registry import LEARNERS
from iblearn.formatting import figures
from iblearn.formatting.figures import Conditions, Variant, counted
from iblearn.reporting.charts import STYLES
from iblearn.reporting.page import Key
from iblearn.reporting.selection import Results, Row
from iblearn.warehouse.reading.names import listing
from iblearn.warehouse.results.analyses import MEASURES

MOST_CASES = 12
MOST_VARIANTS = 24
MOST_DRAWN = 7
BY_LEARNER = "Select fewer learners, or query the summary view."

# An experiment's older versions of a data set are superseded. Another experiment's are not.
_CASES = """
with made as (
    select dataset, dataset_version, test_version, protocol, accuracy is null as is_regression,
        measure, experiment, max(recorded_at) as recorded_at, count(*) as trials
    from chosen left join all_runs using (run_id)
        join (select setting, measure from summary) using (setting) group by all
), marked as (
    select *, dataset_version in $datasets or dataset_version = first(dataset_version) over (
        partition by dataset, experiment order by recorded_at desc, dataset_version) as is_current
    from made
)
select dataset, dataset_version, test_version, protocol, is_regression, measure, own.rows,
    own.target, test.name as test_name, bool_or(is_current) as is_current,
    sum(trials)::bigint as trials, max(recorded_at) as recorded_at
from marked left join all_datasets own on own.version = dataset_version
    left join all_datasets test on test.version = test_version
group by all order by recorded_at desc, dataset, dataset_version, test_version, protocol, measure
"""
_SETTINGS = """
from summary where dataset_version = $dataset_version and protocol = $protocol
    and test_version is not distinct from $test_version and measure = $measure
"""
_PLACES = {name: place for place, name in enumerate(LEARNERS)}


@dataclass
class Case:
    """One version of a data set under one protocol and measure, with its rows of `summary`."""

    facts: Row
    settings: list[Row]
    title: str

    @property
    def is_regression(self) -> bool:
        return bool(self.facts["is_regression"])

    @property
    def measure(self) -> str:
        return str(self.facts["measure"])

    @property
    def about(self) -> str:
        facts = self.facts
        told = [
            facts["rows"] and counted(facts["rows"], "row"),
            facts["target"] and f"target “{figures.plain(facts['target'], 80)}”",
            figures.splits(facts["protocol"]) + f" {facts['test_name']}" * bool(facts["test_name"]),
            counted(facts["trials"], "trial"),
            f"version {facts['dataset_version']}",
        ]
        return " · ".join(filter(None, told))

    @cached_property
    def studied(self) -> dict[Conditions, dict[Variant, Row]]:
        """The settings under each of the conditions, from the least altered to the most."""
        found: dict[Conditions, dict[Variant, Row]] = defaultdict(dict)
        for row in self.settings:
            found[Conditions.of(row)][Variant.of(row)] = row
        return dict(sorted(found.items(), key=lambda item: item[0].order))

    @property
    def plainest(self) -> Conditions:
        return next(iter(self.studied))

    @property
    def most_padded(self) -> Conditions:
        return max(self.studied, key=lambda conditions: conditions.irrelevant)

    @cached_property
    def labels(self) -> dict[Variant, str]:
        return figures.labels(set(map(Variant.of, self.settings)))

    def best(self, conditions: Conditions, most: int = MOST_VARIANTS) -> list[Row]:
        """The rows for a table, from the best score down."""
        rows = self.studied[conditions]
        return sorted((rows[variant] for variant in self.leading(rows, most)), key=_demerit)

    def leading(self, variants: Iterable[Variant], most: int = MOST_DRAWN) -> list[Variant]:
        """Each learner's best before any one's second best, returned in the registry's order."""
        picked = sorted(set(variants), key=self._priority.__getitem__)[:most]
        return sorted(picked, key=lambda v: (_PLACES.get(v.learner, len(_PLACES)), v))

    def keys(self, variants: Sequence[Variant]) -> dict[Variant, Key]:
        """A colour and marker for each: the same throughout the case, if there are enough."""
        leading = self.leading(self.labels)
        usual = _styles({v: _PLACES.get(v.learner, 0) % MOST_DRAWN for v in leading})
        styles = _styles({variant: usual.get(variant) for variant in variants})
        return {
            variant: Key(self.labels[variant], *STYLES[styles[variant]]) for variant in variants
        }

    def label(self, row: Row) -> str:
        return self.labels[Variant.of(row)]

    @cached_property
    def _priority(self) -> dict[Variant, tuple[int, int]]:
        seen: Counter[str] = Counter()
        priority: dict[Variant, tuple[int, int]] = {}
        for rows in self.studied.values():
            for variant in map(Variant.of, sorted(rows.values(), key=_demerit)):
                if variant not in priority:
                    priority[variant] = seen[variant.learner], len(priority)
                    seen[variant.learner] += 1
        return priority


def cases_of(results: Results) -> tuple[list[Case], list[str]]:
    """The most recent cases by name, and notes on the others."""
    found = results.rows(_CASES, datasets=results.wanted["datasets"])
    current = [facts for facts in found if facts["is_current"]]
    # Every data set has its turn before any has a second.
    turns: Counter[str] = Counter()
    for facts in current:
        facts["turn"] = turns[facts["dataset"]]
        turns[facts["dataset"]] += 1
    current.sort(key=lambda facts: facts["turn"])
    shown = sorted(current[:MOST_CASES], key=lambda facts: facts["dataset"].casefold())
    keys = ("dataset_version", "test_version", "protocol", "measure")
    cases = [
        Case(facts, results.rows(_SETTINGS, **{k: facts[k] for k in keys}), _title(facts, shown))
        for facts in shown
    ]
    results.analyse(
        row for case in cases for at in {case.plainest, case.most_padded} for row in case.best(at)
    )
    older = [facts for facts in found if not facts["is_current"]]
    return cases, list(_left_out(older, current[MOST_CASES:]))


def _left_out(older: list[Row], crowded_out: list[Row]) -> Iterable[str]:
    def names(cases: list[Row]) -> str:
        return listing(sorted({facts["dataset"] for facts in cases}))

    if older:
        versions = counted(len({facts["dataset_version"] for facts in older}), "earlier version")
        yield (
            f"No section is given to {versions} of {names(older)}. Select one by its version, "
            f"as in {older[0]['dataset_version']}; the datasets view lists them."
        )
    if crowded_out:
        yield (
            f"Only the {MOST_CASES} latest pairs of data set and protocol have a section, which "
            f"leaves out {len(crowded_out):,} on {names(crowded_out)}. Select them by name or run."
        )


def _title(facts: Row, shown: list[Row]) -> str:
    namesakes = [other for other in shown if other["dataset"] == facts["dataset"]]
    marks = {
        "protocol": figures.splits(facts["protocol"]),
        "dataset_version": f"version {facts['dataset_version'][:8]}",
        "test_version": facts["test_version"] and f"tested on {facts['test_version'][:8]}",
        "is_regression": "regression" * facts["is_regression"],
        "measure": f"by {MEASURES[facts['measure']].title}",
    }
    told = []
    for key, mark in marks.items():
        if mark and any(other[key] != facts[key] for other in namesakes):
            told.append(mark)
        namesakes = [other for other in namesakes if other[key] == facts[key]]
    return figures.plain(facts["dataset"], 80) + f" ({'; '.join(told)})" * bool(told)


def _styles(wishes: Mapping[Variant, int | None]) -> dict[Variant, int]:
    """The first to wish for a style has it, and the others have those that are left."""
    granted = {
        wish: variant for variant, wish in reversed(list(wishes.items())) if wish is not None
    }
    left = (style for style in range(len(STYLES)) if style not in granted)
    styles = {variant: style for style, variant in granted.items()}
    return {variant: styles[variant] if variant in styles else next(left) for variant in wishes}


def _demerit(row: Row) -> tuple[float, float, Variant]:
    error = row["score"] if MEASURES[row["measure"]].lower_is_better else -row["score"]
    return round(error, 12), row["storage"] or 1, Variant.of(row)
