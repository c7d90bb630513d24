"""`iblearn.condense`."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import polars as pl

from iblearn.api.keywords import reading_options
from iblearn.flows.concepts import condense as condensing
from iblearn.flows.concepts.condense.verdict import verdict
from iblearn.flows.experiments.spec import CondenseSpec
from iblearn.flows.job import job
from iblearn.flows.options import Seed, Strict, given, validated
from iblearn.flows.orchestration.pool import share_out
from iblearn.flows.progress import Callback
from iblearn.flows.references import Data, data_keys
from iblearn.formatting import condensed, dataset
from iblearn.formatting.blocks import Block, Displayed


@dataclass(frozen=True, repr=False)
class CondenseResult(Displayed):
    details: condensing.Condensed

    @property
    def concept(self) -> str:
        """The saved concept, as NAME@VERSION."""
        return str(self.details.version)

    @property
    def rows(self) -> pl.DataFrame:
        """The kept rows, with `row_id` and all their columns."""
        return pl.DataFrame(self.details.rows)

    @property
    def evaluation(self) -> pl.DataFrame:
        """Held-out scores of the concept and of what it is compared with, with 95% intervals."""
        return pl.DataFrame(condensed.evaluation_rows(self.details), infer_schema_length=None)

    @property
    def classes(self) -> pl.DataFrame:
        """Each class's rows, kept rows and held-out recall."""
        return pl.DataFrame(condensed.class_rows(self.details), infer_schema_length=None)

    @property
    def verdict(self) -> list[str]:
        """The evaluation in sentences, the gravest first."""
        return verdict(self.details.evaluation, self.details.spec.max_loss)

    def news(self) -> Iterator[str]:
        yield from self.details.dataset.notes
        yield from self.details.evaluation.notes
        yield condensed.headline(self.details)
        yield from (f"  {sentence}" for sentence in self.verdict)

    def blocks(self) -> Iterator[Block]:
        yield from dataset.in_short(self.details.dataset, self.details.evaluation.notes)
        yield from condensed.blocks(self.details)


class _Seeded(Strict):
    seed: Seed


def condense(
    data: Data,
    *,
    keep: float | int | str | None = None,
    max_loss: float | None = None,
    learner: str | None = None,
    model: Any = None,
    name: str | None = None,
    out: str | Path | None = None,
    evaluate_with: str | None = None,
    trials: int | None = None,
    seed: int = 0,
    group: str | int | Literal[False] | None = None,
    time: str | int | None = None,
    workspace: str | Path | None = None,
    progress: Callback | None = None,
    **reading: Any,
) -> CondenseResult:
    """Pick a few of the rows, measure what that costs on held-out rows, and save the concept.

    `keep` is a share, as 0.05 or "5%", or a number of rows. `max_loss` asks instead for the fewest
    rows within so many points. `group` and `time` name the columns that the evaluation's splits
    keep to, and `group=False` splits row by row. `reading` is `target` and the other reading
    options.

    `model` has the rows chosen to train it: "any", "boosting", "forest", "logistic", "svm",
    "MODULE:NAME", or a scikit-learn estimator or pipeline.
    """
    asked = given(keep=keep, max_loss=max_loss, learner=learner, name=name, out=out)
    asked |= given(evaluate_with=evaluate_with, trials=trials) | reading_options(reading)
    estimator = None if isinstance(model, str) else model
    asked |= given(group=group, time=time, model=model if estimator is None else "any")
    seed = validated(_Seeded, {"seed": seed}).seed
    with job(workspace, progress) as place:
        spec = validated(CondenseSpec, data_keys(place, data) | asked)
        return CondenseResult(
            condensing.condense(spec, place, seed, share_out, estimator=estimator)
        )
