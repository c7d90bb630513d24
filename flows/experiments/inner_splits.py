"""Validation splits inside a training side, for whatever is chosen there."""

from ibl_core.evaluation.splits import ForwardChaining, StratifiedFolds, distinct_times

from ...warehouse.datasets.labelled_rows import LabelledRows

Sides = tuple[LabelledRows, LabelledRows]


def inner_splits(
    train: LabelledRows, folds: int, seed: int, count: int | None = None
) -> list[Sides]:
    """The rows to fit and to validate on, for `count` of `folds` folds, of two rows or more.

    They keep to the rows' groups and time order, as the outer split did; in time order the latest
    folds are taken. Few groups or times give fewer folds, and a single one is no constraint.
    """
    if train.times is not None and (times := len(distinct_times(train.times))) > 1:
        chain = ForwardChaining(min(folds, times - 1))
        splits = (train.split(chain, seed, fold) for fold in range(chain.folds)[-(count or 0) :])
        found = [(fit, held) for fit, held in splits if held is not None and len(held)]
        if found:
            return [(train.take(fit), train.take(held)) for fit, held in found]
    groups = train.n_groups or 0
    dealt = StratifiedFolds(min(folds, groups if groups > 1 else len(train)))
    splits = (
        dealt.split(train.strata, seed, fold, train.groups if groups > 1 else None)
        for fold in range(dealt.folds)[:count]
    )
    return [(train.take(fit), train.take(held)) for fit, held in splits if held is not None]
