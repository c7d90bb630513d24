"""The learners beside their peers: `python -m benchmarks.speed [SUITE]...`."""

from functools import partial

import numba
import numpy as np

from benchmarks.harness import Race, generated, run
from ibl_core import IB2, IB3
from tests.reference import reference


def training():
    X, y = generated("waveform", 50_000)
    nominal, draws = np.zeros(X.shape[1], bool), np.random.default_rng(0).random(len(X))
    loop = reference(numba.njit).train
    for algorithm, learner in ((2, IB2), (3, IB3)):
        model = learner(shuffle=False)
        stored = loop(X[:2000], y[:2000], nominal, algorithm, draws)[0]
        assert stored.tolist() == model.fit(X[:2000], y[:2000]).stored_indices_.tolist()
        yield Race(
            f"{learner.__name__} training, 50,000 Waveform rows",
            "the reference loop, compiled",
            partial(model.fit, X, y),
            partial(loop, X, y, nominal, algorithm, draws),
            floor=20,
            target=50,
        )


if __name__ == "__main__":
    run({"training": training})
