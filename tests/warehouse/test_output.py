import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from iblearn.warehouse.output import write_table

TABLE = pa.table({"text": ["=1+1", "-1", "a,b", None], "n": [-1, 2, None, 4]})


def test_the_name_chooses_the_format(tmp_path):
    for name in ("t.csv", "t.csv.gz", "t.parquet"):
        assert write_table(tmp_path / name, TABLE.schema, TABLE.to_batches(3)) == 4
    expected = b'text,n\n\'=1+1,-1\n-1,2\n"a,b",\n,4\n'
    assert (tmp_path / "t.csv").read_bytes() == expected
    assert gzip.decompress((tmp_path / "t.csv.gz").read_bytes()) == expected
    assert pq.ParquetFile(tmp_path / "t.parquet").read() == TABLE


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def failing():
        yield TABLE
        raise OSError("disk full")

    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(OSError, match="disk full"):
        write_table(tmp_path / "t.csv", TABLE.schema, failing())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
