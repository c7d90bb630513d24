"""Ingest a large CSV beside polars' own streaming of it to Parquet, each in a fresh process.

python benchmarks/ingest.py --megabytes 100 1000
python benchmarks/ingest.py --megabytes 100 --shape wide quoted european categories dates text
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

SHAPES = ("mixed", "wide", "quoted", "european", "categories", "dates", "text")
PEER = (
    "import sys, polars as pl; source, out, mark = sys.argv[1:];"
    "pl.scan_csv(source, separator=mark, decimal_comma=mark == ';', try_parse_dates=True)"
    ".sink_parquet(out)"
)


def write_csv(path, shape, megabytes):
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    floats, rows = (1000, 1000) if shape == "wide" else (8, 100_000)
    categories = 50_000 if shape == "categories" else 12
    words = pl.Series([f"kind {chr(97 + n % 26)}{n}" for n in range(categories)])
    with path.open("wb") as out:
        while out.tell() < megabytes * 1e6:
            columns = {f"x{n}": rng.normal(size=rows).round(4) for n in range(floats)}
            columns |= {f"n{n}": rng.integers(0, 100_000, rows) for n in range(3)}
            columns |= {f"s{n}": words.gather(rng.integers(0, categories, rows)) for n in range(2)}
            columns["class"] = pl.Series(["yes", "no"]).gather(rng.integers(0, 2, rows))
            if shape == "text":
                columns["key"] = "customer-" + pl.Series(rng.integers(0, 2**60, rows)).cast(str)
            if shape == "dates":
                columns["at"] = pl.from_epoch(pl.Series(rng.integers(0, 2e9, rows)))
            pl.DataFrame(columns).write_csv(
                out,
                include_header=out.tell() == 0,
                separator=";" if shape == "european" else ",",
                decimal_comma=shape == "european",
                quote_style="non_numeric" if shape == "quoted" else "necessary",
            )


def measure(*command):
    """Seconds, CPU seconds and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak


def compare(folder, shape, megabytes):
    source = folder / "rows.csv"
    # In a process of its own, since a child's peak memory starts from its parent's.
    writer = get_context("spawn").Process(target=write_csv, args=(source, shape, megabytes))
    writer.start()
    writer.join()
    mark = ";" if shape == "european" else ","
    peer = measure(sys.executable, "-c", PEER, source, folder / "peer.parquet", mark)
    ibl = Path(sys.executable).with_name("ibl")
    ours = measure(ibl, "ingest", source, "--workspace", folder / "workspace")
    shutil.rmtree(folder / "workspace")
    print(
        f"{shape:>10} {megabytes:5} MB  ibl {ours[0]:5.1f} s {ours[2]:4.0f} MB  "
        f"polars {peer[0]:5.1f} s  ratio {ours[0] / peer[0]:.2f} (CPU {ours[1] / peer[1]:.2f})"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--shape", choices=SHAPES, nargs="+", default=["mixed"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for shape in arguments.shape:
            for megabytes in arguments.megabytes:
                compare(Path(scratch), shape, megabytes)
