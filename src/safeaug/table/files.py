"""Table files, as people save them, read into DataFrames."""

import csv
import gzip
import json
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, dropwhile, islice, takewhile
from pathlib import Path
from statistics import multimode
from typing import TYPE_CHECKING, Any

import numpy as np

from safeaug.core.errors import InputError, listing, unknown

if TYPE_CHECKING:
    import pandas as pd

MAX_ROWS = 20_000_000
MAX_COLUMNS = 50_000
MAX_CELLS = 100_000_000
MAX_LINE = 100_000_000
MAX_WORKBOOK_BYTES = 1 << 30
SAMPLE_ROWS = 200
_QUOTED = re.compile(r'(?<![^\t;,|\n ])"(?:[^"]++|"")*+"')
_STRAY_QUOTE = re.compile(r'(?:^|\t) *"(?!(?:[^"\t]|"")*+"\s*?(?:\t|$))')
_TEXTS = re.compile(r"\s*(text|sentence)s?\s*", re.IGNORECASE)

Rows = Iterable[list[str]]


def is_table(path: Path) -> bool:
    """Whether the file's name is that of a table which `read_table` reads."""
    return suffix(path) in _SHEETS | _TYPED


def read_table(
    path: Path, *, is_data: Callable[[str], bool] = lambda cell: False, limit: int | None = None
) -> "pd.DataFrame":
    """Read a CSV, TSV, JSON Lines, Parquet or xlsx file, or its first `limit` rows. The index holds row numbers.

    The columns of JSON Lines and Parquet keep their types. In the others every cell is stripped text, "" when it is
    empty, and titles above the header are dropped. `is_data` recognises cells that no header holds, which tells a
    header from a title as wide as the table.
    """
    with _reading(path):
        table = _TYPED[suffix(path)](path, limit) if suffix(path) in _TYPED else _sheet(path, limit, is_data)
    if table.empty:
        raise InputError(f"{path} is empty; a table needs at least one row")
    names = [name.strip() or f"Unnamed: {position}" for position, name in enumerate(table.columns)]
    check_names(names, path)
    return table.set_axis(names, axis=1)


def from_arrow(table: Any) -> "pd.DataFrame":
    """An Arrow table as a DataFrame. An image as Hugging Face stores it becomes a view of its bytes, or its path."""

    def file(cell: Any) -> memoryview | str | None:
        if not cell.is_valid:
            return None
        return memoryview(cell["bytes"].as_buffer()) if cell["bytes"].is_valid else cell["path"].as_py()

    import pyarrow as pa

    structs = [field for field in table.schema if pa.types.is_struct(field.type)]
    stored = [field.name for field in structs if {part.name for part in field.type} == {"bytes", "path"}]
    frame = table.drop_columns(stored).to_pandas(ignore_metadata=True)
    for name in stored:
        frame.insert(table.column_names.index(name), name, np.fromiter(map(file, table[name]), object))
    return frame


def described(path: Path) -> str:
    """What a message calls the table in a file."""
    return f"the first sheet of {path}" if suffix(path) == ".xlsx" else str(path)


def read_lines(path: Path) -> list[str]:
    """The lines of a plain text file that are not blank, without their ends."""
    with _reading(path):
        lines = [line.removesuffix("\n") for line in islice(_lines(path), MAX_ROWS + 1) if not line.isspace()]
    check_size((len(lines), 1), path)
    if not lines:
        raise InputError(f"{path} is empty; give one text to a line")
    return lines


def separator(path: Path) -> str | None:
    """What parts the cells of a CSV or TSV file; None for other kinds."""
    if _SHEETS.get(suffix(path)) is not _delimited:
        return None
    lines = _QUOTED.sub("", "".join(islice(_lines(path), SAMPLE_ROWS))).split("\n")
    lines = [line for line in lines if line.strip()] or [""]

    def rows_alike(mark: str) -> int:
        below = list(dropwhile(lambda line: mark not in line, lines))
        counts = Counter(line.count(mark) for line in below if mark in line)
        # Lines above the first mark are titles, unless the file is one column in whose cells the mark turns up.
        if len(below) < len(lines) and (counts.total() <= max(1, len(below) / 2) or _TEXTS.fullmatch(lines[0])):
            return 0
        return max(counts.values(), default=0)

    # A tie goes to the rarer character: commas are common inside cells, and tabs are not.
    return max("\t;,|", key=rows_alike)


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


def suffix(path: Path) -> str:
    """The suffix that tells a file's kind, in lower case and without .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not UTF-8 text; save it as UTF-8 (in Excel, "CSV UTF-8")') from error
    except Exception as error:  # Each parser has its own family of exceptions for a damaged file.
        kind = f"{suffix(path)} {'table' if is_table(path) else 'file'}"
        raise InputError(f"cannot read {path} as a {kind} ({error}); fix it or save it again") from error


def _sheet(path: Path, limit: int | None, is_data: Callable[[str], bool]) -> "pd.DataFrame":
    import pandas as pd

    numbered = enumerate(islice(_SHEETS[suffix(path)](path, limit), limit), 1)
    rows = ((number, row) for number, row in numbered if any(map(str.strip, row)))
    sample = {number: [cell.strip() for cell in row] for number, row in islice(rows, SAMPLE_ROWS)}
    where = described(path)
    start = _header_number(sample, where, is_data)
    names = sample[start][: _width(sample[start])]
    if limit is None and path.stat().st_size > MAX_CELLS and separator(path):  # Counting is faster than parsing.
        check_size((sum(not line.isspace() for line in _lines(path)) - start, len(names)), where)
    body = chain(((number, row) for number, row in sample.items() if number > start), rows)
    numbers, columns = _columns(body, names, where)
    arrays = dict(enumerate(map(pd.arrays.ArrowExtensionArray, columns)))
    return pd.DataFrame(arrays, index=np.array(numbers), copy=False).set_axis(names, axis=1)


def _header_number(sample: dict[int, list[str]], where: str, is_data: Callable[[str], bool]) -> int:
    """The last of the fullest rows above the data if `is_data` finds any, and otherwise the first full-width row."""
    if not sample:
        raise InputError(f"{where} is empty; a table needs a header and at least one row")
    filled = {number: sum(map(bool, row)) for number, row in sample.items()}
    above = list(takewhile(lambda number: not any(map(is_data, sample[number])), sample))
    if not above:
        raise InputError(f"{where} has no header; add a first row that names the columns")
    if len(above) < len(sample):
        return max(reversed(above), key=filled.__getitem__)
    widths = {number: _width(row) for number, row in sample.items() if filled[number] > 1} or filled
    usual = max(multimode(widths.values()))
    return next(number for number, width in widths.items() if width >= usual)


def _columns(body: Iterator[tuple[int, list[str]]], names: list[str], where: str) -> tuple[list[int], list[Any]]:
    """The rows' numbers, and an Arrow array for each name. Batches keep few cells alive as Python strings."""
    import pyarrow as pa
    import pyarrow.compute as pc

    width, numbers, long, batches = len(names), [], [], []
    # Joined files repeat their header, but a row 0,1 under the names 0,1 is data.
    header = None if all(map(str.isdecimal, names)) else names
    for first in body:
        cells: list[str] = []
        for number, row in chain([first], islice(body, 1_000_000 // width)):
            if len(row) != width:
                long += [number] * any(map(str.strip, row[width:]))
                row = (row + [""] * width)[:width]
            if row[-1].strip() != names[-1] or [cell.strip() for cell in row] != header:
                numbers.append(number)
                cells += row
        check_size((len(numbers), width), where)
        count = len(cells) // width
        by_column = np.arange(len(cells)).reshape(count, width).T.ravel()
        batches.append((pc.utf8_trim_whitespace(pa.array(cells, pa.string())).take(by_column), count))
    if long:
        raise InputError(
            f"{where} has more cells than its header ({listing(names)}) in row {listing(long)}; "
            "name every column, and quote cells that hold the separator"
        )
    if not numbers:
        raise InputError(f"{where} has no rows below its header ({listing(names)}); add at least one")
    return numbers, [pa.chunked_array([flat.slice(at * n, n) for flat, n in batches]) for at in range(width)]


def _width(row: list[str]) -> int:
    return max(position for position, cell in enumerate(row, 1) if cell)


def _lines(path: Path) -> Iterator[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig") as file:
        while line := file.readline(MAX_LINE + 1):
            if len(line) > MAX_LINE:
                raise InputError(f"{path} has a line of more than {MAX_LINE:,} characters; give one example to a line")
            yield line


def _delimited(path: Path, limit: int | None) -> Rows:
    mark = separator(path) or ","
    quoting = csv.QUOTE_NONE if mark == "\t" and _is_unquoted(islice(_lines(path), limit)) else csv.QUOTE_MINIMAL
    reader = csv.reader(_lines(path), delimiter=mark, quoting=quoting, skipinitialspace=True, strict=True)  # type: ignore[arg-type]
    try:
        yield from reader
    except csv.Error as error:
        too_long = f", or a cell has over {csv.field_size_limit():,} characters" * ("limit" in str(error))
        raise ValueError(f"a quote is unbalanced{too_long} at or before line {reader.line_num}: {error}") from error


def _is_unquoted(lines: Iterable[str]) -> bool:
    """Whether each line is one row of tabbed cells, and some cell merely begins with a quote, as sentences may."""
    counts, stray = set(), False
    for line in dropwhile(lambda line: "\t" not in line, filter(str.strip, lines)):
        counts.add(line.count("\t"))
        stray = stray or ('"' in line and bool(_STRAY_QUOTE.search(line)))
    return stray and len(counts) == 1


def _workbook(path: Path, limit: int | None) -> Rows:
    import pandas as pd

    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(f"{path} unpacks to more than {MAX_WORKBOOK_BYTES >> 30} GiB; save it as a .csv")
    sheet = pd.read_excel(path, header=None, dtype=object, na_filter=False, engine="openpyxl", nrows=limit)
    return (list(map(cell_text, row)) for row in sheet.to_numpy().tolist())


def _json_lines(path: Path, limit: int | None) -> "pd.DataFrame":
    import pandas as pd

    records: dict[int, dict[str, Any]] = {}
    keys: dict[str, Any] = {}
    for number, line in enumerate(islice(_lines(path), limit), 1):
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


_SHEETS: dict[str, Callable[[Path, int | None], Rows]] = {".csv": _delimited, ".tsv": _delimited, ".xlsx": _workbook}
_TYPED = {".jsonl": _json_lines, ".ndjson": _json_lines, ".parquet": _parquet}
