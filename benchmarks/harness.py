"""Timing our work beside a peer's, in one process, and printing the ratio."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ibl_core.evaluation.generators import DOMAINS

_PATIENCE = 4.0
"""Seconds after which a side has been timed enough, once it has had a turn."""


@dataclass
class Race:
    """`ours` should be `floor` times as fast as `theirs` or, if `slower`, take at most that many
    times as long. `theirs` may be several ways to do the job; the quickest counts."""

    work: str
    peer: str
    ours: Callable
    theirs: Callable | list[Callable]
    floor: float | None = None
    target: float | None = None
    slower: bool = False


def best_times(jobs, rounds=7):
    """Each job's least time. They take turns, so that a busy moment costs them alike."""
    times = [[] for _ in jobs]
    for _ in range(rounds):
        for job, taken in zip(jobs, times, strict=True):
            if sum(taken) < _PATIENCE:
                time.sleep(0.1)  # Lets the previous job's spinning threads go to sleep.
                start = time.perf_counter()
                job()
                taken.append(time.perf_counter() - start)
    return [min(taken) for taken in times]


def run(suites):
    """Run the suites named on the command line, or all, as a Markdown table."""
    print("| work | beside | ours, s | theirs, s | ratio | floor | target |\n" + "|---" * 7 + "|")
    missed = 0
    for name in sys.argv[1:] or suites:
        for race in suites[name]():
            peers = race.theirs if isinstance(race.theirs, list) else [race.theirs]
            race.ours()  # Loads or compiles its loops.
            ours, *others = best_times([race.ours, *peers])
            theirs = min(others)
            ratio = ours / theirs if race.slower else theirs / ours
            short = race.floor and (ratio > race.floor if race.slower else ratio < race.floor)
            missed += bool(short)
            verdict = f"{ratio:,.1f}× " + ("the time" if race.slower else "as fast")
            aims = (f"{aim:,g}×" if aim else "" for aim in (race.floor, race.target))
            cells = [race.work, race.peer, f"{ours:.3g}", f"{theirs:.3g}", verdict, *aims]
            print("| " + " | ".join(cells) + " |" + " MISSED" * bool(short), flush=True)
    sys.exit(bool(missed))


def generated(domain, rows, seed=0):
    """X and y as arrays."""
    X, y = DOMAINS[domain].draw(np.random.default_rng(seed), rows)
    return X.astype(float), y
