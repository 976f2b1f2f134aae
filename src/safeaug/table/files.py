"""Table files, as people save them, read into DataFrames."""

import json
import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from safeaug.core.errors import InputError
from safeaug.table import sheets
from safeaug.table.cells import cell_text, check_names, check_size, from_arrow
from safeaug.table.opening import each_line, reading, suffix

if TYPE_CHECKING:
    import pandas as pd


def is_table(path: Path) -> bool:
    """Whether the file's name is that of a table which `read_table` reads."""
    return suffix(path) in (*sheets.SUFFIXES, *_TYPED)


def read_table(
    path: Path, *, is_data: Callable[[str], bool] = lambda cell: False, limit: int | None = None
) -> "pd.DataFrame":
    """Read a CSV, TSV, JSON Lines, Parquet or xlsx file, or its first `limit` rows. The index holds row numbers.

    The columns of JSON Lines and Parquet keep their types. In the others every cell is stripped text, "" when it is
    empty, and titles above the header are dropped. `is_data` recognises cells that no header holds, which tells a
    header from a title as wide as the table.
    """
    with reading(path, "table"):
        typed = _TYPED.get(suffix(path))
        table = typed(path, limit) if typed else sheets.read_sheet(path, limit, is_data)
    if table.empty:
        raise InputError(f"{path} is empty; a table needs at least one row")
    names = [name.strip() or f"Unnamed: {position}" for position, name in enumerate(table.columns)]
    check_names(names, path)
    return table.set_axis(names, axis=1)


def _json_lines(path: Path, limit: int | None) -> "pd.DataFrame":
    import pandas as pd

    records: dict[int, dict[str, Any]] = {}
    keys: dict[str, Any] = {}
    for number, line in enumerate(islice(each_line(path), limit), 1):
        try:
            record = dict(json.loads(line).items()) if line.strip() else {}
        except (ValueError, AttributeError) as error:
            raise ValueError(f"line {number} is not one JSON object, in {{ }} and on a line of its own") from error
        if "\\ud" in line.lower() and re.search("[\ud800-\udfff]", json.dumps(record, ensure_ascii=False)):
            raise ValueError(f"line {number} holds half of a character, as when a text was cut inside an emoji")
        if any(map(cell_text, record.values())):
            records[number] = record
            keys |= record
            check_size((len(records), len(keys)), path)
    columns = {key: _json_column([record.get(key) for record in records.values()]) for key in keys}
    return pd.DataFrame(columns, index=list(records))


def _json_column(values: list[Any]) -> Any:
    import pandas as pd
    import pyarrow as pa

    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return pd.arrays.ArrowExtensionArray(pa.array([value and value.strip() for value in values], pa.string()))
    if kinds == {bool} or (kinds == {int} and all(abs(value or 0) < 2**63 for value in values)):
        return pd.array(values, "boolean" if bool in kinds else "Int64")  # Floats would round long ids beside a null.
    return np.array(values, float) if float in kinds and kinds <= {int, float} else np.fromiter(values, object)


def _parquet(path: Path, limit: int | None) -> "pd.DataFrame":
    import pyarrow as pa
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        schema = file.schema_arrow
        check_size((file.metadata.num_rows, len(schema)), path)
        table = from_arrow(pa.Table.from_batches(islice(file.iter_batches(limit), 1), schema) if limit else file.read())
    return table.set_axis(range(2, len(table) + 2))


_TYPED = {".jsonl": _json_lines, ".ndjson": _json_lines, ".parquet": _parquet}
