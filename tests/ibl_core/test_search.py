"""The neighbour search against a full table of reference distances."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from ibl_core.metric import Metric
from ibl_core.search.index import Index
from ibl_core.search.layout import LEAF
from ibl_core.search.space import Space
from tests.awkward import awkward_table, compiled_reference
from tests.reference import ranked


def weighted_case(seed, rows=700, queries=80):
    rng = np.random.default_rng(seed)
    X, _, nominal = awkward_table(seed, rows + queries)
    X, queries = X[:rows], X[rows:]
    queries[:5, ~nominal] *= 1e12
    queries[5:10, nominal] = -1
    queries[10] = np.nan
    weight = rng.choice([0, 1e-4, 1, 1, 30], X.shape[1])
    metric = Metric.blank(nominal, bool(seed % 2)).widened(X)._replace(weight=weight)

    def table(queries):
        parts = (
            compiled_reference().distances(
                *(np.ascontiguousarray(part[..., [a]]) for part in (queries, X, *metric[:3])),
                metric.farthest,
            )
            for a in range(X.shape[1])
        )
        return sum(w * part for w, part in zip(weight, parts, strict=True))

    return Index(X, metric), X, queries, table


@pytest.mark.parametrize("seed", range(30))
def test_the_k_nearest_come_in_order_with_ties_to_the_oldest(seed, search_method):
    index, _, queries, table = weighted_case(seed)
    k = [1, 3, 10, 70][seed % 4]
    distances = table(queries)

    rows, found = index.nearest(queries, k)

    assert rows.tolist() == [ranked(row, k) for row in distances]
    np.testing.assert_allclose(found, np.take_along_axis(distances, rows, 1), rtol=1e-12)


@pytest.mark.parametrize("seed", range(30, 40))
def test_a_row_is_left_out_of_its_own_neighbours_by_position(seed):
    index, X, _, table = weighted_case(seed, rows=200)
    distances = table(X)
    np.fill_diagonal(distances, np.inf)

    rows, _ = index.nearest(X, 3, own=np.arange(len(X)))

    assert rows.tolist() == [ranked(row, 3) for row in distances]


@pytest.mark.parametrize("seed", range(40))
def test_scan_bounds_are_never_too_high_and_mostly_tight(seed):
    index, X, queries, table = weighted_case(seed, rows=640)
    space = Space(X, len(X), index.metric, index.metric, tree=False)
    space.prepare(queries)
    least = table(queries).reshape(len(queries), -1, LEAF).min(axis=2)

    bounds = space.bounds(queries)

    assert (bounds <= least).all()
    has_many = (index.metric.nominal & (index.metric.high >= 16)).any()
    has_no_range = (index.metric.scale == 0).any() and index.metric.farthest
    assert has_many or has_no_range or np.allclose(bounds[11:], least[11:], rtol=1e-3, atol=0.02)


def test_asking_for_more_rows_than_there_are_gives_them_all():
    X = np.array([[0.0], [3.0], [1.0]])
    index = Index(X, Metric.blank(np.array([False]), False).widened(X))

    assert index.nearest(np.array([[0.9]]), 5)[0].tolist() == [[2, 0, 1]]


def test_callers_on_several_threads_get_the_same_answers_and_blas_back():
    rng = np.random.default_rng(0)
    X = rng.random((3000, 20))
    batches = rng.random((20, 100, 20))
    for column, batch in enumerate(batches):
        batch[::2, column] = np.nan
    metric = Metric.blank(np.zeros(20, bool), False).widened(X)
    alone = [Index(X, metric).nearest(batch, 2)[0].tolist() for batch in batches]
    before, index = threadpool_info(), Index(X, metric)

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda batch: index.nearest(batch, 2)[0].tolist(), batches))

    assert together == alone
    assert threadpool_info() == before
