"""Independent random streams, so that one use of chance never shifts another."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray


class Stream(IntEnum):
    """A use of chance. Recorded trials depend on these numbers: only add to them."""

    SPLIT = 0
    LEARNER = 1
    ARRIVAL = 2
    ATTRIBUTE_NOISE = 3
    CLASS_NOISE = 4
    IRRELEVANT = 5

    def seed(self, seed: int, repetition: int) -> int:
        """This stream's 32-bit seed for one repetition of an experiment."""
        return int(self._sequence(seed, repetition).generate_state(1)[0])

    def permutation(self, seed: int, repetition: int, size: int) -> NDArray[np.intp]:
        """A random order of `size` positions."""
        # numpy keeps raw bits the same from version to version, but not `Generator.permutation`.
        bits = np.random.PCG64(self._sequence(seed, repetition)).random_raw(size)
        return np.argsort(bits, kind="stable")

    def generator(self, seed: int, repetition: int, part: int) -> np.random.Generator:
        """Chance for one numbered part of a repetition."""
        return np.random.default_rng(self._sequence(seed, repetition, part))

    def _sequence(self, seed: int, *place: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(seed, spawn_key=(self.value, *place))
