"""Condensing afresh each night, beside going on from the last: `python -m benchmarks.renewal`."""

import numpy as np

from benchmarks.tables import CLASSIFICATION, REGRESSION, shuffled
from ibl_core import Condenser, CondenserRegressor
from ibl_core.selectors.condenser.renewal import Start

TABLES = ("adult", "letter", "magic", "telco", "housing")
FIRST, NIGHTLY, NIGHTS, KEEP, TESTED = 2000, 50, 8, 100, 4000


def nights(learner, X, y, first, goes_on):
    """The mean of the rows replaced in a night, and of the score in percent."""
    kept, figures = first, []
    for rows in FIRST + NIGHTLY * np.arange(1, NIGHTS + 1):
        start = Start(kept, NIGHTLY / rows) if goes_on else None
        model = learner(keep=KEEP).fit(X[:rows], y[:rows], start=start)
        replaced, kept = np.setdiff1d(kept, model.sample_indices_), model.sample_indices_
        figures.append((len(replaced), 100 * model.score(X[-TESTED:], y[-TESTED:])))
    return np.mean(figures, axis=0)


def main():
    print("| table | replaced, afresh | going on | score, afresh | going on |\n" + "|---" * 5 + "|")
    for name in TABLES:
        learner = Condenser if name in CLASSIFICATION else CondenserRegressor
        X, y = shuffled(*(CLASSIFICATION | REGRESSION)[name])
        first = learner(keep=KEEP).fit(X[:FIRST], y[:FIRST]).sample_indices_
        cells = np.transpose([nights(learner, X, y, first, on) for on in (False, True)]).ravel()
        print(f"| {name} | {' | '.join(f'{cell:.1f}' for cell in cells)} |", flush=True)


if __name__ == "__main__":
    main()
