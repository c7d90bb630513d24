import shutil
from contextlib import ExitStack

import polars as pl
import pyarrow as pa
import pytest

from ibl_core.errors import InputError
from iblearn.flows.ingest import stage
from iblearn.flows.references import DataSpec
from iblearn.warehouse.datasets import ingest as ingesting
from iblearn.warehouse.datasets.store import find
from iblearn.warehouse.reading.options import ReadOptions
from iblearn.warehouse.workspace import Workspace
from tests.ingesting import ingest

TEXT = "a,b,class\n1.5,x,yes\n2,y,no\n"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "data.csv").write_text(TEXT)
    return tmp_path / "data.csv"


def test_the_same_content_is_read_once(workspace, file, monkeypatch):
    first = ingest(workspace, file)
    monkeypatch.delattr(ingesting, "read_into")
    assert ingest(workspace, file) == first
    assert ingest(workspace, shutil.copy(file, file.with_name("copy.csv"))) == first
    renamed = ingest(workspace, file, "other")
    assert renamed.parquet.samefile(first.parquet)
    assert (find(workspace, "data"), find(workspace, "other")) == (first, renamed)


@pytest.mark.parametrize("remember", [False, True])
def test_a_copy_of_other_data_joins_its_own_names_history(workspace, file, remember):
    other, nightly = ingest(workspace, file), file.with_name("nightly.csv")
    nightly.write_text(TEXT + "0,x,no\n")
    ingest(workspace, nightly)
    tonight = ingest(workspace, shutil.copy(file, nightly), remember=remember)
    assert (find(workspace, "nightly"), find(workspace, "data")) == (tonight, other)
    assert tonight.parquet.samefile(other.parquet)


def test_appended_rows_make_a_version_and_keep_row_ids(workspace, file):
    old = ingest(workspace, file)
    file.write_text(TEXT + "0,x,no\n")
    new = ingest(workspace, file)
    assert new.labelled().slice(0, 2) == old.labelled()
    assert (find(workspace, "data"), find(workspace, "data", old.version)) == (new, old)
    file.write_text(TEXT)
    assert ingest(workspace, file) == find(workspace, "data") == old


def test_other_options_make_another_version(workspace, file):
    plain, other = ingest(workspace, file), ingest(workspace, file, options=ReadOptions(target="b"))
    assert plain.content_hash == other.content_hash
    assert plain.version != other.version


def test_tomorrows_file_is_read_like_todays(workspace, file):
    file.write_text("day,zip,y\n31/01/2024,007,a\n30/01/2024,123,b\n")
    ingest(workspace, file, options=ReadOptions(target="y"))
    file.write_text("day,zip,y\n01/02/2024,123,a\n03/02/2024,456,b\n")
    row = ingest(workspace, file, remember=True).labelled().to_pylist()[0]
    assert (row["day"].month, row["zip"], row["y"]) == (2, "123", "a")
    file.write_text(TEXT)
    assert ingest(workspace, file, remember=True).target == "class"


def test_nothing_is_left_without_a_commit(workspace, file):
    with ExitStack() as stack:
        assert stage(stack, workspace, DataSpec(path=file)).dataset.labelled().num_rows == 2
    assert list(file.parent.iterdir()) == [file]


def test_two_ingests_at_once_both_succeed(workspace, file):
    with ExitStack() as stack:
        one, other = (stage(stack, workspace, DataSpec(path=file)) for _ in range(2))
        assert one.commit() == other.commit() == find(workspace, "data")


def test_a_source_that_changes_is_noticed(workspace, file, monkeypatch):
    read_into = ingesting.read_into

    def append_and_read(*arguments):
        file.write_text(TEXT + "3,x,no\n")
        return read_into(*arguments)

    monkeypatch.setattr(ingesting, "read_into", append_and_read)
    with pytest.raises(InputError, match="changed while"):
        ingest(workspace, file)
    assert not workspace.root.exists()


def test_a_name_is_text_and_a_workspace_can_move(workspace, file, tmp_path):
    name = "../../a 'b' [c]*"
    ingest(workspace, file, name)
    moved = Workspace.at(workspace.root.rename(tmp_path / "moved [1]"))
    assert find(moved, name).labelled().num_rows == 2
    assert ingest(moved, file, options=ReadOptions(target="b")).rows == 2
    with pytest.raises(InputError, match="no data set called 'else'"):
        find(moved, "else")


def test_files_are_matched_by_column_name(workspace, file, tmp_path):
    (tmp_path / "data2.csv").write_text("Class;A;b\nno;7,5;x\n")
    rows = ingest(workspace, tmp_path / "data*.csv").labelled().to_pylist()
    assert rows[2] == {"row_id": 2, "a": 7.5, "b": "x", "class": "no"}
    (tmp_path / "data3.csv").write_text("a,c,class\n1,x,no\n")
    with pytest.raises(InputError, match="Only one of them has: b, c"):
        ingest(workspace, tmp_path / "data*.csv")


def test_a_table_in_memory(workspace):
    table = pa.table({"a": [0.1, 0.2], "class": [0, 1]})
    dataset = ingest(workspace, table, "made")
    assert dataset.labelled().to_pydict() == {
        "row_id": [0, 1],
        "a": [0.1, 0.2],
        "class": ["0", "1"],
    }
    assert ingest(workspace, table, "made") == dataset


def test_a_newer_format_is_refused(workspace, file):
    facts = ingest(workspace, file).folder / "dataset.parquet"
    pl.read_parquet(facts.read_bytes()).with_columns(format=99).write_parquet(facts)
    with pytest.raises(InputError, match="Upgrade"):
        find(workspace, "data")
