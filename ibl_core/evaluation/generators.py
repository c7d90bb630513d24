"""The LED and Waveform domains of Breiman, Friedman, Olshen and Stone (1984), and a disc."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

TARGET = "class"

_DIGITS = "1110111 0010010 1011101 1011011 0111010 1101011 1101111 1010010 1111111 1111011"
_SEGMENTS = np.array([[int(lit) for lit in digit] for digit in _DIGITS.split()], dtype=np.int8)
_FLIP_CHANCE = 0.1

_PEAKS = np.array([(6, 14), (6, 10), (14, 10)])
_WAVES = np.maximum(6 - np.abs(np.arange(21) - _PEAKS[..., None]), 0)  # class, wave, position

_RADIUS = 0.4  # So the disc covers about half of the unit square.


@dataclass(frozen=True)
class Domain:
    """A source of labelled rows, and of attributes that look like theirs and mean nothing."""

    nominal: bool
    draw: Callable[[np.random.Generator, int], tuple[NDArray[Any], NDArray[Any]]]
    draw_irrelevant: Callable[[np.random.Generator, tuple[int, int]], NDArray[Any]]

    def table(self, rows: int, seed: int = 0, irrelevant: int = 0) -> pa.Table:
        """Columns `x0`…, `irrelevant0`… and `class`. Irrelevant columns leave the rest as it is."""
        rng = np.random.default_rng(seed)
        values, classes = self.draw(rng, rows)
        padding = self.draw_irrelevant(rng, (irrelevant, rows))
        columns = {f"x{i}": column for i, column in enumerate(values.T)}
        columns |= {f"irrelevant{i}": column for i, column in enumerate(padding)}
        if self.nominal:
            # As words, so that whatever reads them takes them for categories.
            states = pa.array(["off", "on"])
            columns = {name: states.take(bits) for name, bits in columns.items()}
        return pa.table({**columns, TARGET: classes})


def _led(rng: np.random.Generator, rows: int) -> tuple[NDArray[np.int8], NDArray[np.int64]]:
    digits = rng.integers(len(_SEGMENTS), size=rows)
    shown = _SEGMENTS[digits]
    return shown ^ (rng.random(shown.shape) < _FLIP_CHANCE), digits


def _waveform(rng: np.random.Generator, rows: int) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    classes = rng.integers(len(_WAVES), size=rows)
    mix = rng.random((rows, 1))
    values = mix * _WAVES[classes, 0] + (1 - mix) * _WAVES[classes, 1]
    return values + rng.standard_normal(values.shape), classes


def _disc(rng: np.random.Generator, rows: int) -> tuple[NDArray[np.float64], NDArray[np.str_]]:
    points = rng.random((rows, 2))
    return points, np.where(np.hypot(*(points - 0.5).T) < _RADIUS, "inside", "outside")


DOMAINS = {
    "led": Domain(True, _led, lambda rng, shape: rng.integers(2, size=shape, dtype=np.int8)),
    "waveform": Domain(False, _waveform, lambda rng, shape: rng.standard_normal(shape)),
    "disc": Domain(False, _disc, lambda rng, shape: rng.random(shape)),
}
