from concurrent.futures import ThreadPoolExecutor

import pytest

import iblearn
from ibl_core import IB1
from ibl_core.errors import InputError
from iblearn.warehouse.concepts import store
from iblearn.warehouse.concepts.saved import SavedConcept
from iblearn.warehouse.results import catalog, views


def answering(label):
    return SavedConcept.of(IB1().fit([[0.0]], [label]))


def answer(version):
    return iblearn.load(version.parquet).predict([[0.0]])[0]


def test_versions_count_up_and_earlier_ones_stay(workspace):
    added = [store.add(workspace, "../a b", answering(label)).number for label in (1, 2, 2, 1)]
    assert added == [1, 2, 2, 3]
    assert answer(store.find(workspace, "../a b@2")) == 2
    assert store.find(workspace, "../a b").number == 3
    assert store.find(workspace, "../a b@4") is store.find(workspace, "other") is None
    catalog.prepare(workspace)
    with views.connect(workspace) as connection:
        rows = connection.sql("select name, version, parquet from concepts order by 2").fetchall()
    assert rows[0] == ("../a b", 1, str(store.find(workspace, "../a b@1").parquet))
    assert len(rows) == 3


def test_writers_at_once_each_get_a_version_of_their_own(workspace):
    saved = [answering(label) for label in range(12)]
    with ThreadPoolExecutor(6) as pool:
        versions = list(pool.map(lambda one: store.add(workspace, "same", one), saved))
    assert sorted(version.number for version in versions) == list(range(1, 13))
    assert list(map(answer, versions)) == list(range(12))


def test_of_two_continuations_of_one_version_only_the_first_is_stored(workspace):
    store.add(workspace, "grown", answering(0), after=0)
    store.add(workspace, "grown", answering(1), after=1)
    with pytest.raises(store.SupersededError):
        store.add(workspace, "grown", answering(2), after=1)
    assert answer(store.find(workspace, "grown")) == 1


@pytest.mark.parametrize("name", ["", " ", "a\nb", "model@2"])
def test_a_name_that_could_not_be_found_again_is_refused(workspace, name):
    with pytest.raises(InputError, match="cannot name a concept"):
        store.add(workspace, name, answering(0))
