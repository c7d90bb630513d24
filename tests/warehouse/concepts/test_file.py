import datetime as dt
import hashlib
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import iblearn
from ibl_core import IB1, IB3, registry
from ibl_core.errors import InputError
from iblearn.warehouse.concepts.description import DIGEST_KEY, KEY
from iblearn.warehouse.concepts.packing import pack_array, unpack_array

SAMPLERS = [n for n in registry.able_to("select") if registry.entry(n).task == "classification"]
INCREMENTAL = [n for n, entry in registry.LEARNERS.items() if hasattr(entry.load(), "partial_fit")]


def mixed(rows, seed=0):
    rng = np.random.default_rng(seed)
    size, colour = rng.integers(20, size=rows) / 7, rng.choice(["red", "green", "blue"], rows)
    labels = np.where((size > 1.5) ^ (colour == "red") ^ (rng.random(rows) < 0.1), "yes", "no")
    columns = {"size": size, "colour": colour}
    return pa.table(
        {k: pa.array(v, mask=rng.random(rows) < 0.1) for k, v in columns.items()}
    ), labels


@pytest.fixture
def path(tmp_path):
    return tmp_path / "concept.parquet"


def reloaded(learner, path):
    iblearn.save(learner, path)
    return iblearn.load(path)


@pytest.mark.parametrize("missing", ["one", "farthest"])
@pytest.mark.parametrize("name", SAMPLERS)
def test_a_reloaded_concept_predicts_identically(name, missing, path):
    params = {"missing": missing} if "missing" in registry.build(name).get_params() else {}
    learner = registry.build(name, params, seed=7).fit(*mixed(150))
    again, (queries, _) = reloaded(learner, path), mixed(300, seed=1)
    assert type(again) is type(learner)
    assert again.get_params() == learner.get_params()
    assert np.array_equal(again.predict(queries), learner.predict(queries))
    assert np.array_equal(again.predict_proba(queries), learner.predict_proba(queries))
    assert np.array_equal(again.kneighbors(queries, 3), learner.kneighbors(queries, 3))


@pytest.mark.parametrize("name", INCREMENTAL)
def test_a_reloaded_concept_continues_identically(name, path, tmp_path):
    learner = registry.build(name, seed=3).fit(*mixed(200))
    again = reloaded(learner, path)
    more, labels = mixed(400, seed=1)
    labels[::50] = "new"
    assert np.array_equal(
        again.predict_then_fit(more, labels), learner.predict_then_fit(more, labels)
    )
    iblearn.save(again, path)
    iblearn.save(learner, tmp_path / "undisturbed.parquet")
    assert path.read_bytes() == (tmp_path / "undisturbed.parquet").read_bytes()


SCALARS = [
    np.array([True, False]),
    np.array([7, -3], np.int8),
    np.array([2**63 + 1, 1], np.uint64),
    np.array([2, 1], np.float32),
    np.array(["é", ""]),
    np.array([b"\xff", b"a"]),
    np.array(["2024-02-01", "2024-01-01"], "datetime64[D]"),
    np.array(["2024-02-01", "2024-01-01"], "datetime64[s]"),
    np.array([1, 2], "datetime64[ns]"),
    np.array([1, 2], "timedelta64[ns]"),
    np.array([dt.date(2024, 1, 2), dt.date(2024, 1, 1)]),
    np.array([dt.time(1), dt.time(2)]),
    np.array([Decimal("1.10"), Decimal(2)]),
]


@pytest.mark.parametrize("pair", SCALARS, ids=lambda pair: repr(pair[0]))
def test_labels_and_categories_keep_their_type(pair, path):
    X = pa.table({"kind": pair})
    again = reloaded(IB1(nominal={"kind"}).fit(X, pair), path)
    assert again.predict(X).dtype.kind == pair.dtype.kind
    assert np.array_equal(again.predict(X), pair)


def test_arrays_unseen_columns_and_awkward_names_survive(path):
    X = np.array([[1.5, np.nan, 3], [2.5, np.nan, 4]])
    again = reloaded(
        IB1(nominal=np.array([2]), random_state=np.random.RandomState(0)).fit(X, [0, 1]), path
    )
    assert again.partial_fit([[9, 1.0, 5]], [2]).predict([*X, [9, 1, 5]]).tolist() == [0, 1, 2]
    frame = pd.DataFrame({"row_id": [1, 9], "class": ["a", "b"], "Hits": [True, False]})
    assert reloaded(IB1().fit(frame, [5, 6]), path).predict(frame).tolist() == [5, 6]


def test_an_array_of_any_shape_can_be_part_of_a_concept():
    matrix = np.array([[0.1, np.inf], [-2, 1e-320]])
    assert np.array_equal(unpack_array(pack_array(matrix)), matrix)


def test_any_parquet_reader_sees_the_raw_rows(path):
    X, y = mixed(200)
    learner = IB3().fit(X, y)
    iblearn.save(learner, path, target="answer")
    table = pq.read_table(path)
    ids = table["row_id"].to_numpy()
    assert table.select(["size", "colour"]).to_pylist() == X.take(ids).to_pylist()
    assert table["answer"].to_pylist() == y[ids].tolist()
    assert sorted(ids[table["retained"].to_numpy()]) == learner.sample_indices_.tolist()
    assert json.loads(table.schema.metadata[KEY])["class_counts"] == [
        sum(y == "no"),
        sum(y == "yes"),
    ]


def test_only_fitted_learners_of_the_registry_are_saved(path):
    class Own(IB1):
        pass

    with pytest.raises(InputError, match="not fitted"):
        iblearn.save(IB1(), path)
    with pytest.raises(InputError, match="own learners"):
        iblearn.save(Own().fit([[1]], [1]), path)
    assert not path.exists()


def test_a_cut_file_is_refused_and_a_changed_byte_never_changes_an_answer(path):
    learner, (queries, _) = IB3().fit(*mixed(200)), mixed(100, seed=1)
    iblearn.save(learner, path)
    whole, refused = path.read_bytes(), 0
    for length in (0, 3, 4, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"cut short|not a concept"):
            iblearn.load(path)
    for at in np.random.default_rng(0).integers(len(whole), size=200):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
        try:
            assert np.array_equal(iblearn.load(path).predict(queries), learner.predict(queries))
        except InputError:
            refused += 1
    assert refused > 50


def rewrite(path, about=(), attribute=(), columns=(), rows=None):
    """Change a file as someone who knows the format would, checksum and all."""
    table = pq.read_table(path)
    described = json.loads(table.schema.metadata[KEY]) | dict(about)
    for at, changes in dict(attribute).items():
        described["attributes"][at] |= changes
    for name, value in dict(columns).items():
        table = table.drop_columns(name)
        if value is not None:
            table = table.append_column(name, pa.repeat(value, len(table)))
    text = json.dumps(described).encode()
    metadata = {KEY: text, DIGEST_KEY: hashlib.sha256(text).hexdigest()}
    pq.write_table(table.slice(0, rows).replace_schema_metadata(metadata), path)


def classes(values, dtype="O", shape=None):
    return {
        "about": {"classes": {"values": values, "dtype": dtype, "shape": shape or [len(values)]}}
    }


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"about": {"format": 9, "more": 1}}, "has format 9.*Upgrade"),
        ({"about": {"learner": "os.system"}}, "the learner 'os.system'"),
        ({"about": {"learner_version": 99}}, "version 99.*Upgrade"),
        ({"about": {"state": {"map": 1}}}, "'map'.*Upgrade"),
        ({"about": {"params": {"z_drop": "x"}}}, "z_drop"),
        ({"about": {"state": {"k": 0}}}, "its k"),
        ({"about": {"state": {"seed": -1}}}, "its seed"),
        ({"about": {"metric": {"farthest": "x"}}}, "farthest"),
        ({"about": {"metric": {}}}, "farthest"),
        ({"about": {"columns": {}}}, "it lacks"),
        ({"about": {"class_counts": [200]}}, "one count for each class"),
        ({"about": {"class_counts": [1, 1]}}, "more rows of a class"),
        ({"about": {"class_counts": [-1, 500]}}, "class_counts"),
        ({"about": {"attributes": []}}, "attributes"),
        (classes(["yes", "no"]), "out of order"),
        (classes(["no", "no"]), "repeated"),
        (classes(["maybe", "no"]), "not among its classes"),
        (classes(["no", 1]), "damaged"),
        (classes([]), "no classes"),
        (classes(["no", "yes"], shape=[10**12]), "damaged"),
        (classes(["no", "yes"], dtype="U999999999"), "dtype"),
        ({"attribute": {0: {"weight": -1.0}}}, "weight"),
        ({"attribute": {0: {"range": [1.0, 1.5]}}}, "out of range"),
        ({"attribute": {0: {"range": None}}}, "out of range"),
        ({"attribute": {0: {"kind": "undecided"}}}, "impossible range"),
        ({"attribute": {1: {"range": [0.0, 1e9]}}}, "impossible range"),
        ({"attribute": {1: {"categories": {"values": ["a", "a", "b"]}}}}, "twice"),
        ({"attribute": {1: {"categories": {"arrow": "AAAA"}}}}, "damaged"),
        ({"columns": {"colour": "pink"}}, "not among its categories"),
        ({"columns": {"size": "big"}}, "numeric"),
        ({"columns": {"size": np.inf}}, "Infinite"),
        ({"columns": {"size": None}}, "size"),
        ({"columns": {"hits": None}}, "hits"),
        ({"columns": {"hits": 10**9}}, "hits"),
        ({"columns": {"attempts": 0.5}}, "attempts"),
        ({"columns": {"retained": False}}, "retains no row"),
        ({"rows": 0}, "retains no row"),
    ],
)
def test_an_impossible_concept_is_refused_with_its_cause(changes, message, path):
    iblearn.save(IB3().fit(*mixed(200)), path)
    rewrite(path)
    iblearn.load(path)
    rewrite(path, **changes)
    with pytest.raises(InputError, match=message):
        iblearn.load(path)


def test_other_parquet_is_not_taken_for_a_concept(path):
    pq.write_table(mixed(5)[0], path)
    with pytest.raises(InputError, match="not a concept"):
        iblearn.load(path)
