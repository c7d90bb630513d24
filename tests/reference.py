"""IB1, IB2 and IB3 as plain loops, sharing nothing with the product.

Rows are floats, with category codes in nominal columns and NaN for missing. `reference` builds
the loops under any decorator, so that tests and benchmarks can compile the very same code.
"""

import math
from types import SimpleNamespace

import numpy as np

TIE = 1 + 1e-9
ROUNDING = 1e-14  # Bounds that differ by less are equal, as they can be at a round z.


def reference(decorate=lambda function: function):
    @decorate
    def distance(x, y, nominal, low, high, farthest):
        total = 0.0
        for a in range(len(x)):
            span = high[a] - low[a]
            if math.isnan(x[a]) and math.isnan(y[a]):
                difference = 1.0
            elif nominal[a]:
                difference = 0.0 if x[a] == y[a] else 1.0
            elif math.isnan(x[a]) or math.isnan(y[a]):
                difference = 1.0
                if farthest:
                    present = y[a] if math.isnan(x[a]) else x[a]
                    v = (present - low[a]) / span if span > 0 else 0.0
                    difference = max(v, 1 - v)
            else:
                difference = (x[a] - y[a]) / span if span > 0 else 0.0
            total += difference * difference
        return total

    @decorate
    def interval(hits, attempts, z, wald):
        if attempts == 0:
            return 0.0, 1.0
        p = hits / attempts
        if wald:
            half = z * math.sqrt(p * (1 - p) / attempts)
            return p - half, p + half
        centre = p + z * z / (2 * attempts)
        half = z * math.sqrt(p * (1 - p) / attempts + z * z / (4 * attempts * attempts))
        divisor = 1 + z * z / attempts
        lower = 0.0 if hits == 0 else (centre - half) / divisor
        upper = 1.0 if hits == attempts else (centre + half) / divisor
        return lower, upper

    @decorate
    def vote(distances, labels, allowed):
        """The winning class and the least distance. Arrays are oldest first."""
        nearest = np.inf
        for i in range(len(distances)):
            if allowed[i]:
                nearest = min(nearest, distances[i])
        tied = [
            labels[i] for i in range(len(distances)) if allowed[i] and distances[i] <= nearest * TIE
        ]
        votes = np.zeros(max(tied) + 1)
        for label in tied:
            votes[label] += 1
        winner = tied[0]
        for label in tied:
            if votes[label] > votes[winner]:
                winner = label
        return winner, nearest

    @decorate
    def acceptable(store, y, hits, attempts, counts, z, wald):
        bars = [interval(count, counts.sum(), z, wald)[1] + ROUNDING for count in counts]
        return np.array([interval(hits[s], attempts[s], z, wald)[0] > bars[y[s]] for s in store])

    @decorate
    def train(
        X, y, nominal, algorithm, draws, farthest=False, z_accept=1.2816, z_drop=0.6745, wald=False
    ):
        """Stored rows, retained rows, ranges, and each row's class before it was learned."""
        low, high = np.full(X.shape[1], np.inf), np.full(X.shape[1], -np.inf)
        counts = np.zeros(y.max() + 1)
        hits, attempts = np.full(len(X), 1.0 * wald), np.full(len(X), 1.0 * wald)
        predicted = np.full(len(X), -1)
        store = np.empty(0, np.int64)
        for t in range(len(X)):
            for a in range(X.shape[1]):
                if not math.isnan(X[t, a]):
                    low[a], high[a] = min(low[a], X[t, a]), max(high[a], X[t, a])
            counts[y[t]] += 1
            if len(store):
                d = np.array([distance(X[t], X[s], nominal, low, high, farthest) for s in store])
                allowed = np.ones(len(store), np.bool_)
                if algorithm == 3:
                    allowed = acceptable(store, y, hits, attempts, counts, z_accept, wald)
                    if not allowed.any():
                        allowed[int(draws[t] * len(store))] = True
                predicted[t], r = vote(d, y[store], allowed)
                if algorithm == 3:
                    stays = np.ones(len(store), np.bool_)
                    for i, s in enumerate(store):
                        if d[i] <= r * TIE:
                            attempts[s] += 1
                            hits[s] += y[s] == y[t]
                            upper = interval(hits[s], attempts[s], z_drop, wald)[1] + ROUNDING
                            stays[i] = upper >= interval(counts[y[s]], t + 1, z_drop, wald)[0]
                    store = store[stays]
            if algorithm == 1 or predicted[t] != y[t]:
                store = np.append(store, t)
        retained = store
        if algorithm == 3 and len(store):
            good = acceptable(store, y, hits, attempts, counts, z_accept, wald)
            retained = store[good] if good.any() else store
        return store, retained, low, high, predicted

    @decorate
    def distances(queries, X, nominal, low, high, farthest):
        out = np.empty((len(queries), len(X)))
        for q in range(len(queries)):
            for i in range(len(X)):
                out[q, i] = distance(queries[q], X[i], nominal, low, high, farthest)
        return out

    def predict(queries, X, y, nominal, low, high, farthest):
        every = np.ones(len(X), bool)
        table = distances(queries, X, nominal, low, high, farthest)
        return np.array([vote(row, y, every)[0] for row in table])

    return SimpleNamespace(train=train, predict=predict, distances=distances, vote=vote)


def ranked(distances, k):
    """Positions of the k nearest: nearest first, and tied ones oldest first."""
    left, order = np.arange(len(distances)), []
    while len(order) < k and len(left):
        tied = distances[left] <= distances[left].min() * TIE
        order.extend(left[tied])
        left = left[~tied]
    return order[:k]
