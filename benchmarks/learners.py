"""Every learner on 1,000 and 50,000 Waveform rows: `python -m benchmarks.learners [NAME]...`."""

import resource
import sys
import time

from benchmarks.harness import generated
from ibl_core.registry import LEARNERS, build

SIZES = (1000, 50_000)


def measure(name, rows):
    """Seconds to fit and to predict 10,000 rows, the score, and the rows kept."""
    (X, y), (queries, truth) = generated("waveform", rows), generated("waveform", 10_000, seed=1)
    if LEARNERS[name].task == "regression":  # The middle of the wave, from the rest of it.
        X, y, queries, truth = X[:, :10], X[:, 10], queries[:, :10], queries[:, 10]
    model, start = build(name), time.perf_counter()
    model.fit(X, y)
    fitted = time.perf_counter()
    score = model.score(queries, truth)
    seconds = fitted - start, time.perf_counter() - fitted
    return *seconds, score, len(model.concept_.predictors)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def main():
    columns = [f"{what}, {rows:,}" for rows in SIZES for what in ("fit s", "predict s")]
    print("| learner | " + " | ".join(columns) + " | accuracy or R² | rows kept |")
    print("|---" * 7 + "|")
    for name in sys.argv[1:] or LEARNERS:
        measure(name, SIZES[0])  # Loads the compiled code.
        small, (*large, score, kept) = (measure(name, rows) for rows in SIZES)
        times = " | ".join(f"{seconds:.2g}" for seconds in (*small[:2], *large))
        print(f"| `{name}` | {times} | {score:.3f} | {kept:,} |", flush=True)
    print(f"\nPeak memory over all of them: {peak_megabytes()} MB")


if __name__ == "__main__":
    main()
