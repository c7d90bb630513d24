"""`iblearn.concept`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from iblearn.flows.concepts import loading
from iblearn.flows.job import job
from iblearn.formatting.blocks import Block, Displayed, Note, Table, Text
from iblearn.formatting.figures import errors_in_words
from iblearn.warehouse.concepts.saved import SavedConcept

_MOST_LISTED = 30


@dataclass(frozen=True, repr=False)
class ConceptResult(Displayed):
    saved: SavedConcept
    written: list[str]
    standing: list[str]

    @property
    def weights(self) -> pl.DataFrame:
        """Each attribute, with its kind and its weight as a share of the largest."""
        attributes, weights = self.saved.concept.schema.columns, self.saved.weights
        columns = {
            "attribute": [attribute.name for attribute in attributes],
            "kind": [attribute.kind for attribute in attributes],
            "weight": weights / (weights.max() or 1),
        }
        return pl.DataFrame(columns).sort("weight", descending=True, maintain_order=True)

    def blocks(self) -> Iterator[Block]:
        saved, held, origin = self.saved, self.saved.concept, self.saved.provenance
        retained = len(held.predictors)
        probation = len(held.stored) - retained
        yield Text(
            f"{saved.learner_name}{f' on {origin.dataset}' if origin.dataset else ''}: retains "
            f"{retained:,} {'prototypes for' if saved.row_ids is None else 'of'} "
            f"{held.rows_seen:,} rows{f', with {probation:,} on probation' if probation else ''}."
        )
        yield from map(Text, self.standing)
        if origin.accuracy is not None:
            yield Text(f"Accuracy on held-out rows: {origin.accuracy:.1%}.")
        if saved.is_regression:
            if errors := errors_in_words(origin.model_extra or {}):
                yield Text(f"On held-out rows: {errors}.")
            low, high = held.classes[[0, -1]]
            yield Text(f"It has seen {saved.target} from {low:g} to {high:g}.")
        else:
            kept = np.bincount(held.predictors.labels, minlength=len(held.classes))
            classes = zip(held.classes.tolist(), held.class_counts, kept, strict=True)
            rows = [[label, f"{n:,}", f"{k:,}"] for label, n, k in classes]
            yield from _some([saved.target, "rows", "retained"], rows)
        rows = [[name, kind, f"{weight:.2g}"] for name, kind, weight in self.weights.rows()]
        yield from _some(["attribute", "kind", "relative weight"], rows)
        yield from map(Note, self.written)


def _some(columns: list[str], rows: list[list[str]]) -> Iterator[Block]:
    yield from (Text(), Table(columns, rows[:_MOST_LISTED], columns[1:]))
    if len(rows) > _MOST_LISTED:
        yield Text(f"… and {len(rows) - _MOST_LISTED:,} more.")


def concept(
    concept: str | Path,
    *,
    name: str | None = None,
    out: str | Path | None = None,
    rows: str | Path | None = None,
    promote: bool = False,
    workspace: str | Path | None = None,
) -> ConceptResult:
    """Describe a concept. Store it as `name`, write it to `out`, or write its kept `rows`.

    `promote` makes NAME@N the version that NAME means, be it a rejected or an earlier one.
    """
    files = [None if path is None else Path(path).expanduser() for path in (out, rows)]
    with job(workspace) as place:
        saved = loading.load(place, concept)
        promoted = loading.to_promote(place, concept) if promote else None
        version = loading.save(place, saved, concept, name, *files)
        if promoted:
            loading.promote(place, promoted)
        standing = list(loading.standing(place, concept))
    written = {
        f"Saved the concept {version}.": version,
        f"Wrote the concept to {out}.": out,
        f"Wrote {len(saved.concept.predictors):,} rows to {rows}.": rows,
    }
    return ConceptResult(saved, [sentence for sentence, done in written.items() if done], standing)
