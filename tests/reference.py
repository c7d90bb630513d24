"""IB1, IB2 and IB3 as plain loops, sharing nothing with the product.

Rows are floats, with category codes in nominal columns and NaN for missing. `reference` builds
the loops under any decorator, so that tests and benchmarks can compile the very same code.
"""

import math
from statistics import NormalDist, median_high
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
        X,
        y,
        nominal,
        algorithm,
        draws,
        farthest=False,
        z_accept=1.2816,
        z_drop=0.6745,
        wald=False,
        fallback=False,
        views=None,
    ):
        """Stored rows, retained rows, ranges, and each row's class before it was learned.

        For robust scaling, `views` is `training_views(X, nominal)`.
        """
        low, high = np.full(X.shape[1], np.inf), np.full(X.shape[1], -np.inf)
        counts = np.zeros(y.max() + 1)
        hits, attempts = np.full(len(X), 1.0 * wald), np.full(len(X), 1.0 * wald)
        predicted = np.full(len(X), -1)
        store = np.empty(0, np.int64)
        for t in range(len(X)):
            if views is None:
                for a in range(X.shape[1]):
                    if not math.isnan(X[t, a]):
                        low[a], high[a] = min(low[a], X[t, a]), max(high[a], X[t, a])
            elif t:
                X, low[:], high[:] = views[int(math.log2(t))], 0.0, 1.0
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
            if fallback and good.any():
                served = np.zeros(len(counts), np.bool_)
                served[y[store[good]]] = True
                is_early = len(X) < 50 or (counts[~served] * 10 >= len(X)).any()
                for i, s in enumerate(store):
                    good[i] |= is_early or (not served[y[s]] and hits[s] >= attempts[s] / 2)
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


def training_views(X, nominal):
    """X under the robust scaling of its first 1, 2, 4, ... rows."""
    counts = [2**power for power in range(len(X).bit_length())]
    return np.array([robustly_scaled(X, X[:count], nominal, training=True) for count in counts])


def robustly_scaled(rows, seen, nominal, training=False):
    """`rows` under the scaling that an incremental learner has after the rows `seen`."""
    out = rows.copy()
    for a in np.flatnonzero(~nominal):
        present, sample = ~np.isnan(rows[:, a]), sampled(seen[:, a])
        if not sample:
            out[present, a] = 0
            continue
        least, greatest = np.nanmin(seen[:, a]), np.nanmax(seen[:, a])
        if sample[0] == sample[-1]:
            out[:, a] = np.sign(rows[:, a] - sample[0]) * (training or least < greatest)
        else:
            levels = sorted(robust_levels(sample, least, greatest).items())
            out[present, a] = np.interp(rows[present, a], *zip(*levels, strict=True))
    return out


def sampled(column):
    sample, stride = [], 1
    for t, value in enumerate(column):
        if t % stride == (t // stride * 40503 % 65536) * stride // 65536:
            sample.append(value)
        if t + 1 == 1024 * stride:
            sample, stride = list(np.sort(sample)[(t + 1).bit_length() % 2 :: 2]), 2 * stride
    return sorted(value for value in sample if not math.isnan(value))


def robust_levels(sample, least, greatest):
    """Each knot's level."""
    n = len(sample)

    def ends(parts):
        at = min(math.ceil(n / parts), (n - 1) // 2)
        return sample[at], sample[-1 - at]

    def score(x):
        p = (sum(v < x for v in sample) + sum(v <= x for v in sample) + 1) / (2 * n + 2)
        return p**0.14 - (1 - p) ** 0.14

    (q2, q98), (q10, q90), (q25, q75), medians = map(ends, (50, 10, 4, 2))
    if q2 < q98:
        floor = (q98 - q2) * (0.15 + 8 / n)
        below, above = max(q10 - q2, floor), max(q98 - q90, floor)
        skew, middle = abs(sum(medians) - q2 - q98) / (q98 - q2), (q75 - q25) / (q98 - q2)
        blend = max(min((skew - 0.4) / 0.4, (0.33 - middle) / 0.15), (0.1 - middle) / 0.05)
    else:
        below = -median_high([v - q2 for v in sample if v < q2] or [0])
        above = -median_high([q2 - v for v in sample if v > q2] or [0])
        blend = 1
    blend = min(max(blend, 0), 1) if n >= 20 else 0
    inside = [
        v for v in (least, *sample, greatest) if n < 8 or q2 - 4 * below <= v <= q98 + 4 * above
    ]
    low, high = inside[0], inside[-1]
    levels = {low: 0.0, high: 1.0}
    for z in np.linspace(-2.45, 2.45, 15):
        if blend and low < (knot := sample[int(NormalDist().cdf(z) * n)]) < high:
            normal = (score(knot) - score(low)) / (score(high) - score(low))
            levels[knot] = (1 - blend) * (knot - low) / (high - low) + blend * normal
    for steps, ranges in enumerate((1, 16, 256), 1):
        levels[low - ranges * (high - low)] = -steps * (1 - 0.9 * blend)
        levels[high + ranges * (high - low)] = 1 + steps * (1 - 0.9 * blend)
    return levels
