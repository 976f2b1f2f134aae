"""DataFrames saved as table files, in which text stays text."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from safeaug.core.errors import InputError, listing
from safeaug.table.cells import check_size, texts
from safeaug.table.formulas import guarded
from safeaug.table.numbers import is_numeric

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS = 1_048_575, 16_384, 32_767


def check_room(path: Path, rows: int = 0, columns: int = 0) -> None:
    """Refuse a name that is not a table's, or a table too large for it."""
    if (kind := path.suffix.lower()) not in _WRITERS:
        raise InputError(f"cannot write a table to {path.name}; end its name with one of {listing(list(_WRITERS))}")
    check_size((rows, columns), "the table of copies")
    if kind == ".xlsx" and (rows > _SHEET_ROWS or columns > _SHEET_COLUMNS):
        raise InputError(f"{rows:,} rows of {columns:,} columns do not fit in a worksheet; write a .csv or .parquet")


def write_table(frames: Iterable[pd.DataFrame], path: Path) -> None:
    """Write one or more frames end to end. A .csv, .tsv or .jsonl file takes each as it comes."""
    _WRITERS[path.suffix.lower()]((frame.rename(columns=str) for frame in frames), path)


def is_typed(column: pd.Series) -> bool:
    """Whether the cells are all of one kind that JSON and Parquet can hold, and that text would spoil."""
    kinds = set(map(type, column.dropna())) if column.dtype.kind in "Ob" else set()
    return bool(kinds) and any(kinds <= alike for alike in ({bool}, {int, float}, {list, np.ndarray}, {dict}))


def _storable(table: pd.DataFrame) -> pd.DataFrame:
    """Whole floats as integers, and mixed columns as text, with None for an empty cell."""

    def stored(column: pd.Series) -> Any:
        if isinstance(column.dtype, pd.SparseDtype):
            column = column.sparse.to_dense()
        if column.dtype.kind == "f":
            known = column.dropna().astype(np.float64)
            return column.astype("Int64") if ((known % 1 == 0) & (known.abs() < 2**53)).all() else column
        if column.dtype.kind in "biuM" or is_typed(column):
            return column
        return pd.Series([cell or None for cell in texts(column)], dtype=object)

    return pd.DataFrame({name: stored(column) for name, column in table.items()})


def _records(table: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    """Rows of Python numbers, text and None: all that JSON and a worksheet share."""
    columns = [
        [None if cell in (np.inf, -np.inf) else cell for cell in column.to_numpy(object, na_value=None).tolist()]
        if is_numeric(column)
        else [cell or None for cell in texts(column)]
        for _, column in _storable(table).items()
    ]
    return zip(*columns, strict=True)


def _delimited(separator: str, frames: Iterable[pd.DataFrame], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for number, frame in enumerate(frames):
            cells = {
                guarded(name): texts(column) if is_numeric(column) else list(map(guarded, texts(column)))
                for name, column in frame.items()
            }
            pd.DataFrame(cells, dtype=object).to_csv(file, sep=separator, index=False, header=not number)


def _json_lines(frames: Iterable[pd.DataFrame], path: Path) -> None:
    """Not by pandas, which rounds floats to 15 digits."""
    with path.open("w", encoding="utf-8") as file:
        for frame in frames:
            typed = {name: cells.to_numpy(object, na_value=None) for name, cells in frame.items() if is_typed(cells)}
            for at, row in enumerate(_records(frame)):
                record = dict(zip(frame.columns, row, strict=True)) | {name: typed[name][at] for name in typed}
                file.write(json.dumps(record, ensure_ascii=False, default=_as_json) + "\n")


def _as_json(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _joined(frames: Iterable[pd.DataFrame], path: Path) -> pd.DataFrame:
    table = pd.concat(list(frames), ignore_index=True)
    check_room(path, *table.shape)
    return table


def _workbook(frames: Iterable[pd.DataFrame], path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
        text.data_type = "s"  # Otherwise "=..." is stored as a formula.
        return text

    table = _joined(frames, path)
    rows = [list(table), *_records(table)]
    if any(isinstance(value, str) and len(value) > _SHEET_CHARACTERS for row in rows for value in row):
        raise InputError(f"a worksheet's cell holds at most {_SHEET_CHARACTERS:,} characters; write a .csv or .parquet")
    with path.open("wb") as file:
        book = Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(list(map(cell, row)))
        book.save(file)


_WRITERS: dict[str, Callable[[Iterable[pd.DataFrame], Path], None]] = {
    ".csv": partial(_delimited, ","),
    ".tsv": partial(_delimited, "\t"),
    ".jsonl": _json_lines,
    ".parquet": lambda frames, path: _storable(_joined(frames, path)).to_parquet(path, index=False),
    ".xlsx": _workbook,
}
