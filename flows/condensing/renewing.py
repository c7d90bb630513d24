"""An experiment's `[[condense]]` table: a condensed set that follows its data."""

from dataclasses import dataclass

from flows import condensing
from flows.condensing.size import Budget, Choice
from flows.condensing.verdict import verdict
from flows.experiment import CondenseSpec, DatasetSpec
from flows.sources import ingest_for
from warehouse import originals
from warehouse.concepts.store import require_name
from warehouse.workspace import Workspace
from warehouse.writing import require_writable


@dataclass(frozen=True)
class Renewed:
    """What was kept, and the verdict on it."""

    headline: str
    verdict: list[str]
    notes: tuple[str, ...]

    def __str__(self) -> str:
        return "\n  ".join([self.headline, *self.verdict])


def renew(spec: CondenseSpec, workspace: Workspace, seed: int) -> Renewed:
    """Condense the data as they are now. Unchanged data give no new trial and no new version."""
    choice = Choice(spec.learner, Budget(spec.keep, spec.max_loss), seed=seed)
    files = [str(path) for path in spec.path or ()]
    condensing.require_possible(choice)
    require_name(spec.name)
    if spec.out:
        require_writable(spec.out, inputs=files)
    shared = (DatasetSpec.model_fields.keys() & spec.model_fields_set) - {"name"}
    rows = DatasetSpec(**{key: getattr(spec, key) for key in shared})
    dataset = ingest_for(workspace, rows, spec.learner)
    result = condensing.condense(workspace, dataset, choice, spec.name)
    if spec.out:
        originals.export(dataset, result.row_ids, spec.out, files[0] if len(files) == 1 else None)
    headline = (
        f"{spec.name}@{result.version.number} keeps {len(result.row_ids):,} of "
        f"{dataset.rows:,} rows, at {result.bill.condensed.accuracy.mean:.1%} on held-out rows."
    )
    return Renewed(headline, verdict(result.bill, spec.max_loss), tuple(dataset.notes))
