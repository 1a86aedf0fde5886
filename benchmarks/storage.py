"""Our shortcuts for Parquet and Zarr, each beside the library's own call."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import zarr

from benchmarks.inputs import scratch_folder
from benchmarks.measure import best_seconds, print_table
from scanpath3d.pipeline.features.cache import Rows, create_cache
from scanpath3d.pipeline.parquet import read_parquet, write_parquet
from tests.helpers import gaze_table

FIXATIONS, WIDTH, BATCH = 512, 768, 64


def _row(work: str, stock: object, ours: object, rounds: int) -> list[object]:
    seconds = best_seconds({"stock": stock, "ours": ours}, rounds)
    return [work, seconds["stock"] * 1000, seconds["ours"] * 1000, seconds["stock"] / seconds["ours"]]


def _parquet(scratch: Path, seconds: int) -> Iterator[list[object]]:
    table = gaze_table(seconds)
    stock, ours = scratch / "stock.parquet", scratch / "ours.parquet"
    size = f"{len(table):,} rows of Parquet"
    yield _row(f"Write {size}", partial(table.to_parquet, stock), partial(write_parquet, table, ours), 20)
    yield _row(f"Read {size}", partial(pd.read_parquet, stock), partial(read_parquet, ours), 20)


def _zarr(scratch: Path) -> list[object]:
    random = np.random.default_rng(0)
    patches = create_cache(scratch / "cache", FIXATIONS, WIDTH)["patches"]
    patches[:] = np.ones(patches.shape, np.float16)
    stock, ours = zarr.open_array(scratch / "cache/patches", mode="r"), Rows(scratch / "cache/patches")
    rows = random.integers(FIXATIONS, size=BATCH)
    work = f"Read a batch of {BATCH} frames' features from Zarr"
    return _row(work, lambda: stock.oindex[rows], lambda: [ours.read(row, 1) for row in rows], 10)


if __name__ == "__main__":
    with scratch_folder() as folder:
        rows = [*_parquet(folder, 100), *_parquet(folder, 10_000), _zarr(folder)]
        print_table(["Work", "Library, ms", "Ours, ms", "Speed-up"], rows)
