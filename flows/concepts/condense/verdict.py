"""A evaluation in plain words. A difference counts only if its interval leaves out zero."""

from ibl_core.evaluation.intervals import Estimate

from .evaluation import Evaluation, Line

_RECALL_DROP = 0.10
_LARGE_LEAD = 0.05
_MOST_NAMED = 3


def verdict(evaluation: Evaluation, max_loss: float | None = None) -> list[str]:
    """Sentences, the gravest first."""
    sentences = []
    if evaluation.majority.gap.low <= 0:
        gap = evaluation.majority.gap
        sentences.append(f"{_no_better(gap)} always guessing the majority class: {_points(gap)}.")
    sentences += compared(evaluation.full, evaluation.random, "IB1 on all rows")
    if max_loss is not None and -100 * evaluation.full.gap.mean > max_loss:
        sentences.append(
            f"The held-out loss is more than the {max_loss:g} asked for. Try a larger `keep`."
        )
    drops = {
        c: recall - evaluation.condensed.recall[c] for c, recall in evaluation.full.recall.items()
    }
    hurt = sorted((c for c in drops if drops[c] > _RECALL_DROP), key=lambda c: -drops[c])
    if hurt:
        named = ", ".join(f"{label} ({-100 * drops[label]:.0f})" for label in hurt[:_MOST_NAMED])
        more = f" and {len(hurt) - _MOST_NAMED} more" if len(hurt) > _MOST_NAMED else ""
        sentences.append(f"Recall is over {100 * _RECALL_DROP:.0f} points lower for {named}{more}.")
    return sentences


def compared(full: Line, random: Line, all_rows: str) -> list[str]:
    """How the kept rows fare beside all rows, and beside as many at random."""
    beside_all = _which(full.gap, "Better than", "Not measurably different from", "Worse than")
    beside_random = _which(random.gap, "Better than", _no_better(random.gap), "Worse than")
    return [
        f"{beside_all} {all_rows}: {_points(full.gap)}.",
        f"{beside_random} random rows: {_points(random.gap)}.",
    ]


def _which(gap: Estimate, above: str, unclear: str, below: str) -> str:
    return above if gap.low > 0 else below if gap.high < 0 else unclear


def _no_better(gap: Estimate) -> str:
    """A large lead that few rows leave in doubt is no evidence that there is none."""
    return "Not clearly better than" if gap.mean > _LARGE_LEAD else "No better than"


def _points(gap: Estimate) -> str:
    mean, low, high = (f"{100 * value:+z.1f}" for value in gap)
    return f"{mean} points ({low} to {high})"
