"""A gap between two scores, in words."""

from ibl_core.evaluation.intervals import Estimate

TITLES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "auc": "AUC",
    "r2": "R²",
}
_LARGE_LEAD = 0.05


def short_of_guessing(lead: Estimate, measure: str) -> str | None:
    """A sentence, unless the whole interval of the lead over a constant guess is above zero."""
    if lead.low > 0:
        return None
    guess = "the mean" if measure == "r2" else "the majority class"
    return f"{no_better(lead)} always guessing {guess}: {points(lead, measure)}."


def no_better(gap: Estimate) -> str:
    """A large lead that few rows leave in doubt is no evidence that there is none."""
    return "Not clearly better than" if gap.mean > _LARGE_LEAD else "No better than"


def points(gap: Estimate, measure: str) -> str:
    mean, low, high = (f"{100 * value:+z.1f}" for value in gap)
    return f"{mean} points of {TITLES[measure]} ({low} to {high})"
