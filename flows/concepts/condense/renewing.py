"""An experiment's `[[condense]]` table: a condensed set that follows its data."""

from dataclasses import dataclass

from ....warehouse.concepts.store import require_name
from ....warehouse.datasets import exported_rows
from ....warehouse.output import require_writable
from ....warehouse.workspace import Workspace
from ...experiments.datasets import ingest_for
from ...experiments.spec import CondenseSpec, DatasetSpec, Experiment
from .. import condense as condensing
from .size import Budget, CondenseOptions
from .verdict import verdict


@dataclass(frozen=True)
class Renewed:
    """What was kept, and the verdict on it."""

    headline: str
    verdict: list[str]
    notes: tuple[str, ...]

    def __str__(self) -> str:
        return "\n  ".join([self.headline, *self.verdict])


def require_out_writable(spec: CondenseSpec, experiment: Experiment, workspace: Workspace) -> None:
    """Refuse an `out` that this table, or any other of the experiment, reads."""
    if spec.out:
        tables = [*experiment.datasets, *experiment.concept_jobs]
        names = [name for table in tables for name in (table.name, table.ingested) if name]
        paths = [path for table in tables for path in table.path or ()]
        tests = [path for table in experiment.datasets for path in table.test_file or ()]
        require_writable(spec.out, workspace, [*names, *paths, *tests])


def renew(spec: CondenseSpec, workspace: Workspace, seed: int) -> Renewed:
    """Condense the data as they are now. Unchanged data give no new trial and no new version."""
    choice = CondenseOptions(spec.learner, Budget(spec.keep, spec.max_loss), seed=seed)
    files = [str(path) for path in spec.path or ()]
    condensing.require_possible(choice)
    require_name(spec.name)
    shared = (DatasetSpec.model_fields.keys() & spec.model_fields_set) - {"name"}
    rows = DatasetSpec(**{key: getattr(spec, key) for key in shared})
    dataset = ingest_for(workspace, rows, spec.learner)
    if spec.out:  # A file may prove to be a data set of another name.
        require_writable(spec.out, workspace, [dataset.name])
    result = condensing.condense(workspace, dataset, choice, spec.name)
    if spec.out:
        exported_rows.export(
            dataset, result.row_ids, spec.out, files[0] if len(files) == 1 else None
        )
    headline = (
        f"{spec.name}@{result.version.number} keeps {len(result.row_ids):,} of "
        f"{dataset.rows:,} rows: {result.evaluation.condensed.accuracy.mean:.1%} on held-out rows."
    )
    return Renewed(headline, verdict(result.evaluation, spec.max_loss), tuple(dataset.notes))
