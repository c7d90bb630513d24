"""`iblearn.predict`."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl
import pyarrow as pa

from ibl_core.errors import InputError
from iblearn.api.keywords import reading_options
from iblearn.flows.concepts.loading import load
from iblearn.flows.concepts.predict import Tally, predicting
from iblearn.flows.job import job
from iblearn.flows.options import validated
from iblearn.flows.outputs import require_writable
from iblearn.flows.progress import Callback, announce
from iblearn.flows.references import Data, DataSpec, data_keys
from iblearn.formatting.blocks import Block, Displayed, Note, Text
from iblearn.formatting.figures import errors_in_words
from iblearn.warehouse.output import is_parquet, is_written_in_place, write_csv, write_table
from iblearn.warehouse.reading.options import ReadOptions


@dataclass(frozen=True, repr=False)
class PredictResult(Displayed):
    """What was written to `path`. `tally` counts the rows, and scores those with labels."""

    path: Path | None
    tally: Tally
    notes: list[str]

    def blocks(self) -> Iterator[Block]:
        tally = self.tally
        yield from map(Note, self.notes)
        if self.path:
            yield Note(f"Wrote {tally.rows:,} rows to {self.path}.")
        score = Text if self.path and self.path.is_file() else Note  # Never amid the rows.
        if tally.errors.rows:
            errors = errors_in_words(tally.errors.scores)
            yield score(f"{errors} on {tally.errors.rows:,} labelled rows.")
        elif tally.tested:
            yield score(
                f"Accuracy {tally.accuracy:.1%} ({tally.hits.total():,} of "
                f"{tally.tested.total():,} labelled rows); balanced accuracy "
                f"{tally.balanced_accuracy:.1%}."
            )


def predict(
    concept: str | Path,
    data: Data,
    *,
    out: str | Path | BinaryIO | None = None,
    threshold: float | str | Mapping[Any, float] | None = None,
    explain: bool = False,
    allow_absent: bool = False,
    allow_drift: bool = False,
    workspace: str | Path | None = None,
    progress: Callback | None = None,
    **reading: Any,
) -> Any:
    """The data's rows with their `prediction` and probabilities, as a polars frame.

    The rarer of two classes is predicted from `threshold` on; `{label: 0.3}` names the class.
    Notes go to `progress`. Attributes that have plainly changed since training are an error, and
    nothing is written, unless `allow_drift` is given.

    With `out`, a file's name or a binary stream for CSV, the rows are streamed there instead, and
    a `PredictResult` says how many they were and how they scored.
    """
    options = ReadOptions(**reading_options(reading))
    path = Path(out).expanduser() if isinstance(out, str | os.PathLike) else None
    with job(workspace, progress) as place:
        each = data if isinstance(data, list | tuple) else [data]
        specs = [validated(DataSpec, data_keys(place, one)) for one in each]
        if path:
            require_writable(path, place, [concept, *(r for s in specs for r in s.references)])
        typed = is_parquet(path) if path else out is None
        how = {"explain": explain, "allow_absent": allow_absent, "typed": typed}
        with predicting(
            place,
            load(place, concept),
            specs,
            options,
            threshold=threshold,
            allow_drift=allow_drift,
            **how,
        ) as predictions:
            if out is not None and (path is None or is_written_in_place(path)):
                predictions.check_ahead()
            batches = iter(predictions)
            if (first := next(batches, None)) is None:
                raise InputError(f"{', '.join(s.label for s in specs)} has no rows to predict.")
            if out is None:
                frame = pl.DataFrame(pa.concat_tables([first, *batches]))
                for note in predictions.notes:
                    announce(note)
                return frame
            if isinstance(out, str | os.PathLike):
                write_table(Path(out).expanduser(), first.schema, chain([first], batches))
            else:
                write_csv(out, first.schema, chain([first], batches))
                out.flush()
        return PredictResult(path, predictions.tally, predictions.notes)
