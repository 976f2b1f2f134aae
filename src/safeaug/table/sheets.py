"""CSV, TSV and xlsx files, in which every cell is text and the header has to be found."""

import csv
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain, dropwhile, islice, takewhile
from pathlib import Path
from statistics import multimode
from typing import TYPE_CHECKING, Any

import numpy as np

from safeaug.core.errors import InputError, listing
from safeaug.table.cells import MAX_CELLS, SAMPLE_ROWS, cell_text, check_size
from safeaug.table.opening import each_line, suffix

if TYPE_CHECKING:
    import pandas as pd

SUFFIXES = (".csv", ".tsv", ".xlsx")
MAX_WORKBOOK_BYTES = 1 << 30
_QUOTED = re.compile(r'(?<![^\t;,|\n ])"(?:[^"]++|"")*+"')
_STRAY_QUOTE = re.compile(r'(?:^|\t) *"(?!(?:[^"\t]|"")*+"\s*?(?:\t|$))')
_TEXTS = re.compile(r"\s*(text|sentence)s?\s*", re.IGNORECASE)


def read_sheet(path: Path, limit: int | None, is_data: Callable[[str], bool]) -> "pd.DataFrame":
    """See `table.files.read_table`."""
    import pandas as pd

    numbered = enumerate(islice(_workbook(path) if suffix(path) == ".xlsx" else _delimited(path, limit), limit), 1)
    rows = ((number, row) for number, row in numbered if any(map(str.strip, row)))
    sample = {number: [cell.strip() for cell in row] for number, row in islice(rows, SAMPLE_ROWS)}
    where = described(path)
    start = _header_number(sample, where, is_data)
    names = sample[start][: _width(sample[start])]
    if limit is None and path.stat().st_size > MAX_CELLS and separator(path):  # Counting is faster than parsing.
        check_size((sum(not line.isspace() for line in each_line(path)) - start, len(names)), where)
    body = chain(((number, row) for number, row in sample.items() if number > start), rows)
    numbers, columns = _columns(body, names, where)
    arrays = dict(enumerate(map(pd.arrays.ArrowExtensionArray, columns)))
    return pd.DataFrame(arrays, index=np.array(numbers), copy=False).set_axis(names, axis=1)


def described(path: Path) -> str:
    """What a message calls the table in a file."""
    return f"the first sheet of {path}" if suffix(path) == ".xlsx" else str(path)


def separator(path: Path) -> str | None:
    """What parts the cells of a CSV or TSV file; None for other kinds."""
    if suffix(path) not in (".csv", ".tsv"):
        return None
    lines = _QUOTED.sub("", "".join(islice(each_line(path), SAMPLE_ROWS))).split("\n")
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
    # A lone cell is a title, unless it is the second: that is how pandas heads an index and one column.
    widths = {number: _width(row) for number, row in sample.items() if filled[number] > 1 or _width(row) == 2} or filled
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


def _delimited(path: Path, limit: int | None) -> Iterator[list[str]]:
    mark = separator(path) or ","
    quoting = csv.QUOTE_NONE if mark == "\t" and _is_unquoted(islice(each_line(path), limit)) else csv.QUOTE_MINIMAL
    reader = csv.reader(each_line(path), delimiter=mark, quoting=quoting, skipinitialspace=True, strict=True)  # type: ignore[arg-type]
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


def _workbook(path: Path) -> Iterator[list[str]]:
    """Row by row: pandas would first fill the whole rectangle up to one stray cell."""
    from openpyxl import load_workbook

    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(f"{path} unpacks to more than {MAX_WORKBOOK_BYTES >> 30} GiB; save it as a .csv")
    with closing(load_workbook(path, read_only=True, data_only=True, keep_links=False)) as book:
        sheet = book.worksheets[0]
        sheet.reset_dimensions()  # Some writers state them wrongly.
        for row in sheet.rows:
            yield ["" if cell.data_type == "e" else cell_text(cell.value) for cell in row]
