"""A condensed data set: its size, its evaluation, its classes and the verdict."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from ibl_core.evaluation.intervals import Estimate
from iblearn.flows.concepts.condense import Condensed
from iblearn.flows.concepts.condense.evaluation import Line
from iblearn.flows.concepts.condense.models import MODELS
from iblearn.flows.concepts.condense.verdict import compared, verdict
from iblearn.formatting.blocks import Block, Note, Table, Text
from iblearn.warehouse.concepts.as_text import for_files

_MOST_CLASSES = 12


def headline(result: Condensed) -> str:
    return (
        f"{result.version} keeps {len(result.rows):,} of {result.dataset.rows:,} rows, at "
        f"{result.evaluation.condensed.accuracy.mean:.1%} on held-out rows."
    )


def blocks(result: Condensed) -> Iterator[Block]:
    """The verdict comes last, where the eye comes to rest."""
    evaluation, spec = result.evaluation, result.spec
    kept, rows = len(result.rows), result.saved.concept.rows_seen
    yield Note()
    yield Text(
        f"Kept {kept:,} of {rows:,} rows ({kept / rows:.1%}). To measure the cost, the whole "
        f"selection was repeated on {evaluation.splits} splits of {evaluation.train_rows:,} rows "
        "and tested on the rest. In brackets: 95% intervals that allow for the splits' overlap.",
        indent="",
    )
    yield from (Text(), _table("", _lines(result)), Text(), *_classes(result), Text())
    yield from (Text(sentence, "  ") for sentence in verdict(evaluation, spec.max_loss))
    yield from (Text(), Text(_scope(result), ""))
    if name := spec.evaluate_with:
        model = evaluation.model
        sets = {"on kept rows": "condensed", "on all rows": "full", "on random rows": "random"}
        yield from (
            Text(),
            _table(MODELS[name], {t: model[key] for t, key in sets.items()}),
            Text(),
        )
        for sentence in compared(model["full"], model["random"], "all rows"):
            yield Text(f"For {name}, {sentence[0].lower()}{sentence[1:]}", "  ")
    yield from (Note(), Note(f"Saved the concept {result.version}."))
    if spec.out:
        yield Note(f"Wrote the rows to {spec.out}.")


def evaluation_rows(result: Condensed) -> list[dict[str, Any]]:
    return [
        {"learner": name, "rows": line.rows}
        | {
            key + end: value
            for key in ("accuracy", "balanced_accuracy")
            for end, value in zip(("", "_low", "_high"), getattr(line, key), strict=True)
        }
        for name, line in _lines(result).items()
    ]


def _lines(result: Condensed) -> dict[str, Line]:
    evaluation = result.evaluation
    return {
        f"{result.spec.learner} (saved)": evaluation.condensed,
        "IB1 on all rows": evaluation.full,
        "random rows": evaluation.random,
        "majority class": evaluation.majority,
    }


def as_json(result: Condensed) -> dict[str, Any]:
    evaluation, concept = result.evaluation, result.saved.concept
    lines = ("condensed", "full", "random", "majority", "unweighted")
    return {
        "dataset": result.dataset.name,
        "learner": result.spec.learner,
        "concept": str(result.version),
        "concept_file": str(result.version.parquet),
        "out": result.spec.out and str(result.spec.out),
        "rows": concept.rows_seen,
        "kept": len(concept.predictors),
        "storage": len(concept.predictors) / concept.rows_seen,
        "accuracy": evaluation.condensed.accuracy.mean,
        "balanced_accuracy": evaluation.condensed.balanced_accuracy.mean,
        "splits": evaluation.splits,
        "tested_rows": evaluation.tested_rows,
        "evaluation": {key: _line_json(getattr(evaluation, key)) for key in lines},
        "evaluate_with": result.spec.evaluate_with
        and {
            "model": result.spec.evaluate_with,
            **{key: _line_json(line) for key, line in evaluation.model.items()},
        },
        "classes": class_rows(result),
        "weights": dict(zip(concept.schema.names, concept.metric.weight.tolist(), strict=True)),
        "verdict": " ".join(verdict(evaluation, result.spec.max_loss)),
    }


def _line_json(line: Line) -> dict[str, Any]:
    return {
        key: value._asdict() if isinstance(value, Estimate) else value
        for key, value in asdict(line).items()
    }


def _scope(result: Condensed) -> str:
    weights = result.saved.concept.metric.weight
    if (weights == 1).all():
        scope = "The figures hold for the saved concept, which weights all attributes alike."
    else:
        scope = (
            "The figures hold for the saved concept, attribute weights included. Under plain 1-NN "
            f"the rows alone score {result.evaluation.unweighted.accuracy.mean:.1%}."
        )
    advice = " To train another model on them, first check with `evaluate_with`."
    return scope if result.spec.evaluate_with else scope + advice


def _table(title: str, lines: dict[str, Line]) -> Table:
    figures = ["rows", "accuracy %", "balanced accuracy %"]
    return Table(
        [title, *figures],
        [
            [
                name,
                None if line.rows is None else f"{line.rows:,.0f}",
                _interval(line.accuracy),
                _interval(line.balanced_accuracy),
            ]
            for name, line in lines.items()
        ],
        right=figures,
    )


def class_rows(result: Condensed) -> list[dict[str, Any]]:
    concept, evaluation = result.saved.concept, result.evaluation
    texts = for_files(result.saved).concept.classes.tolist()
    kept = np.bincount(concept.predictors.labels, minlength=len(concept.classes))
    return [
        {
            "label": label,
            "rows": int(concept.class_counts[code]),
            "kept": int(kept[code]),
            "recall": evaluation.condensed.recall.get(text),
            "full_recall": evaluation.full.recall.get(text),
            "random_recall": evaluation.random.recall.get(text),
        }
        for code, (label, text) in enumerate(zip(concept.classes.tolist(), texts, strict=True))
    ]


def _classes(result: Condensed) -> Iterator[Block]:
    classes = shown = class_rows(result)
    if len(classes) > _MOST_CLASSES:
        by_loss = sorted(classes, key=lambda c: (c["recall"] or 0) - (c["full_recall"] or 0))
        shown = by_loss[: _MOST_CLASSES - 2]
    figures = ["rows", "kept", "recall %", "all rows", "random"]
    recalls = ("recall", "full_recall", "random_recall")
    yield Table(
        ["class", *figures],
        [
            [
                row["label"],
                f"{row['rows']:,}",
                f"{row['kept']:,}",
                *(None if row[key] is None else f"{100 * row[key]:.1f}" for key in recalls),
            ]
            for row in shown
        ],
        right=figures,
    )
    if shown is not classes:
        yield Text(f"… and {len(classes) - len(shown):,} classes that lose less.")


def _interval(estimate: Estimate) -> str:
    return "{:.1f} ({:4.1f} to {:4.1f})".format(*(100 * value for value in estimate))
