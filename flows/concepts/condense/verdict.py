"""An evaluation in plain words. A difference counts only if its interval leaves out zero."""

from collections.abc import Iterator
from statistics import fmean

from ..gaps import no_better, points, short_of_guessing
from .comparison import Comparison
from .evaluation import Evaluation
from .size import reference_for
from .splits import Line

_RECALL_DROP = 0.10
_LOW_RECALL = 0.5
_MOST_NAMED = 3
_OVER_THE_LOSS = "The held-out loss is more than the {:g} asked for. Try a larger `keep`."


def verdict(evaluation: Evaluation, max_loss: float | None = None) -> list[str]:
    """Sentences, the gravest first."""
    lines, measure = evaluation.lines, evaluation.measure
    if measure not in lines["condensed"].scores:
        return ["The splits have too few rows to score."]
    is_numeric, sentences = measure == "r2", []
    lead = lines["majority"].gaps["r2" if is_numeric else "accuracy"]
    if short := short_of_guessing(lead, "r2" if is_numeric else "accuracy"):
        sentences.append(short)
    if "full" not in lines:
        return [*sentences, *_for_models(evaluation, max_loss)]
    rivals = {"boosting": "boosting on all rows", "random": "random rows"}
    if measure != "auc":  # One neighbour's vote ranks so poorly that to beat it says nothing.
        rivals = {"full": f"{'k-NN' if is_numeric else 'IB1'} on all rows"} | rivals
    for key in (key for key in rivals if key in lines):
        sentences.append(compared(lines[key], rivals[key], measure, may_praise=lead.low > 0))
    if max_loss is not None and -100 * lines[reference_for(measure)].gaps[measure].mean > max_loss:
        sentences.append(_OVER_THE_LOSS.format(max_loss))
    return [*sentences, *_recalls(lines, measure)]


def as_training_set(evaluation: Evaluation, model: str) -> list[str]:
    """How the model fares on the kept rows, what they are worth, and the time that they save."""
    found, measure = evaluation.models[model], evaluation.measure
    if found.worth is None:
        return []
    lines, whole = found.lines, all_rows(found)
    rivals = {"random": "random rows", "full": whole}
    sentences = [compared(lines[key], rival, measure) for key, rival in rivals.items()]
    if "balanced" in lines and lines["balanced"].gaps[measure].high < 0:
        sentences.append(compared(lines["balanced"], "class-balanced random rows", measure))
    worth = (
        f"about as much as a random {found.worth:.{0 if found.worth > 0.095 else 1}%} of the rows"
    )
    if found.is_bound:
        beats_random = lines["random"].gaps[measure].mean > 0
        worth = f"as much as {whole}" if beats_random else "no more than as many random rows"
    if lines["random"].gaps[measure].low <= 0 < lines["random"].gaps[measure].mean:
        worth += ", but that may be chance"
    kept, full = lines["condensed"].seconds, lines["full"].seconds
    saved = f", which saves {1 - kept / full:.0%}" if kept < full else ""
    return [
        *(f"For {model}, {sentence[0].lower()}{sentence[1:]}" for sentence in sentences),
        f"They are worth {worth}. Training takes {_time(kept)}, against {_time(full)}{saved}.",
    ]


def all_rows(found: Comparison) -> str:
    """What the model's `full` line was trained on."""
    return f"{found.lines['full'].rows:,.0f} random rows" if found.is_capped else "all rows"


def _for_models(evaluation: Evaluation, max_loss: float | None) -> Iterator[str]:
    for model in evaluation.models:
        yield from as_training_set(evaluation, model)
    yield f"Choosing the rows takes {_time(evaluation.lines['condensed'].seconds)}."
    gaps = [
        found.lines["full"].gaps.get(evaluation.measure) for found in evaluation.models.values()
    ]
    if max_loss is not None and -100 * fmean([gap.mean for gap in gaps if gap] or [0]) > max_loss:
        yield _OVER_THE_LOSS.format(max_loss)


def _time(seconds: float) -> str:
    return f"{seconds:,.0f} s" if seconds >= 10 else f"{seconds:.2g} s"


def compared(line: Line, rival: str, measure: str, may_praise: bool = True) -> str:
    """How the kept rows fare beside a rival. What does not beat guessing is never "better"."""
    gap = line.gaps[measure]
    if gap.low > 0:
        words = "Better than" if may_praise else "Scores above"
    elif gap.high < 0:
        words = "Worse than"
    else:
        words = no_better(gap) if "random" in rival else "Not measurably different from"
    return f"{words} {rival}: {points(gap, measure)}."


def _recalls(lines: dict[str, Line], measure: str) -> Iterator[str]:
    recall = lines["condensed"].recall
    drops = {label: whole - recall[label] for label, whole in lines["full"].recall.items()}
    if hurt := sorted((c for c in drops if drops[c] > _RECALL_DROP), key=lambda c: -drops[c]):
        named = _some([f"{label} ({-100 * drops[label]:.0f})" for label in hurt])
        yield f"Recall is over {100 * _RECALL_DROP:.0f} points below IB1's for {named}."
    missed = sorted((c for c in recall if recall[c] < _LOW_RECALL), key=lambda c: recall[c])
    if measure == "auc" and missed:
        named = _some([f"{recall[label]:.0%} of {label}" for label in missed])
        yield f"Its predictions find only {named}. Rank by probability, or set a threshold."


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more} more" * (more > 0)
