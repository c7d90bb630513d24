"""`iblearn.update`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from iblearn.api.keywords import reading_options
from iblearn.flows.concepts import update as updating
from iblearn.flows.concepts.update.origin import name_and_origin
from iblearn.flows.experiments.spec import ConceptSpec
from iblearn.flows.job import job
from iblearn.flows.options import validated
from iblearn.flows.progress import Callback
from iblearn.flows.references import Data, data_keys
from iblearn.formatting.blocks import Block, Displayed, Note, Text


@dataclass(frozen=True, repr=False)
class UpdateResult(Displayed):
    details: updating.Updated

    @property
    def concept(self) -> str:
        """The serving version, as NAME@VERSION."""
        return str(self.details.version)

    @property
    def rows_learned(self) -> int:
        return self.details.update.rows_learned if self.details.update else 0

    @property
    def accuracy(self) -> float | None:
        """On the new rows, each predicted just before it was learned."""
        return self.details.update.accuracy if self.details.update else None

    def news(self) -> Iterator[str]:
        yield from self.details.notes
        if (update := self.details.update) is None:
            yield f"{self.concept} is up to date: no labelled row is new to it."
            return
        score = "" if self.accuracy is None else f" (accuracy {self.accuracy:.1%} before learning)"
        yield (
            f"{self.concept} learned {update.rows_learned:,} new rows{score}. It added "
            f"{len(update.added_ids):,} and dropped {len(update.dropped_ids):,}, and retains "
            f"{self.details.retained:,} of {self.details.rows_seen:,}."
        )

    def blocks(self) -> Iterator[Block]:
        *notes, learned = self.news()
        yield from (*map(Note, notes), Text(learned))


def update(
    concept: str | Path,
    data: Data,
    *,
    learner: str | None = None,
    name: str | None = None,
    key: str | Sequence[str] | None = None,
    keep_order: bool = False,
    as_new: bool = False,
    afresh: bool = False,
    workspace: str | Path | None = None,
    progress: Callback | None = None,
    **reading: Any,
) -> UpdateResult:
    """Continue an IB1, IB2 or IB3 concept with the rows that it has not learned.

    `learner` and `target` start the concept if there is none. `name` goes on under another name.
    `key` names the columns that identify a row, or is "none". The concept remembers it.
    """
    options = reading_options(reading)
    with job(workspace, progress) as place:
        name, origin = name_and_origin(place, concept, name, bool(learner or "target" in options))
        how = {"name": name, "learner": learner, "keep_order": keep_order, "as_new": as_new}
        spec = validated(ConceptSpec, data_keys(place, data) | how | {"key": key} | options)
        return UpdateResult(updating.update(spec, place, origin=origin, afresh=afresh))
