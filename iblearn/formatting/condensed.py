"""A condensed data set: its size, its evaluation, its classes and the verdict."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ibl_core.evaluation.intervals import Estimate
from iblearn.flows.concepts.condense import Condensed
from iblearn.flows.concepts.condense.comparison import Comparison
from iblearn.flows.concepts.condense.splits import Line
from iblearn.flows.concepts.condense.verdict import all_rows, as_training_set, verdict
from iblearn.flows.concepts.gaps import TITLES
from iblearn.formatting.blocks import Block, Note, Table, Text
from iblearn.warehouse.concepts.as_text import for_files

_MOST_CLASSES = 12
_MODEL_SETS = {
    "condensed": "kept rows",
    "random": "random rows",
    "balanced": "balanced rows",
}
_LONGEST_TITLE = 20


def headline(result: Condensed) -> str:
    measure = result.evaluation.measure
    score = result.evaluation.lines["condensed"].scores.get(measure)
    held_out = f", at {score.mean:.1%} {TITLES[measure]} on held-out rows" if score else ""
    return f"{result.version} keeps {len(result.rows):,} of {result.dataset.rows:,} rows{held_out}."


def blocks(result: Condensed) -> Iterator[Block]:
    """The verdict comes last, where the eye comes to rest."""
    evaluation, spec = result.evaluation, result.spec
    kept, rows = len(result.rows), result.saved.concept.rows_seen
    trained = f"{evaluation.train_rows:,} rows and tested on the rest"
    if spec.time:
        trained = f"up to {evaluation.train_rows:,} rows and tested on the next period"
    yield Note()
    yield Text(
        f"Kept {kept:,} of {rows:,} rows ({kept / rows:.1%}). To measure the cost, the whole "
        f"selection was repeated on {evaluation.splits} splits of {trained}. "
        "In brackets: 95% intervals that allow for the splits' overlap.",
        indent="",
    )
    sentences = [Text(sentence, "  ") for sentence in verdict(evaluation, spec.max_loss)]
    tables = [
        block
        for model in evaluation.models
        for block in (Text(), _table(_shortened(model), _model_lines(evaluation.models[model])))
    ]
    if spec.model:
        yield from (*tables, Text(), *sentences, Text(), Text(_use(result), ""))
    else:
        yield from (Text(), _table("", _lines(result)), *_classes(result), Text(), *sentences)
        yield from (Text(), Text(_scope(result), ""), *tables)
        for model in evaluation.models:
            yield from (Text(), *(Text(each, "  ") for each in as_training_set(evaluation, model)))
    yield from (Note(), Note(f"Saved the concept {result.version}."))
    if spec.out:
        yield Note(f"Wrote the rows to {spec.out}.")


def evaluation_rows(result: Condensed) -> list[dict[str, Any]]:
    lines = _lines(result) | {
        f"{model} {title}": line
        for model, found in result.evaluation.models.items()
        for title, line in _model_lines(found).items()
    }
    return [
        {"learner": name, "rows": line.rows}
        | {
            measure + end: value
            for measure, estimate in line.scores.items()
            for end, value in zip(("", "_low", "_high"), estimate, strict=True)
        }
        for name, line in lines.items()
    ]


def class_rows(result: Condensed) -> list[dict[str, Any]]:
    if result.saved.is_regression:
        return []
    concept, lines = result.saved.concept, result.evaluation.lines
    texts = for_files(result.saved).concept.classes.tolist()
    rivals = [key for key in ("full", "random", "boosting") if key in lines]
    kept = np.bincount(concept.predictors.labels, minlength=len(concept.classes))
    return [
        {"label": label, "rows": int(concept.class_counts[code]), "kept": int(kept[code])}
        | {"recall": lines["condensed"].recall.get(text)}
        | {f"{key}_recall": lines[key].recall.get(text) for key in rivals}
        for code, (label, text) in enumerate(zip(concept.classes.tolist(), texts, strict=True))
    ]


def as_json(result: Condensed) -> dict[str, Any]:
    evaluation, saved, spec = result.evaluation, result.saved, result.spec
    models = {model: _model_json(model, found) for model, found in evaluation.models.items()}
    return {
        "dataset": result.dataset.name,
        "learner": saved.learner_name,
        "concept": str(result.version),
        "concept_file": str(result.version.parquet),
        "out": spec.out and str(spec.out),
        "rows": saved.concept.rows_seen,
        "kept": len(result.rows),
        "storage": len(result.rows) / saved.concept.rows_seen,
        "measure": evaluation.measure,
        **{measure: score.mean for measure, score in evaluation.lines["condensed"].scores.items()},
        "splits": evaluation.splits,
        "tested_rows": evaluation.tested_rows,
        "evaluation": {key: _line_json(line) for key, line in evaluation.lines.items()},
        "evaluate_with": spec.evaluate_with and models[spec.evaluate_with],
        "for": spec.model,
        "models": models,
        "classes": class_rows(result),
        "weights": dict(zip(saved.concept.schema.names, saved.weights.tolist(), strict=True)),
        "verdict": " ".join(verdict(evaluation, spec.max_loss)),
    }


def _model_json(model: str, found: Comparison) -> dict[str, Any]:
    lines = {key: _line_json(line) for key, line in found.lines.items()}
    return {"model": model, **lines, "worth": found.worth, "worth_is_bound": found.is_bound}


def _line_json(line: Line) -> dict[str, Any]:
    gaps = {"gap" if key == "accuracy" else f"{key}_gap": gap for key, gap in line.gaps.items()}
    estimates = {key: estimate._asdict() for key, estimate in (line.scores | gaps).items()}
    return {
        "rows": line.rows,
        "seconds": line.seconds,
        **estimates,
        "recall": line.recall,
        "trial_ids": line.trial_ids,
    }


def _lines(result: Condensed) -> dict[str, Line]:
    lines, is_numeric = result.evaluation.lines, result.saved.is_regression
    titles = {
        "condensed": f"{result.saved.learner_name} (saved)",
        "boosting": "boosting on all rows",
        "full": "k-NN on all rows" if is_numeric else "IB1 on all rows",
        "random": "random rows",
        "majority": "the mean" if is_numeric else "majority class",
    }
    return {title: lines[key] for key, title in titles.items() if key in lines}


def _model_lines(found: Comparison) -> dict[str, Line]:
    titles = _MODEL_SETS | {"full": all_rows(found)}
    return {f"on {titles[key]}": line for key, line in found.lines.items()}


def _shortened(model: str) -> str:
    return model if len(model) <= _LONGEST_TITLE else f"…{model[1 - _LONGEST_TITLE :]}"


def _use(result: Condensed) -> str:
    use = f"The saved concept predicts with {result.saved.learner.predictor}, trained on the rows."
    if result.saved.row_weights is None:
        return use
    return f"Train with the rows' {result.rows.column_names[1]} column, as the figures do. {use}"


def _scope(result: Condensed) -> str:
    scope = "The figures hold for the saved concept, with all that it has learned."
    lines = result.evaluation.lines
    if (plain := lines.get("unweighted")) and any(gap.mean for gap in plain.gaps.values()):
        scope += f" Under plain 1-NN the rows alone score {plain.scores['accuracy'].mean:.1%}."
    advice = " To train another model on them, first check with `evaluate_with`."
    return scope if result.evaluation.models else scope + advice


def _table(title: str, lines: dict[str, Line]) -> Table:
    """Balanced accuracy has no interval, so that the table fits 80 columns."""
    measures = [m for m in TITLES if all(m in line.scores for line in lines.values())]
    figures = ["rows", *(f"{TITLES[m].replace('d accuracy', 'd')} %" for m in measures)]
    rows = [
        [name, None if line.rows is None else f"{line.rows:,.0f}"]
        + [_estimate(line.scores[m], m != "balanced_accuracy") for m in measures]
        for name, line in lines.items()
    ]
    return Table([title, *figures], rows, figures)


def _classes(result: Condensed) -> Iterator[Block]:
    classes = shown = class_rows(result)
    if not classes:
        return
    if len(classes) > _MOST_CLASSES:
        by_loss = sorted(classes, key=lambda c: (c["recall"] or 0) - (c["full_recall"] or 0))
        shown = by_loss[: _MOST_CLASSES - 2]
    figures = ["rows", "kept", "recall %", "boosting", "IB1", "random"]
    recalls = ("recall", "boosting_recall", "full_recall", "random_recall")
    rows = [
        [row["label"], f"{row['rows']:,}", f"{row['kept']:,}"]
        + [None if row[key] is None else f"{100 * row[key]:.1f}" for key in recalls]
        for row in shown
    ]
    yield from (Text(), Table(["class", *figures], rows, figures))
    if shown is not classes:
        yield Text(f"… and {len(classes) - len(shown):,} classes that lose less.")


def _estimate(estimate: Estimate, with_interval: bool) -> str:
    form = "{:.1f} ({:4.1f}–{:4.1f})" if estimate.low >= 0 else "{:.1f} ({:.1f} to {:.1f})"
    return (form if with_interval else "{:.1f}").format(*(100 * value for value in estimate))
