"""The conditions that an experiment sweeps, and the rows that a learner gets under one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from ibl_core.errors import InputError
from ibl_core.evaluation.alterations import with_attribute_noise, with_irrelevant, with_noise
from ibl_core.evaluation.streams import Stream

from ...warehouse.datasets.labelled_rows import LabelledRows
from .spec import MAX_GENERATED_CELLS, Sweep


@dataclass(frozen=True, kw_only=True)
class Alteration:
    """What is done to a split's rows. The defaults do nothing."""

    attribute_noise: float = 0.0
    class_noise: float = 0.0
    noisy_test: bool = False
    irrelevant: int = 0

    def apply(
        self, train: LabelledRows, test: LabelledRows, seed: int, repetition: int
    ) -> tuple[LabelledRows, LabelledRows]:
        """Both sides as altered. Wrong values are taken from the training rows alone."""

        def altered(rows: LabelledRows, side: int, noisy: bool) -> LabelledRows:
            X, y = rows.attributes, rows.labels
            if noisy and self.attribute_noise:
                rng = Stream.ATTRIBUTE_NOISE.generator(seed, repetition, side)
                X = with_attribute_noise(X, self.attribute_noise, train.attributes, rng)
            if noisy and self.class_noise:
                rng = Stream.CLASS_NOISE.generator(seed, repetition, side)
                y = with_noise(y, self.class_noise, train.labels, rng)
            if self.irrelevant:
                rng = Stream.IRRELEVANT.generator(seed, repetition, side)
                X = with_irrelevant(X, self.irrelevant, rng)
            return rows.holding(X, y)

        return altered(train, 0, True), altered(test, 1, self.noisy_test)


Study = dict[Alteration, list[int | None]]
"""The training sizes to try under each alteration, ascending. None is the whole training side."""


def study_of(sweeps: Sequence[Sweep], train_rows: int, rows: int, fewest: int) -> Study:
    """The sweeps' conditions, each once, for splits of `rows` of which `train_rows` train.

    Where splits vary in size, no training size exceeds the `fewest` that any of them trains on.
    """
    found: dict[Alteration, set[int | None]] = {}
    for sweep in sweeps:
        if max(sweep.irrelevant) * rows > MAX_GENERATED_CELLS:
            most = MAX_GENERATED_CELLS // rows
            raise InputError(f"At most {most:,} irrelevant attributes can join {rows:,} rows.")
        sizes = [min(_count(size, train_rows), fewest) for size in sweep.train_size or ()]
        for alteration in _alterations(sweep):
            found.setdefault(alteration, set()).update(sizes or [None])
    return {key: sorted(sizes, key=lambda size: size or 0) for key, sizes in found.items()}


def _alterations(sweep: Sweep) -> Iterator[Alteration]:
    for attributes, classes, irrelevant in product(
        sweep.attribute_noise, sweep.class_noise, sweep.irrelevant
    ):
        clean = Alteration(attribute_noise=attributes, class_noise=classes, irrelevant=irrelevant)
        yield replace(clean, noisy_test=sweep.noisy_test and bool(attributes or classes))


def _count(size: float, train_rows: int) -> int:
    if not isinstance(size, int):
        return max(round(size * train_rows), 1)
    if size > train_rows:
        raise InputError(f"A train_size of {size:,} is more than its {train_rows:,} training rows.")
    return size
