"""Reading files whole into Parquet.

Kinds depend on every row, but the first batch nearly always shows them. So rows are written
as that batch suggests while all are profiled, and written again only if the result differs.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import astuple, dataclass
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from ibl_core.errors import InputError

from . import line_report
from .columns import roles, rules
from .columns.conversion import STRAYS, comma_columns, convert, parse_alike
from .columns.inference import Inference
from .columns.leakage import Sample
from .columns.profile import Profile
from .columns.scan import Scan, scan
from .decisions import READER, ROW_ID, Column, Reading
from .errors import EmptyFileError
from .files import File
from .formats.sources import Combined, combine
from .names import fold, listing
from .options import ReadOptions

_REJECTED = pl.Schema(
    {"file": pl.String(), "line": pl.Int64(), "reason": pl.String(), "text": pl.String()}
)


@dataclass(frozen=True)
class WrittenRows:
    """What was written. `missing` and `distinct` follow `reading.columns`."""

    reading: Reading
    rows: int
    missing: list[int]
    distinct: list[int | None]
    layout: list[str]
    notes: list[str]


def read_into(
    folder: Path,
    files: list[File],
    options: ReadOptions,
    like: Reading | None,
    earlier: Reading | None,
) -> WrittenRows:
    """Write rows.parquet, rejected.parquet and strays.parquet into the folder."""
    table = combine(files, options, like, earlier)
    if like:
        _require_columns(table, like)
        asked = rules.from_reading(table, like)
    else:
        asked = rules.from_options(table, options, earlier)
    profile = Profile(len(asked), rules.spelled(asked))
    provisional: list[Column] = []

    def observe(scanned: Scan) -> Sequence[Column]:
        profile.add(scanned)
        if not provisional:
            asked[:] = rules.with_codes(asked, scanned.numbers)
            provisional.extend(Inference(table.first, asked, profile.evidence(), options).columns)
        return provisional

    ledger, sample = _write(folder, table, options, observe)
    ledger.require_few_rejects()
    if not ledger.rows:
        raise EmptyFileError(f"{table.first.file} is empty: it has column names but no rows.")
    inferred = Inference(table.first, asked, profile.evidence(), options)
    inferred.require_certain()
    if not parse_alike(provisional, inferred.columns):
        ledger, sample = _write(folder, table, options, lambda _: inferred.columns)

    parquet = folder / "rows.parquet"
    summaries = roles.summarise(parquet, inferred.columns, ledger.rows)
    columns = list(inferred.columns)
    types = dict(zip(table.first.names, table.first.types, strict=False))
    for at, (rule, column, summary) in enumerate(zip(asked, columns, summaries, strict=False)):
        is_open = not (rule.is_firm or rule.is_target)
        reason = roles.lasting_reason(rule.saved) or roles.exported_weights(columns, at)
        reason = reason or roles.reason_to_ignore(column, at, summary, table.first.header)
        if is_open and reason:
            columns[at] = column.model_copy(
                update={"kind": "ignored", "reason": reason, "categories": ()}
            )
        else:
            kind = types.get(column.name) if column.kind == "nominal" else None
            categories = roles.all_categories(parquet, column, summary)
            columns[at] = column.model_copy(
                update={"reason": rule.reason, "categories": categories, "source_type": kind}
            )
    notes = [*ledger.notes(), *inferred.notes, *line_report.spellings(columns)]
    distinct = [summary.distinct for summary in summaries]
    target = next((at for at, rule in enumerate(asked) if rule.is_target), None)
    if target is not None:
        counts = profile.evidence()[target].words
        labels = {columns[target].merged.get(word, word) for word in counts}
        distinct[target] = len(labels - {*columns[target].missing_tokens}) or distinct[target]
        if unlabelled := summaries[target].missing:
            notes.append(f"{unlabelled:,} row(s) have no label and are left out of trials.")
        if like:
            notes += _compare_labels(table.first.file, columns[target], counts, asked[target].saved)
        else:
            _require_renamed_labels(table.first.file, options, columns[target], counts)
            notes += _leaks(sample, columns, target)
    reading = Reading(
        reader=READER,
        options=options,
        columns=tuple(columns),
        target=None if target is None else columns[target].name,
        header=table.first.header,
    )
    layout = [f"{source.file}: {source.description}" for source in table.sources]
    if ledger.skipped:
        layout.append(
            f"{ledger.skipped:,} blank, comment or heading line(s) among the rows skipped"
        )
    return WrittenRows(
        reading, ledger.rows, [s.missing for s in summaries], distinct, layout, notes
    )


def _write(
    folder: Path, table: Combined, options: ReadOptions, decide: Callable[[Scan], Sequence[Column]]
) -> tuple[line_report.Ledger, Sample]:
    ledger, sample = line_report.Ledger(options.max_rejected), Sample()
    commas: frozenset[str] = frozenset()
    with ExitStack() as stack:
        rows, rejected, strays = (
            stack.enter_context(_Appender(folder / f"{name}.parquet"))
            for name in ("rows", "rejected", "strays")
        )
        rejected.add(pl.DataFrame(schema=_REJECTED))
        strays.add(pl.DataFrame(schema=STRAYS))
        for batch in table.batches():
            stray_cells = pl.DataFrame(schema=STRAYS)
            if batch.cells.height:
                scanned = scan(batch, options.missing, commas)
                columns = decide(scanned)
                if (commas := comma_columns(columns)) != scanned.commas:
                    scanned = scan(batch, options.missing, commas)
                typed, stray_cells = convert(scanned, columns)
                sample.add(typed)
                ids = pl.int_range(ledger.rows, ledger.rows + typed.height, eager=True)
                names = [ROW_ID, *(column.name for column in columns)]
                rows.add(pl.DataFrame([ids.alias(ROW_ID), *typed]), names)
            ledger.add(batch, stray_cells)
            if stray_cells.height:
                strays.add(stray_cells)
            if batch.rejected:
                rejected.add(
                    pl.DataFrame(list(map(astuple, batch.rejected)), _REJECTED, orient="row")
                )
    return ledger, sample


class _Appender:
    """A Parquet file that is written on another thread while the next batch is prepared."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._thread = ThreadPoolExecutor(1)
        self._writer: pq.ParquetWriter | None = None
        self._writing: Future[None] | None = None

    def __enter__(self) -> "_Appender":
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()
        if self._writer:
            self._writer.close()
        self._wait()

    def add(self, frame: pl.DataFrame, names: list[str] | None = None) -> None:
        table = frame.to_arrow().rename_columns(names or frame.columns)
        if self._writer is None:
            is_text = (dtype == pl.String for dtype in frame.dtypes)
            texts = [name for name, text in zip(table.column_names, is_text, strict=True) if text]
            self._writer = pq.ParquetWriter(self._path, table.schema, use_dictionary=texts)
        self._wait()
        self._writing = self._thread.submit(self._writer.write_table, table)

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()


def _require_columns(table: Combined, like: Reading) -> None:
    needed = [column.name for column in like.columns if column.kind != "ignored"]
    present = set(table.names)
    if absent := [name for name in needed if name not in present]:
        raise InputError(
            f"{table.first.file} lacks columns of the training data: {listing(absent)}."
        )


def _compare_labels(
    file: str, target: Column, counts: dict[str, int], trained: Column | None
) -> list[str]:
    if not trained or not (unknown := line_report.unknown_labels(target, counts, trained)):
        return []
    message = line_report.label_mismatch(file, unknown, trained)
    labelled = sum(n for word, n in counts.items() if word not in target.missing_tokens)
    if sum(unknown.values()) * 5 > labelled and sum(unknown.values()) > min(2, labelled - 1):
        raise InputError(f"{message} Match them with `labels`, from old to new.")
    return [message]


def _require_renamed_labels(
    file: str, options: ReadOptions, target: Column, counts: dict[str, int]
) -> None:
    given = {fold(label) for pair in options.labels.items() for label in pair}
    if options.labels and not target.merged and not given & set(map(fold, counts)):
        raise InputError(
            f"None of the labels to rename ({listing(list(options.labels))}) is in column "
            f"{target.name!r} of {file}. It has: {listing(list(counts))}."
        )


def _leaks(sample: Sample, columns: list[Column], target: int) -> list[str]:
    if columns[target].kind != "nominal":
        return []
    used = [at for at, column in enumerate(columns) if column.kind != "ignored" and at != target]
    names = [columns[at].name for at in sample.leaks(used, target)]
    if not names:
        return []
    return [
        f"{listing(names, 5)} alone gives the class away. If it is not known before the class is, "
        "leave it out with `ignore`."
    ]
