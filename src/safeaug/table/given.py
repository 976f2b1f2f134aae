"""Whatever the user gave as a table, be it a file, a dataset, arrays or one row, as a DataFrame."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from safeaug.core.errors import InputError
from safeaug.core.paths import expanded
from safeaug.table import roles, sheets
from safeaug.table.cells import SAMPLE_ROWS, check_names, check_size, texts
from safeaug.table.datasets import frame_of, is_dataset
from safeaug.table.files import is_table, read_table
from safeaug.table.formulas import unguarded
from safeaug.table.numbers import decimal_mark, numbers

_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


def open_table(data: Any, notes: list[str]) -> tuple[pd.DataFrame, str | None]:
    """The table, and what parts its cells if it is a CSV or TSV file."""
    separator = None
    if isinstance(data, str | os.PathLike):
        path = _path(data)
        if not is_table(path):
            raise InputError(f"{path} is not a table; give a .csv, .tsv, .jsonl, .parquet or .xlsx file")
        table, separator = read_table(path), sheets.separator(path)
        if roles.ORIGIN in table and separator:
            table = _unguarded(table)
    else:
        table = as_frame(frame_of(data, notes) if is_dataset(data) else data)
    if table.empty:
        raise InputError(f"{called(data)} has no {'columns' if len(table) else 'rows'}; give at least one")
    if isinstance(data, str | os.PathLike) and _ends_in_total(table, separator):
        notes.append(f"Left out row {table.index[-1]}, which holds totals.")
        return table.iloc[:-1], separator
    return table, separator


def start(data: Any) -> Any:
    """The first rows of a table file or of a dataset, as a DataFrame. Anything else stays as it is."""
    if isinstance(data, str | os.PathLike):
        return read_table(_path(data), is_data=roles.names_image, limit=SAMPLE_ROWS)
    return frame_of(data, [], limit=SAMPLE_ROWS) if is_dataset(data) else data


def called(data: object) -> str:
    """What a message calls the table."""
    return sheets.described(Path(data)) if isinstance(data, str | os.PathLike) else "the table"


def unpaired(data: Any) -> tuple[Any, Any]:
    """(X, y) of a pair, and otherwise (data, None). Two images, or two rows, are no pair."""
    if isinstance(data, tuple) and len(data) == 2 and isinstance(data[0], list) and data[0] and _is_row(data[0][0]):
        return pd.DataFrame(data[0]), data[1]
    if isinstance(data, list | tuple) and len(data) == 2 and getattr(data[0], "ndim", 0) == 2:
        shape = getattr(data[1], "shape", ())
        if len(shape) < 2 or shape[1:] == (1,) or isinstance(data[0], pd.DataFrame):
            return data[0], data[1]
    return data, None


def as_frame(data: Any) -> pd.DataFrame:
    """Rows in memory, or one row, as a DataFrame whose index is their position."""
    if hasattr(type(data), "detach"):
        data = data.detach().cpu().numpy()
    if isinstance(data, Mapping | pd.Series):
        several = isinstance(data, Mapping) and all(map(pd.api.types.is_list_like, data.values()))
        data = data if several else [dict(data)]
    elif not isinstance(data, pd.DataFrame | np.ndarray | list | tuple):
        raise InputError(
            f"cannot read rows from type {type(data).__name__}; give a table file, a pandas DataFrame or an array"
        )
    elif isinstance(data, np.ndarray):
        data = data[None] if data.ndim == 1 and data.dtype.names is None else data
    elif not isinstance(data, pd.DataFrame) and not any(map(pd.api.types.is_list_like, data)):
        data = [data]
    try:
        table = pd.DataFrame(data, copy=False).reset_index(drop=True).infer_objects()
    except (ValueError, TypeError) as error:
        raise InputError(f"cannot read the rows as a table ({error}); give one row for each example") from error
    if table.columns.nlevels > 1:
        raise InputError("the table's columns have several levels of names; give each column one name")
    check_size(table.shape, "the table")
    check_names(table.columns, "the table")
    return table


def as_labels(y: Any, count: int) -> pd.Series:
    """One label for each of `count` rows, by position."""
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if not isinstance(y, pd.Series):
        y = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    if y.shape not in ((count,), (count, 1)):
        raise InputError(f"there are {count:,} rows but the labels have shape {y.shape}; give one label for each row")
    return y.reset_index(drop=True) if isinstance(y, pd.Series) else pd.Series(y.ravel())


def _path(data: Any) -> Path:
    path = expanded(data)
    if not os.path.isfile(path):  # noqa: PTH113 (Path's raises for a name that is too long)
        raise InputError(f"there is no table file at {os.fsdecode(data)!r}; check the path")
    return path


def _is_row(item: Any) -> bool:
    return isinstance(item, list | tuple) and all(map(pd.api.types.is_scalar, item))


def _unguarded(table: pd.DataFrame) -> pd.DataFrame:
    """Undo the apostrophes by which a file of augmented copies keeps spreadsheets from running its text."""
    cells = {
        unguarded(name): column.map(unguarded) if column.str.startswith("'").any() else column
        for name, column in table.items()
    }
    return pd.DataFrame(cells, copy=False)


def _ends_in_total(table: pd.DataFrame, separator: str | None) -> bool:
    """Whether the last row says "total", and has a cell that is the sum of those above it."""
    if len(table) < 3 or not any(map(_TOTAL.fullmatch, texts(table.iloc[-1]))):
        return False
    mark = decimal_mark(table, separator)
    columns = (numbers(column, mark).values for _, column in table.items())
    return any(values[-1] and np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-3, atol=0) for values in columns)
