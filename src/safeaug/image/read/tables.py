"""Tables with a column of image paths and perhaps columns of labels and splits."""

import re
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from safeaug.core.errors import InputError, listing
from safeaug.image.read.pictures import is_image_name
from safeaug.image.read.source import Part, Source
from safeaug.table.files import find_column, read_table
from safeaug.table.labels import class_name
from safeaug.table.roles import holds_paths, is_id, label_column, row_roles, split_column

if TYPE_CHECKING:
    import pandas as pd

_PATH_COLUMN = re.compile(r"(image|img|file)?[-_ ]?(path|file|filename|name)?", re.IGNORECASE)
_NO_LABEL = re.compile(r".*[-_ ]index|unnamed: \d+", re.IGNORECASE)
_DECIMAL = re.compile(r"-?(0|[1-9]\d{0,14})([.,]\d+)?")


def read_image_table(
    path: Path, target: str | None, notes: list[str], *, labeled: bool, group: str | None = None
) -> list[Part]:
    """The table's images in row order, with one part for each run of rows in the same split."""
    table = read_table(path, is_data=is_image_name)
    target = find_column(table, target) if labeled and target is not None else None
    paths = _path_column(table, path, target)
    group = None if group is None else find_column(table, group)
    splits = split_column(table, target)
    if labeled and target is None:
        target = _label_column([column for column in table if column not in (paths, splits, group)], path, notes)
    files = _files(table[paths], path)
    labels = None if target is None else _labels(table[target].tolist())
    groups = None if group is None else table[group].tolist()
    parts, start = [], 0
    for role, run in groupby(row_roles(table, splits)):
        rows = slice(start, start := start + len(list(run)))
        parts.append((role, Source(list(files[rows]), files[rows], labels and labels[rows], groups and groups[rows])))
    return parts


def _path_column(table: "pd.DataFrame", path: Path, target: str | None) -> str:
    columns = [column for column in table if column != target and holds_paths(table[column].tolist())]
    if not columns:
        raise InputError(
            f"no column of {path} ({listing(list(table))}) holds image paths; add one with cells like images/1.jpg"
        )
    evident = columns if len(columns) == 1 else list(filter(_PATH_COLUMN.fullmatch, columns))
    if len(evident) != 1:
        raise InputError(f"several columns of {path} hold image paths ({listing(columns)}); name only one of them path")
    return evident[0]


def _label_column(columns: list[str], path: Path, notes: list[str]) -> str | None:
    """The one column named like a label, or else the only one that is not an id; None if there is no candidate."""
    if named := label_column(columns, path):
        return named
    candidates = [column for column in columns if not is_id(column) and not _NO_LABEL.fullmatch(column)]
    if len(candidates) > 1:
        raise InputError(f"cannot tell which column of {path} holds the labels: {listing(candidates)}; use --target")
    if candidates:
        notes.append(f"Took the labels from the column {candidates[0]!r}.")
    return candidates[0] if candidates else None


def _labels(cells: list[str]) -> list[str]:
    """A column of plain numbers is read as numbers, so that 3.0 and 3 are one class. Any other stays text."""
    numeric = all(_DECIMAL.fullmatch(cell) for cell in set(cells) if cell)
    return [class_name(float(cell.replace(",", ".")) if numeric and cell else cell) for cell in cells]


def _files(cells: "pd.Series", table: Path) -> list[str]:
    files = [table.parent / cell.replace("\\", "/") for cell in cells]
    missing = [
        f"{cell or 'an empty cell'} (row {row})"
        for (row, cell), file in zip(cells.items(), files, strict=True)
        if not file.is_file()
    ]
    if missing:
        raise InputError(
            f"{table} names files that do not exist: {listing(missing)}; "
            f"correct or remove those rows (paths are relative to {table.parent.absolute()})"
        )
    return list(map(str, files))
