"""The store's per-sequence tables. They are small and many, and pandas' own calls would take twice as long."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from scanpath3d.pipeline.errors import UserError


def write_parquet(table: pd.DataFrame, file: Path) -> None:
    """Uncompressed, since measured floats barely shrink."""
    columns = pa.table({name: pa.array(values) for name, values in table.items()})
    pq.write_table(columns, file, use_dictionary=["object"], compression="none", write_statistics=False)


def read_parquet(file: Path, columns: list[str] | None = None) -> pd.DataFrame:
    try:
        with pq.ParquetFile(file, pre_buffer=False) as stored:
            table = stored.read(columns, use_threads=False)
        return table.to_pandas(use_threads=False, split_blocks=True, self_destruct=True)  # one copy, not three
    except (pa.ArrowInvalid, OSError):
        raise UserError(f"{file} is damaged or missing. Run `scanpath3d status --verify`, then run again.") from None
