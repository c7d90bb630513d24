"""How `ibl condense` shows its result."""

import shlex
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from flows.cli.printing import note, print_table, say
from flows.condensing import Condensed
from flows.condensing.bill import Line
from flows.condensing.models import MODELS
from flows.condensing.size import Choice
from flows.condensing.verdict import compared, verdict
from ibl_core.evaluation.intervals import Estimate

_WIDTH = 79
_MOST_CLASSES = 12


def print_condensed(result: Condensed, choice: Choice, out: Path | None) -> None:
    """The size, the bill, the classes, and last the verdict, where the eye comes to rest."""
    bill, concept = result.bill, result.saved.concept
    kept, rows = len(concept.predictors), concept.rows_seen
    note("")
    _paragraph(
        f"Kept {kept:,} of {rows:,} rows ({kept / rows:.1%}). To measure the cost, the whole "
        f"selection was repeated on {bill.splits} splits of {bill.train_rows:,} rows and tested on "
        "the rest. In brackets: 95% intervals that allow for the splits' overlap."
    )
    say()
    lines = {
        f"{choice.learner} (saved)": bill.condensed,
        "IB1 on all rows": bill.full,
        "random rows": bill.random,
        "majority class": bill.majority,
    }
    _print_lines("", lines)
    say()
    _print_classes(result)
    say()
    for sentence in verdict(bill, choice.budget.max_loss):
        _paragraph(sentence, hanging="  ")
    say()
    _paragraph(_scope(result, choice))
    if choice.model:
        model, name = bill.model, MODELS[choice.model]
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


def as_json(result: Condensed, choice: Choice, out: Path | None) -> dict[str, Any]:
    bill, concept = result.bill, result.saved.concept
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
        "accuracy": bill.condensed.accuracy.mean,
        "balanced_accuracy": bill.condensed.balanced_accuracy.mean,
        "splits": bill.splits,
        "tested_rows": bill.tested_rows,
        "evaluation": {key: _line_json(getattr(bill, key)) for key in lines},
        "evaluate_with": choice.model
        and {"model": choice.model, **{key: _line_json(line) for key, line in bill.model.items()}},
        "classes": _classes(result),
        "weights": dict(zip(concept.schema.names, concept.metric.weight.tolist(), strict=True)),
        "verdict": " ".join(verdict(bill, choice.budget.max_loss)),
    }


def _line_json(line: Line) -> dict[str, Any]:
    return {
        key: value._asdict() if isinstance(value, Estimate) else value
        for key, value in asdict(line).items()
    }


def _scope(result: Condensed, choice: Choice) -> str:
    weights = result.saved.concept.metric.weight
    if (weights == 1).all():
        scope = "The figures hold for the saved concept, which weights all attributes alike."
    else:
        scope = (
            "The figures hold for the saved concept, attribute weights included. Under plain 1-NN "
            f"the rows alone score {result.bill.unweighted.accuracy.mean:.1%}."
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
    concept, bill = result.saved.concept, result.bill
    kept = np.bincount(concept.predictors.labels, minlength=len(concept.classes))
    return [
        {
            "label": label,
            "rows": int(concept.class_counts[code]),
            "kept": int(kept[code]),
            "recall": bill.condensed.recall.get(label),
            "full_recall": bill.full.recall.get(label),
            "random_recall": bill.random.recall.get(label),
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
