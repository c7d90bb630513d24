"""How `ibl condense` shows its result."""

import shlex
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ibl_core.evaluation.intervals import Estimate
from iblearn.cli.printing import note, print_table, say
from iblearn.flows.concepts.condense import Condensed
from iblearn.flows.concepts.condense.evaluation import Line
from iblearn.flows.concepts.condense.models import MODELS
from iblearn.flows.concepts.condense.size import CondenseOptions
from iblearn.flows.concepts.condense.verdict import compared, verdict

_WIDTH = 79
_MOST_CLASSES = 12


def print_condensed(result: Condensed, choice: CondenseOptions, out: Path | None) -> None:
    """The size, the evaluation, the classes, and last the verdict, where the eye comes to rest."""
    evaluation, concept = result.evaluation, result.saved.concept
    kept, rows = len(concept.predictors), concept.rows_seen
    note("")
    _paragraph(
        f"Kept {kept:,} of {rows:,} rows ({kept / rows:.1%}). To measure the cost, the whole "
        f"selection was repeated on {evaluation.splits} splits of {evaluation.train_rows:,} rows "
        "and tested on "
        "the rest. In brackets: 95% intervals that allow for the splits' overlap."
    )
    say()
    lines = {
        f"{choice.learner} (saved)": evaluation.condensed,
        "IB1 on all rows": evaluation.full,
        "random rows": evaluation.random,
        "majority class": evaluation.majority,
    }
    _print_lines("", lines)
    say()
    _print_classes(result)
    say()
    for sentence in verdict(evaluation, choice.budget.max_loss):
        _paragraph(sentence, hanging="  ")
    say()
    _paragraph(_scope(result, choice))
    if choice.model:
        model, name = evaluation.model, MODELS[choice.model]
        say()
        sets = {"kept rows": "condensed", "all rows": "full", "random rows": "random"}
        _print_lines(name, {f"on {title}": model[key] for title, key in sets.items()})
        say()
        for sentence in compared(model["full"], model["random"], "all rows"):
            _paragraph(f"For {choice.model}, {sentence[0].lower()}{sentence[1:]}", hanging="  ")
    note("")
    name = shlex.quote(str(result.version))
    note(f"Saved the concept {result.version}.")
    note(f"  To use it: ibl predict {shlex.quote(result.version.name)} FILE")
    note(f"Wrote the rows to {out}." if out else f"  Its rows: ibl concept {name} --rows FILE.csv")


def as_json(result: Condensed, choice: CondenseOptions, out: Path | None) -> dict[str, Any]:
    evaluation, concept = result.evaluation, result.saved.concept
    lines = ("condensed", "full", "random", "majority", "unweighted")
    return {
        "dataset": result.dataset.name,
        "learner": choice.learner,
        "concept": str(result.version),
        "concept_file": str(result.version.parquet),
        "out": out and str(out),
        "rows": concept.rows_seen,
        "kept": len(concept.predictors),
        "storage": len(concept.predictors) / concept.rows_seen,
        "accuracy": evaluation.condensed.accuracy.mean,
        "balanced_accuracy": evaluation.condensed.balanced_accuracy.mean,
        "splits": evaluation.splits,
        "tested_rows": evaluation.tested_rows,
        "evaluation": {key: _line_json(getattr(evaluation, key)) for key in lines},
        "evaluate_with": choice.model
        and {
            "model": choice.model,
            **{key: _line_json(line) for key, line in evaluation.model.items()},
        },
        "classes": _classes(result),
        "weights": dict(zip(concept.schema.names, concept.metric.weight.tolist(), strict=True)),
        "verdict": " ".join(verdict(evaluation, choice.budget.max_loss)),
    }


def _line_json(line: Line) -> dict[str, Any]:
    return {
        key: value._asdict() if isinstance(value, Estimate) else value
        for key, value in asdict(line).items()
    }


def _scope(result: Condensed, choice: CondenseOptions) -> str:
    weights = result.saved.concept.metric.weight
    if (weights == 1).all():
        scope = "The figures hold for the saved concept, which weights all attributes alike."
    else:
        scope = (
            "The figures hold for the saved concept, attribute weights included. Under plain 1-NN "
            f"the rows alone score {result.evaluation.unweighted.accuracy.mean:.1%}."
        )
    advice = " To train another model on them, first check with --evaluate-with."
    return scope if choice.model else scope + advice


def _print_lines(title: str, lines: dict[str, Line]) -> None:
    figures = ["rows", "accuracy %", "balanced accuracy %"]
    print_table(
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


def _classes(result: Condensed) -> list[dict[str, Any]]:
    concept, evaluation = result.saved.concept, result.evaluation
    kept = np.bincount(concept.predictors.labels, minlength=len(concept.classes))
    return [
        {
            "label": label,
            "rows": int(concept.class_counts[code]),
            "kept": int(kept[code]),
            "recall": evaluation.condensed.recall.get(label),
            "full_recall": evaluation.full.recall.get(label),
            "random_recall": evaluation.random.recall.get(label),
        }
        for code, label in enumerate(concept.classes.tolist())
    ]


def _print_classes(result: Condensed) -> None:
    classes = shown = _classes(result)
    if len(classes) > _MOST_CLASSES:
        by_loss = sorted(classes, key=lambda c: (c["recall"] or 0) - (c["full_recall"] or 0))
        shown = by_loss[: _MOST_CLASSES - 2]
    figures = ["rows", "kept", "recall %", "all rows", "random"]
    recalls = ("recall", "full_recall", "random_recall")
    print_table(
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
        say(f"… and {len(classes) - len(shown):,} classes that lose less, which --json lists.")


def _interval(estimate: Estimate) -> str:
    return "{:.1f} ({:4.1f} to {:4.1f})".format(*(100 * value for value in estimate))


def _paragraph(text: str, hanging: str = "") -> None:
    for line in textwrap.wrap(text, _WIDTH, subsequent_indent=hanging, break_on_hyphens=False):
        say(line)
