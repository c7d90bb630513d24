"""The trials that a report is about, and the warehouse's views over just those."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import duckdb

from ibl_core.errors import InputError
from iblearn.formatting.figures import counted
from iblearn.warehouse.reading.names import listing
from iblearn.warehouse.results import analyses, views
from iblearn.warehouse.workspace import Workspace

Row = dict[str, Any]

SETTING = f"md5(struct_pack({', '.join(analyses.SETTING)})::varchar)"
"""One key for a setting. Its own columns are awkward to join on, as some are NULL."""


@dataclass(frozen=True)
class Selection:
    """Each field that is not empty narrows the report to any of its values."""

    runs: tuple[str, ...] = ()
    """Runs' IDs, experiments' names, or `latest`."""
    datasets: tuple[str, ...] = ()
    """Names, or versions."""
    learners: tuple[str, ...] = ()
    measure: str | None = None
    """What to go by, in place of what the latest runs chose."""


class Results:
    """A connection on which `chosen` holds the selected trials, and `summary` sums up only them."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, workspace: Workspace, selection: Selection
    ) -> None:
        self._connection, self.selection = connection, selection
        # Tables, so that the files are read once, and a run that commits meanwhile changes nothing.
        self._keep("all_runs", "select run_id, experiment, started_at, new_trials from runs")
        self._keep("all_datasets", "select name, version, rows, target, ingested_at from datasets")
        self._keep("all_attributes", "select * exclude (reason) from attributes")
        lists = "retained_ids, dropped_ids, classes, weights, confusion"
        self._keep("recorded", f"select * exclude ({lists}) from trials")
        self.wanted = {
            "runs": [run for given in selection.runs for run in self._runs(given)],
            "datasets": list(selection.datasets),
            "learners": list(selection.learners),
        }
        self._require_known()
        self._keep(
            "chosen",
            f"""select *, {SETTING} as setting from recorded
            where (len($runs) = 0 or run_id in $runs)
                and (len($datasets) = 0 or dataset in $datasets or dataset_version in $datasets)
                and (len($learners) = 0 or learner in $learners)""",
            **self.wanted,
        )
        sources = views.sources(workspace)
        self._keep("all_costs", f"from {sources['costs']}")
        self._keep("all_asked", f"from {sources['asked']}")
        if selection.measure:
            self._go_by(selection.measure)
        self._keep("summary", f"select *, {SETTING} as setting from ({_over('summary', 'chosen')})")
        for view in ("ranks", "friedman", "pairs"):
            self._keep(view, _over(view, "chosen"))

    def rows(self, query: str, **parameters: object) -> list[Row]:
        found = self._connection.sql(query, params=parameters).to_arrow_table()
        rows: list[Row] = found.to_pylist()
        return rows

    def analyse(self, shown: Iterable[Row]) -> None:
        """Make the views that are costly for every trial, for these rows of `summary` alone."""
        self._keep(
            "shown",
            """select * exclude (retained_ids, dropped_ids, confusion) from trials
            where trial_id in (
                select trial_id from chosen where setting in (select unnest($settings::text[])))""",
            settings=[row["setting"] for row in shown],
        )
        for view in ("comparisons", "recall", "weights", "frontier"):
            self._keep(view, f"select *, {SETTING} as setting from ({_over(view, 'shown')})")

    def of(self, view: str, settings: Iterable[Row]) -> list[Row]:
        """A view's rows for these rows of `summary`."""
        query = f"from {view} where setting in (select unnest($settings::text[]))"
        return self.rows(query, settings=[row["setting"] for row in settings])

    def describe(self) -> str:
        """What the report covers, as a sentence or two."""
        [size] = self.rows(
            "select count(*) as trials, count(distinct dataset) as datasets, "
            "count(distinct learner) as learners, count(distinct run_id) as runs from chosen"
        )
        sentences = [
            f"{counted(size['trials'], 'trial')} of {counted(size['learners'], 'learner')} on "
            f"{counted(size['datasets'], 'data set')}, from {counted(size['runs'], 'run')}."
        ] * bool(size["trials"])
        limits = {
            "what was recorded by": self.wanted["runs"],
            "the data": self.wanted["datasets"],
            "the learners": self.wanted["learners"],
        }
        sentences += [f"Limited to {what} {listing(to)}." for what, to in limits.items() if to]
        return " ".join(sentences)

    def _keep(self, table: str, query: str, **parameters: object) -> None:
        self._connection.execute(f"create temp table {table} as {query}", parameters)

    def _go_by(self, measure: str) -> None:
        if measure not in analyses.MEASURES:
            raise InputError(f"`measure`: {measure!r} is none of {', '.join(analyses.MEASURES)}.")
        having = f"from chosen left join all_costs using (trial_id) where {measure} is not null"
        if not self.rows(f"select 1 {having} limit 1"):
            raise InputError(f"None of these trials has the measure {measure}.")
        self._connection.execute(
            f"""create or replace temp table all_asked as
            select distinct dataset_version, '{measure}' as asked {having}
            union all from all_asked
            where dataset_version not in (select dataset_version {having})"""
        )

    def _runs(self, given: str) -> list[str]:
        runs = self.rows(
            """select run_id, experiment, run_id in (
                select run_id from recorded union select run_id from updates where run_id not null
            ) as fruitful from all_runs order by started_at desc"""
        )
        found = [run for run in runs if given in (run["run_id"], run["experiment"])]
        if not found and given == "latest":
            found = [run for run in runs if run["fruitful"]][:1]
        if not found:
            names = listing(list(dict.fromkeys(run["experiment"] for run in runs))) or "none"
            raise InputError(
                f"There is no run or experiment {given!r}. The experiments are: {names}. "
                "For the runs' IDs, query the runs view."
            )
        if not any(run["fruitful"] for run in found):
            raise InputError(
                f"{given!r} recorded nothing: it failed, or earlier runs had done all its trials. "
                "Select them by data set."
            )
        return [run["run_id"] for run in found if run["fruitful"]]

    def _require_known(self) -> None:
        if not (self.selection.datasets or self.selection.learners):
            return
        used = self.rows(
            "select dataset, dataset_version, learner from recorded "
            "union select dataset, dataset_version, learner from concepts"
        )
        for what, given, columns in (
            ("data set", self.selection.datasets, ("dataset", "dataset_version")),
            ("learner", self.selection.learners, ("learner",)),
        ):
            known = {row[column] for row in used for column in columns}
            for name in given:
                if name not in known:
                    names = listing(sorted({row[columns[0]] for row in used} - {None})) or "none"
                    raise InputError(f"No results are of a {what} {name!r}. There are: {names}.")


def _over(view: str, trials: str) -> str:
    return views.QUERIES[view].format(trials=trials, costs="all_costs", asked="all_asked")
