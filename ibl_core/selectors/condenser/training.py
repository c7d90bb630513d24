"""Learning the vectors and the kept rows' scores together, by AdamW on minibatches."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ibl_core.arrays import Floats, Ints, Singles
from ibl_core.compiled import kernel
from ibl_core.selectors.condenser.embedding import Slots, embed, vector_gradient
from ibl_core.selectors.condenser.examples import Examples
from ibl_core.selectors.condenser.vote import Vote
from ibl_core.threads import blocks

_BATCH = 256
_WARM_UP = 20
_SPREAD = 0.5
"""How far a row starts from the centre of the space."""


class Parameters(NamedTuple):
    """A slot's vector is exp(gain) × (level × direction + the smoothed detail)."""

    gain: Singles
    """By attribute."""
    direction: Singles
    """By attribute. Alone, it would be a linear map of the numbers' levels."""
    detail: Singles
    """By slot."""
    scores: Singles
    """By kept row, as differences from `Model.prior`."""


_RATES = (0.02, 0.03, 0.06, 0.1)
"""The learning rate of each of the `Parameters`."""


class Schedule(NamedTuple):
    steps: int
    decay: Floats
    """The weight decay of each of the `Parameters`."""
    noise: float = 0.0
    """The share of a batch's values that are replaced by another row's."""


@dataclass(frozen=True)
class Model:
    table: Slots
    parameters: Parameters
    kept: Floats
    """The slots of the rows that vote."""
    prior: Singles

    @classmethod
    def initial(
        cls, table: Slots, examples: Examples, kept: Ints, rng: np.random.Generator
    ) -> "Model":
        """Attributes count alike, at right angles if there is room, and rows vote their targets."""
        width, outputs = examples.slots.shape[1], examples.targets.shape[1]
        dimensions = 64 if min(width, outputs) > 32 else 32
        basis = np.linalg.qr(rng.normal(size=(max(width, dimensions), dimensions)))[0][:width]
        direction = basis / np.linalg.norm(basis, axis=1, keepdims=True)
        detail = rng.normal(size=(len(table.level), dimensions)) * table.is_category[:, None]
        mean = examples.mean_target()
        scores = (examples.targets[kept] - mean) * (0.5 if examples.is_numeric else 1)
        starts = np.zeros(width), direction, detail * 0.7 / dimensions**0.5, scores
        prior = mean if examples.is_numeric else np.log(mean + 1e-9)
        parameters = Parameters(*(start.astype(np.float32) for start in starts))
        return cls(table, parameters, examples.slots[kept], prior.astype(np.float32))

    def keeping(self, kept: Floats, scores: Singles) -> "Model":
        parameters = self.parameters._replace(scores=(scores - self.prior).astype(np.float32))
        return replace(self, parameters=parameters, kept=kept)

    @property
    def scores(self) -> Singles:
        return self.parameters.scores + self.prior

    def vectors(self) -> Singles:
        vectors = self.parameters.direction[self.table.attribute] * self.table.level[:, None]
        _add_smoothed(self.table.link, self.parameters.detail, np.empty_like(vectors[0]), vectors)
        vectors *= self._gains()
        return vectors

    def predict(self, slots: Floats) -> Singles:
        """Each row's scores."""
        return np.concatenate([vote.mean(self.scores) for vote in self._votes(slots)])

    def strongest_voters(self, slots: Floats) -> Ints:
        votes = self._votes(slots)
        return np.concatenate(
            [vote.voters[np.arange(len(vote.voters)), vote.shares.argmax(axis=1)] for vote in votes]
        )

    def gradient(self, batch: Examples, own: Ints) -> Parameters:
        """Of the batch's unweighted loss. `own` is as for `Vote.in_training`."""
        vectors, slots, scores = self.vectors(), np.vstack([batch.slots, self.kept]), self.scores
        places = embed(slots, vectors)
        queries, kept = places[: len(own)], places[len(own) :]
        vote = Vote.in_training(queries, kept, own)
        errors = batch.expected(vote.mean(scores)) - batch.targets
        by_query, by_kept, by_score = vote.gradients(queries, kept, scores, errors)
        by_vector = vector_gradient(slots, np.vstack([by_query, by_kept]), len(vectors))
        by_vector[0] = 0
        gain, direction, detail = map(np.zeros_like, self.parameters[:3])
        np.add.at(gain, self.table.attribute, np.einsum("ij,ij->i", by_vector, vectors))
        by_vector *= self._gains()
        _add_by_attribute(self.table.attribute, self.table.level, by_vector, direction)
        _add_smoothed(self.table.link, by_vector, np.empty_like(detail[0]), detail)
        return Parameters(gain, direction, detail, by_score)

    def trained(
        self, examples: Examples, own: Ints, schedule: Schedule, rng: np.random.Generator
    ) -> "Model":
        """`own` is as for `Vote.in_training`."""
        model = replace(self, parameters=Parameters(*map(np.copy, self.parameters)))
        rates = np.array(_RATES) * [1, 1, 1, 0.3 if examples.is_numeric else 1]
        moments = [np.zeros((2, values.size), np.float32) for values in model.parameters]
        batches = examples.batches(min(_BATCH, len(own)), rng)
        for step, rows in zip(range(1, schedule.steps + 1), batches, strict=False):
            batch = examples.take(rows)
            if schedule.noise:
                is_replaced = rng.random(batch.slots.shape) < schedule.noise
                np.copyto(batch.slots, np.roll(batch.slots, 1, axis=0), where=is_replaced)
            pace = min(1, step / _WARM_UP, 2 * (1 - (step - 1) / schedule.steps))
            unbiased = (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            gradient = model.gradient(batch, own[rows])
            for at, rate in enumerate(pace * rates):
                factors = np.array([rate * unbiased, np.exp(-rate * schedule.decay[at])], "f4")
                _adam(model.parameters[at].ravel(), gradient[at].ravel(), moments[at], factors)
            np.minimum(model.parameters.gain, 5, out=model.parameters.gain)
        return model

    def _gains(self) -> Singles:
        gain = self.parameters.gain
        gains: Singles = (np.exp(gain) * (_SPREAD / len(gain) ** 0.5))[self.table.attribute, None]
        return gains

    def _votes(self, slots: Floats) -> Iterator[Vote]:
        vectors = self.vectors()
        kept = embed(self.kept, vectors)
        for part in blocks(len(slots), _BATCH):
            yield Vote.in_training(embed(slots[part], vectors), kept)


@kernel
def _add_smoothed(link: Singles, rows: Singles, carried: Singles, out: Singles) -> None:
    """Add an exponential moving sum of `rows`, taken both ways. It is its own transpose."""
    for backward in range(2):
        for axis in range(len(carried)):
            carried[axis] = 0
        for count in range(len(rows)):
            slot = len(rows) - 1 - count if backward else count
            following = link[slot + 1] if slot + 1 < len(rows) else np.float32(0)
            shared = max(link[slot], following)
            # Applied before and after the sum, so that smoothing keeps a step's size.
            norm = np.float32(((1 - shared * shared) / (1 + shared * shared)) ** 0.25)
            previous = following if backward else link[slot]
            row, total, half = rows[slot], out[slot], np.float32(0.5) * norm
            for axis in range(len(carried)):
                carried[axis] = previous * carried[axis] + norm * row[axis]
                total[axis] += norm * (carried[axis] - half * row[axis])


@kernel
def _add_by_attribute(attribute: Ints, level: Singles, rows: Singles, out: Singles) -> None:
    for slot in range(len(rows)):
        row, total, factor = rows[slot], out[attribute[slot]], level[slot]
        for axis in range(len(row)):
            total[axis] += factor * row[axis]


@kernel
def _adam(values: Singles, gradient: Singles, moments: Singles, factors: Singles) -> None:
    """`factors` are the step's size, and the share of each value that decay leaves."""
    means, squares, rate, remaining = moments[0], moments[1], factors[0], factors[1]
    tiny = np.float32(1e-15)  # Subnormal numbers, which unused values decay into, are slow.
    for at in range(len(values)):
        mean = means[at] + np.float32(0.1) * (gradient[at] - means[at])
        square = squares[at] + np.float32(0.01) * (gradient[at] * gradient[at] + tiny - squares[at])
        value = remaining * values[at] - rate * mean / np.sqrt(square)
        means[at], squares[at] = mean if abs(mean) > tiny else np.float32(0), square
        values[at] = value if abs(value) > tiny else np.float32(0)
