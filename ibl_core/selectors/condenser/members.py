"""The kinds of model in the teacher. Each is fitted to a fold, and then scores rows of slots."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor

from ibl_core.arrays import Floats, Ints, Singles
from ibl_core.selectors.condenser.embedding import Slots, embed
from ibl_core.selectors.condenser.examples import Examples
from ibl_core.selectors.condenser.training import Model, Schedule

_MOST_VOTERS = 800
_MOST_ROWS_FOR_STEPS = 50_000
_STEPS = 10
"""For a vote or a network, times the square root of the rows."""
_DECAY = (0.1, 0.3, 0.5, 0.03)
"""At 10,000 rows. It is stronger for fewer."""
_DECAY_POWER = 0.8
_NOISE = 0.03
_FEWEST_ROWS_FOR_TREES = 100
_MOST_CLASSES_FOR_TREES = 10
_MOST_CELLS = 10_000_000
_MOST_INDICATORS = 200
_TREES = {"max_features": 0.5, "max_iter": 300, "l2_regularization": 1.0, "min_samples_leaf": 10}
_MOST_NETWORK_ROWS = 30_000
_NETWORK = {"hidden_layer_sizes": (128, 128), "learning_rate_init": 0.003}
_LEAST_PROBABILITY = 1e-6

Scorer = Callable[[Floats], Singles]


class Fold(NamedTuple):
    """Positions in the examples. The training rows start with one of each class."""

    training: Ints
    validation: Ints
    seed: int


def vote(table: Slots, examples: Examples, fold: Fold) -> Model:
    """The condenser's own kind of model, on random rows and the true labels."""
    examples, rng = examples.take(fold.training), np.random.default_rng(fold.seed)
    rows = len(examples.slots)
    _, firsts, counts = np.unique(examples.labels(), return_index=True, return_counts=True)
    kept = np.union1d(firsts, examples.draw(min(rows // 4 + 1, _MOST_VOTERS), rng))
    own = np.full(rows, -1)
    own[kept] = np.arange(len(kept))
    own[firsts[counts == 1]] = -1  # No other row could vote for its class.
    decay = np.array(_DECAY) * (10_000 / max(rows, 300)) ** _DECAY_POWER
    schedule = Schedule(int(_STEPS * min(rows, _MOST_ROWS_FOR_STEPS) ** 0.5), decay, _NOISE)
    return Model.initial(table, examples, kept, rng).trained(examples, own, schedule, rng)


def other_kinds(examples: Examples) -> list[Callable[[Slots, Examples, Fold], Scorer]]:
    """Those that suit the examples. Boosting grows a tree for each class in every round."""
    classes = len(np.unique(examples.labels()))
    if classes == 1 and not examples.is_numeric:
        return []
    suits_trees = (
        len(examples.slots) >= _FEWEST_ROWS_FOR_TREES and classes <= _MOST_CLASSES_FOR_TREES
    )
    return [_linear, _network, _trees] if suits_trees else [_linear, _network]


def _linear(table: Slots, examples: Examples, fold: Fold) -> Scorer:
    model = Ridge() if examples.is_numeric else LogisticRegression(max_iter=60)
    return _on_numbers(model, table, examples, fold.training)


def _network(table: Slots, examples: Examples, fold: Fold) -> Scorer:
    rows = fold.training[:_MOST_NETWORK_ROWS]
    batch = min(len(rows), 256)
    epochs = max(int(_STEPS * len(rows) ** 0.5 * batch / len(rows)), 1)
    kind = MLPRegressor if examples.is_numeric else MLPClassifier
    model = kind(batch_size=batch, max_iter=epochs, random_state=fold.seed, **_NETWORK)
    model.set_params(alpha=batch / len(rows))
    return _on_numbers(model, table, examples, rows)


def _on_numbers(model: Any, table: Slots, examples: Examples, rows: Ints) -> Scorer:
    """Fit to the standardised numbers, and to indicators of common categories and gaps."""
    width = examples.slots.shape[1]
    training = examples.take(rows[: _most_rows(examples, width + _MOST_INDICATORS)])
    is_indicated = table.is_category.copy()
    is_indicated[1 : width + 1] = True
    counts = np.bincount(training.slots.astype(int).ravel(), minlength=len(is_indicated))
    indicated = np.argsort(-counts * is_indicated, kind="stable")[:_MOST_INDICATORS]
    indicated = indicated[(counts * is_indicated)[indicated] > 0]

    def columns(slots: Floats) -> Singles:
        numbers = embed(slots.reshape(-1, 1), table.value[:, None]).reshape(slots.shape)
        indicators = slots[:, table.attribute[indicated]] == indicated
        return np.hstack([numbers, indicators], dtype=np.float32)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        # A network catches Ctrl-C, and only warns.
        warnings.filterwarnings("error", "Training interrupted")
        try:
            model.fit(columns(training.slots), _y(training), training.weights.astype(np.float32))
        except UserWarning as warning:
            raise warning.__context__ or warning from None
    return _scorer(model, examples, columns)


def _trees(table: Slots, examples: Examples, fold: Fold) -> Scorer:
    width, outputs = examples.slots.shape[1], examples.targets.shape[1]
    most = _most_rows(examples, width * (outputs if outputs > 2 else 1))
    training, validation = examples.take(fold.training[:most]), examples.take(fold.validation)
    is_weighted = np.ptp(examples.weights) > 0
    leaves = int(np.clip(len(training.slots) ** 0.5 / 3, 4, 48))
    kind = HistGradientBoostingRegressor if examples.is_numeric else HistGradientBoostingClassifier
    model = kind(early_stopping=True, random_state=fold.seed, max_leaf_nodes=leaves, **_TREES)
    model.fit(
        training.slots,
        _y(training),
        training.weights if is_weighted else None,
        X_val=validation.slots,
        y_val=_y(validation),
        sample_weight_val=validation.weights if is_weighted else None,
    )
    return _scorer(model, examples, lambda slots: slots)


def _most_rows(examples: Examples, cells_in_row: int) -> int:
    return max(_MOST_CELLS // cells_in_row, 2 * int(examples.targets.shape[1]))


def _y(examples: Examples) -> Any:
    return examples.targets[:, 0] if examples.is_numeric else examples.labels()


def _scorer(model: Any, examples: Examples, columns: Callable[[Floats], Any]) -> Scorer:
    outputs, is_numeric = examples.targets.shape[1], examples.is_numeric

    def score(slots: Floats) -> Singles:
        scores = np.zeros((len(slots), outputs), np.float32)
        if is_numeric:
            scores[:, 0] = model.predict(columns(slots))
            return scores
        scores[:, model.classes_] = model.predict_proba(columns(slots))
        logs: Singles = np.log(scores + _LEAST_PROBABILITY)
        return logs

    return score
