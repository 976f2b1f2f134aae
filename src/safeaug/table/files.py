"""Table files, as people save them, read into cells of text."""

import csv
import gzip
import json
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice, takewhile
from pathlib import Path
from statistics import multimode
from typing import TYPE_CHECKING

from safeaug.core.errors import InputError, listing, unknown

if TYPE_CHECKING:
    import pandas as pd

MAX_ROWS = 20_000_000
_SAMPLE_ROWS = 200

Rows = Iterable[Iterable[object]]


def is_table(path: Path) -> bool:
    """Whether the file's name is that of a table which `read_table` reads."""
    return _suffix(path) in _READERS


def read_table(path: Path, *, is_data: Callable[[str], bool] = lambda cell: False) -> "pd.DataFrame":
    """Read a CSV, TSV, JSON Lines, Parquet or xlsx file. Every cell is stripped text, and "" when it is empty.

    Empty rows and titles above the header are dropped. The index holds row numbers as a spreadsheet shows them.
    `is_data` recognises cells that no header holds, which tells a header from a title as wide as the table.
    """
    import pandas as pd

    try:
        cells = [[cell_text(cell) for cell in row] for row in islice(_READERS[_suffix(path)](path), MAX_ROWS + 1)]
    except UnicodeError as error:
        raise InputError(f'{path} is not UTF-8 text; save it as UTF-8 (in Excel, "CSV UTF-8")') from error
    except Exception as error:  # Each parser has its own family of exceptions for a damaged file.
        raise InputError(f"cannot read {path} as a {_suffix(path)} table ({error}); fix it or save it again") from error
    if len(cells) > MAX_ROWS:
        raise InputError(f"{path} has more than {MAX_ROWS:,} rows; give a part of it")
    rows = {number: row for number, row in enumerate(cells, 1) if any(row)}
    header, body = _split_at(_header_number(rows, path, is_data), rows, path)
    return pd.DataFrame(list(body.values()), index=list(body), columns=header, dtype=object)


def find_column(table: "pd.DataFrame", name: str) -> str:
    """The column that `name` means, in any letter case."""
    if name in table.columns:
        return name
    matches = [column for column in table.columns if column.casefold() == str(name).strip().casefold()]
    if len(matches) != 1:
        raise unknown("column", name, table.columns)
    return matches[0]


def cell_text(cell: object) -> str:
    """A value as stripped text: "" for None and NaN, and no decimals on a whole float.

    >>> [cell_text(cell) for cell in (" NA ", "007", 3.0, 2.5, None, float("nan"))]
    ['NA', '007', '3', '2.5', '', '']
    """
    if cell is None or (isinstance(cell, float) and cell != cell):
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def _header_number(rows: dict[int, list[str]], path: Path, is_data: Callable[[str], bool]) -> int:
    """The last of the fullest rows above the data if `is_data` finds any, and otherwise the first full-width row."""
    if not rows:
        raise InputError(f"{path} is empty; a table needs a header and at least one row")
    sample = dict(islice(rows.items(), _SAMPLE_ROWS))
    filled = {number: sum(map(bool, row)) for number, row in sample.items()}
    above = list(takewhile(lambda number: not any(map(is_data, sample[number])), sample))
    if not above:
        raise InputError(f"{path} has no header; add a first row that names the columns")
    if len(above) < len(sample):
        return max(reversed(above), key=filled.__getitem__)
    widths = {number: _width(row) for number, row in sample.items() if filled[number] > 1} or filled
    usual = max(multimode(widths.values()))
    return next(number for number, width in widths.items() if width >= usual)


def _split_at(start: int, rows: dict[int, list[str]], path: Path) -> tuple[list[str], dict[int, list[str]]]:
    """Distinct column names from row `start`, and the rows below it at the same width."""
    names = rows[start][: _width(rows[start])]
    body = {number: row for number, row in rows.items() if number > start and row != rows[start]}
    if long := [number for number, row in body.items() if any(row[len(names) :])]:
        raise InputError(
            f"{path} has more cells than its header ({listing(names)}) in row {listing(long)}; "
            "name every column, and quote cells that hold the separator"
        )
    if not body:
        raise InputError(f"{path} has no rows below its header ({listing(names)}); add at least one")
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{path} has more than one column named {listing(repeated)}; give each its own name")
    header = [name or f"Unnamed: {position}" for position, name in enumerate(names)]
    return header, {number: (row + [""] * len(names))[: len(names)] for number, row in body.items()}


def _width(row: list[str]) -> int:
    return max(position for position, cell in enumerate(row, 1) if cell)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _lines(path: Path) -> list[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig") as file:
        return list(islice(file, MAX_ROWS + 1))


def _delimited(path: Path) -> Rows:
    lines = _lines(path)

    def rows_split_by(separator: str) -> int:
        return sum(len(row) > 1 for row in csv.reader(lines[:_SAMPLE_ROWS], delimiter=separator))

    # A tie goes to the rarer character: commas are common inside cells, and tabs are not.
    separator = max("\t;,|", key=rows_split_by)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        yield from reader
    except csv.Error as error:
        raise ValueError(f"a quote is unbalanced at or before line {reader.line_num}: {error}") from error


def _json_lines(path: Path) -> Rows:
    records = []
    for number, line in enumerate(_lines(path), 1):
        try:
            records.append(dict(json.loads(line).items()) if line.strip() else {})
        except (ValueError, AttributeError) as error:
            raise ValueError(f"line {number} is not one JSON object") from error
    names = list(dict.fromkeys(name for record in records for name in record))
    return [names, *([record.get(name) for name in names] for record in records)]


def _parquet(path: Path) -> Rows:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        yield file.schema_arrow.names
        for batch in file.iter_batches():
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _workbook(path: Path) -> Rows:
    import pandas as pd

    return pd.read_excel(path, header=None, dtype=object, na_filter=False, engine="openpyxl").to_numpy().tolist()


_READERS: dict[str, Callable[[Path], Rows]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".parquet": _parquet,
    ".xlsx": _workbook,
}
