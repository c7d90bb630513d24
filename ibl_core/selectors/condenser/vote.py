"""The vote: a weighted mean of the scores of the nearest kept rows, and its gradient.

A voter at squared distance d has the strength (1 + d)⁻⁴, less nearly all that of the farthest
voter. A row thus fades out before it leaves the neighbourhood, and predictions do not jump.
"""

from typing import Any, NamedTuple

import numpy as np

from ibl_core.arrays import Floats, Ints, Singles
from ibl_core.compiled import kernel

VOTERS = 24
_POWER = 4
_FADE = 0.999
"""Under 1, so that voters at one distance still share the vote."""


class Vote(NamedTuple):
    """Each array is by query and voter. The farthest voter comes last."""

    voters: Ints
    shares: Any
    slopes: Any
    """How fast each strength falls with squared distance, over the query's total strength."""
    fade: float

    @classmethod
    def of(cls, voters: Ints, squared: Floats | Singles, rows: int) -> "Vote":
        """Of `rows` kept rows. If they all vote, none can leave, so none fades."""
        fade = _FADE * (voters.shape[1] < rows)
        softened = 1 + squared
        strengths = np.square(np.square(softened.min(axis=1, keepdims=True) / softened))
        shares = strengths - fade * strengths[:, -1:]
        total = shares.sum(axis=1, keepdims=True)
        return cls(voters, shares / total, _POWER * strengths / (softened * total), fade)

    @classmethod
    def in_training(cls, queries: Singles, kept: Singles, own: Ints | None = None) -> "Vote":
        """By a matrix product in single precision, since every step moves the rows.

        `own` is each query's position among the kept rows, which then does not vote, or -1.
        """
        squared = queries @ (-2 * kept.T)
        squared += np.einsum("ij,ij->i", kept, kept)
        if own is not None and len(kept) > VOTERS:
            squared[own >= 0, own[own >= 0]] = np.inf
        count = min(VOTERS, len(kept))
        edge = np.partition(squared, count - 1, axis=1)[:, count - 1].copy()
        voters = np.zeros((len(queries), count), np.int64)
        near = np.zeros(voters.shape, squared.dtype)
        _take_within(squared, edge, voters, near)
        near += np.einsum("ij,ij->i", queries, queries)[:, None]
        return cls.of(voters, np.maximum(near, 0), len(kept))

    def mean(self, scores: Any) -> Any:
        """Each query's scores."""
        means = np.zeros((len(self.voters), scores.shape[1]), scores.dtype)
        _add_scores(self.voters, self.shares, np.require(scores, None, ["C", "W"]), means)
        return means

    def gradients(
        self, queries: Singles, kept: Singles, scores: Singles, by_mean: Singles
    ) -> tuple[Singles, Singles, Singles]:
        """For the first three arguments, from the gradient for `mean(scores)`."""
        by_query, by_kept, by_score = map(np.zeros_like, (queries, kept, scores))
        by_share = np.zeros_like(self.shares)
        _spread_to_scores(self.voters, self.shares, scores, by_mean, by_score, by_share)
        by_share -= np.einsum("ij,ij->i", by_share, self.shares)[:, None]
        by_share[:, -1] -= self.fade * by_share.sum(axis=1)
        _spread_to_places(
            self.voters, -2 * by_share * self.slopes, queries, kept, by_query, by_kept
        )
        return by_query, by_kept, by_score


@kernel
def _take_within(squared: Singles, edge: Singles, voters: Ints, near: Singles) -> None:
    """Those nearer than the edge fill each row from its start, and those on it from its end."""
    for query in range(len(squared)):
        first, last, reach, row = 0, voters.shape[1] - 1, edge[query], squared[query]
        for kept in range(len(row)):
            if row[kept] <= reach:
                if row[kept] < reach:
                    voters[query, first], near[query, first] = kept, row[kept]
                    first += 1
                elif last >= first:
                    voters[query, last], near[query, last] = kept, reach
                    last -= 1


@kernel
def _add_scores(voters: Ints, shares: Singles, scores: Singles, means: Singles) -> None:
    for query in range(len(voters)):
        mean = means[query]
        for rank in range(voters.shape[1]):
            share, own = shares[query, rank], scores[voters[query, rank]]
            for at in range(len(mean)):
                mean[at] += share * own[at]


@kernel
def _spread_to_scores(
    voters: Ints,
    shares: Singles,
    scores: Singles,
    by_mean: Singles,
    by_score: Singles,
    by_share: Singles,
) -> None:
    for query in range(len(voters)):
        change = by_mean[query]
        for rank in range(voters.shape[1]):
            voter, share, total = voters[query, rank], shares[query, rank], by_share[query, rank]
            own, by_own = scores[voter], by_score[voter]
            for at in range(len(change)):
                by_own[at] += share * change[at]
                total += change[at] * own[at]
            by_share[query, rank] = total


@kernel
def _spread_to_places(
    voters: Ints,
    by_gap: Singles,
    queries: Singles,
    kept: Singles,
    by_query: Singles,
    by_kept: Singles,
) -> None:
    for query in range(len(voters)):
        here, by_here = queries[query], by_query[query]
        for rank in range(voters.shape[1]):
            voter, factor = voters[query, rank], by_gap[query, rank]
            there, by_there = kept[voter], by_kept[voter]
            for axis in range(len(here)):
                change = factor * (here[axis] - there[axis])
                by_here[axis] += change
                by_there[axis] -= change
