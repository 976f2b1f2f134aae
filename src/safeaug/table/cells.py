"""A table's size, names and cells, wherever it came from."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from safeaug.core.errors import InputError, listing, unknown

if TYPE_CHECKING:
    import pandas as pd

MAX_ROWS = 20_000_000
MAX_COLUMNS = 50_000
MAX_CELLS = 100_000_000
SAMPLE_ROWS = 200


def check_size(shape: tuple[int, ...], where: object) -> None:
    """Refuse a table whose (rows, columns) are past the limits."""
    rows, columns = shape
    sizes = {"rows": (rows, MAX_ROWS), "columns": (columns, MAX_COLUMNS), "cells": (rows * columns, MAX_CELLS)}
    for what, (size, most) in sizes.items():
        if size > most:
            raise InputError(f"{where} has more than {most:,} {what}; give a part of it")


def check_names(names: Iterable[object], where: object) -> None:
    """Refuse a table with two columns of one name."""
    if repeated := [name for name, count in Counter(map(str, names)).items() if count > 1]:
        raise InputError(f"{where} has more than one column named {listing(repeated)}; give each its own name")


def find_column(table: "pd.DataFrame", name: str) -> str:
    """The column that `name` means, in any letter case."""
    if name in table.columns:
        return name
    matches = [column for column in table.columns if str(column).casefold() == str(name).strip().casefold()]
    if len(matches) != 1:
        raise unknown("column", name, map(str, table.columns))
    return matches[0]


def cell_text(cell: object) -> str:
    """A value as stripped text: "" for None and NaN, and no decimals on a whole float.

    >>> [cell_text(cell) for cell in (" NA ", "007", 3.0, 2.5, None, float("nan"))]
    ['NA', '007', '3', '2.5', '', '']
    """
    if cell is None or (isinstance(cell, float) and cell != cell):
        return ""
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def texts(column: "pd.Series") -> list[str]:
    """A column of any type, as `cell_text`."""
    return [cell_text(cell) for cell in column.to_numpy(dtype=object, na_value=None).tolist()]


def from_arrow(table: Any) -> "pd.DataFrame":
    """An Arrow table as a DataFrame. An image as Hugging Face stores it becomes a view of its bytes, or its path."""

    def file(cell: Any) -> memoryview | str | None:
        if not cell.is_valid:
            return None
        return memoryview(cell["bytes"].as_buffer()) if cell["bytes"].is_valid else cell["path"].as_py()

    import pandas as pd
    import pyarrow as pa

    whole = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}  # Floats would round long ids beside a null.
    gaps = any(column.null_count for column in table.columns if column.type in whole)
    structs = [field for field in table.schema if pa.types.is_struct(field.type)]
    stored = [field.name for field in structs if {part.name for part in field.type} == {"bytes", "path"}]
    frame = table.drop_columns(stored).to_pandas(ignore_metadata=True, types_mapper=whole.get if gaps else None)
    for name in stored:
        frame.insert(table.column_names.index(name), name, np.fromiter(map(file, table[name]), object))
    return frame
