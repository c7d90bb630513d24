"""What a run does with a version that nobody has looked at: it serves only if it is good.

A serving concept may have learned the very rows that a new one is tested on, so it is never scored
again. The comparison is with the score that it got on rows which it had not learned.
"""

import math

from ibl_core.errors import InputError
from ibl_core.evaluation.intervals import Estimate

from ...warehouse.concepts import store
from ...warehouse.workspace import Workspace
from .gaps import points

_TOLERANCE = 0.01
"""Many rows make the least drop measurable, and that is no reason to stop a schedule."""


class RejectedError(InputError):
    """A run has stored a version that does not serve."""


def worse_than(serving: store.Version, theirs: Estimate, own: Estimate, measure: str) -> str | None:
    """A sentence, if the whole interval of the difference is more than the tolerance below zero."""
    mean = own.mean - theirs.mean
    # Newcombe's interval for a difference of independent scores.
    low = mean - math.hypot(own.mean - own.low, theirs.high - theirs.mean)
    high = mean + math.hypot(own.high - own.mean, theirs.mean - theirs.low)
    if high >= -_TOLERANCE:
        return None
    return f"Clearly worse than {serving}: {points(Estimate(mean, low, high), measure)}."


def require_serving(workspace: Workspace, version: store.Version) -> None:
    """Fail a run whose version was rejected, or is one that the user has rolled back."""
    serving = store.find(workspace, version.name)
    # A later one may come from a run at the same time, and has then superseded a good version.
    if serving == version or (serving and serving.number > version.number and not version.rejected):
        return
    fate = "was rolled back, and the data still give that version."
    if version.rejected:
        fate = f"was rejected. {version.rejected}"
    stays = f"{serving} still serves" if serving else "No version serves"
    raise RejectedError(f"{version} {fate} {stays}. {how_to_override(version)}")


def how_to_override(version: store.Version) -> str:
    return f"To override, run the concept command on {version} with `promote`."
