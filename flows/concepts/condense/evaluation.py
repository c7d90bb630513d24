"""What condensing costs: the whole procedure, repeated without the rows that it is tested on."""

from dataclasses import dataclass

import numpy as np

from ....warehouse.results import recording
from ...experiments.batches import ShareOut
from ...experiments.grouping import Grouped, pointer_to_time
from ...experiments.spec import CondenseSpec
from .comparison import Comparison, compare, on_kept_rows
from .models import evaluated
from .size import choose, measure_for, nearest_neighbours
from .splits import Line, Splits


@dataclass(frozen=True)
class Evaluation:
    """`measure` is the one to go by. `lines` has the concept's, `condensed`, and `majority`.

    Unless the rows are for a model, it also has `boosting` and `full` and, for classes, `random`
    and `unweighted`, which is plain 1-NN on the kept rows. `models` has each one that was trained
    on the rows, with gaps of its own.
    """

    measure: str
    splits: int
    train_rows: int
    tested_rows: int
    lines: dict[str, Line]
    models: dict[str, Comparison]
    notes: tuple[str, ...] = ()
    """What the user is to know of the splits."""


def evaluate(
    run: recording.Run,
    grouping: Grouped,
    learner: str,
    spec: CondenseSpec,
    seed: int,
    share_out: ShareOut,
) -> Evaluation:
    """Record the trials that are not yet recorded, and sum up all of them."""
    labelled = grouping.rows
    splits = Splits(run, grouping, spec.trials, seed, share_out)
    chosen = [choose(learner, spec, seed, len(labelled), train) for train, _ in splits.sides]
    models = evaluated(spec.model) if spec.model else []
    models = list(dict.fromkeys([*models, *filter(None, [spec.evaluate_with])]))
    rivals = {"majority": "majority"}
    if not spec.model:
        rivals = {"boosting": "boosting", "full": nearest_neighbours(labelled)} | rivals
    # In this order, a split's models follow its selector, and take their rows from it.
    found = splits.recorded(
        {"condensed": [(learner, params) for params in chosen]}
        | {f"kept for {model}": on_kept_rows(model, learner, chosen) for model in models}
        | {key: [(rival, {})] * len(chosen) for key, rival in rivals.items()}
    )
    kept = {model: found.pop(f"kept for {model}") for model in models}
    if labelled.source.task == "classification" and not spec.model:
        usual = {"keep": round(np.mean([row["n_retained"] for row in found["condensed"]]))}
        found |= splits.recorded({"random": [("random", params or usual) for params in chosen]})
        found["unweighted"] = splits.trained_on(found["condensed"], "ib1")
    lines = splits.lines(found)
    measure = measure_for(labelled)
    if measure not in lines["condensed"].scores and "accuracy" in lines["condensed"].scores:
        measure = "accuracy"  # A class is too rare to be in two splits.
    compared = {model: compare(splits, model, kept[model], measure) for model in models}
    train_rows = len(splits.sides[-1][0])
    notes = (*grouping.notes, *(() if spec.time else pointer_to_time(labelled.source)))
    return Evaluation(measure, len(chosen), train_rows, splits.tested, lines, compared, notes)
