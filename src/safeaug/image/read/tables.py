"""Tables with a column of images or their paths, and perhaps columns of labels and splits."""

import os
import re
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safeaug.core.errors import InputError, listing
from safeaug.image.read.objects import as_item
from safeaug.image.read.source import Item, Part, Source, source_of
from safeaug.table.cells import cell_text, find_column, texts
from safeaug.table.files import read_table
from safeaug.table.labels import class_name
from safeaug.table.roles import holds_images, is_id, is_picture, label_column, names_image, row_roles, split_column
from safeaug.table.sheets import described

if TYPE_CHECKING:
    import pandas as pd

_PATH_COLUMN = re.compile(r"(image|img|file)?[-_ ]?(path|file|filename|name)?", re.IGNORECASE)
_NO_LABEL = re.compile(r".*[-_ ]index|unnamed: \d+", re.IGNORECASE)
_DECIMAL = re.compile(r"-?(0|[1-9]\d{0,14})((\.|,(?!\d{3}$))\d+([eE][-+]?\d\d?)?)?")  # 1,000 is not 1.


def is_image_table(data: object) -> bool:
    """Whether data in memory has columns, as a DataFrame or a dataset does."""
    from safeaug.table.datasets import is_dataset

    return hasattr(data, "columns") or is_dataset(data)


def read_image_table(
    data: Any, target: str | None, notes: list[str], *, labeled: bool, group: str | None = None
) -> list[Part]:
    """The images of a table file, a DataFrame or a dataset, with one part for each run of rows in the same split."""
    table, folder, where = _opened(data, notes)
    target = find_column(table, target) if target is not None else None
    images = _image_column(table, where, target)
    group = None if group is None else find_column(table, group)
    splits = split_column(table, target)
    if labeled and target is None:
        target = _label_column([column for column in table if column not in (images, splits, group)], where, notes)
    whole = source_of(_items(table[images], folder, where))
    labels = None if target is None else _labels(texts(table[target]))
    groups = None if group is None else texts(table[group])
    parts, start = [], 0
    for role, run in groupby(row_roles(table, splits)):
        rows = slice(start, start := start + len(list(run)))
        parts.append(
            (role, Source(whole.items[rows], whole.names[rows], labels and labels[rows], groups and groups[rows]))
        )
    return parts


def _opened(data: Any, notes: list[str]) -> tuple["pd.DataFrame", Path, str]:
    """The table, the folder that its paths start from, and what to call it."""
    if isinstance(data, Path):
        return read_table(data, is_data=names_image), data.parent, described(data)
    from safeaug.table.datasets import frame_of, is_dataset
    from safeaug.table.given import as_frame

    table = as_frame(frame_of(data, notes, keep=as_item) if is_dataset(data) else data)
    return table.rename(columns=str), Path(), "the table"


def _image_column(table: "pd.DataFrame", where: str, target: str | None) -> str:
    columns = [column for column in table if column != target and holds_images(table[column])]
    if not columns:
        raise InputError(
            f"no column of {where} ({listing(list(table))}) holds image paths; add one with cells like images/1.jpg"
        )
    columns = [column for column in columns if is_picture(table[column].iloc[0])] or columns
    evident = columns if len(columns) == 1 else list(filter(_PATH_COLUMN.fullmatch, columns))
    if len(evident) != 1:
        raise InputError(f"several columns of {where} hold images ({listing(columns)}); name only one of them image")
    return evident[0]


def _label_column(columns: list[str], where: str, notes: list[str]) -> str | None:
    """The one column named like a label, or else the only one that is not an id; None if there is no candidate."""
    if named := label_column(columns, where):
        return named
    candidates = [column for column in columns if not is_id(column) and not _NO_LABEL.fullmatch(column)]
    if len(candidates) > 1:
        raise InputError(f"cannot tell which column of {where} holds the labels: {listing(candidates)}; use --target")
    if candidates:
        notes.append(f"Took the labels from the column {candidates[0]!r}.")
    return candidates[0] if candidates else None


def _labels(cells: list[str]) -> list[str]:
    """A column of plain numbers is read as numbers, so that 3.0 and 3 are one class. Any other stays text."""
    numeric = all(_DECIMAL.fullmatch(cell) for cell in set(cells) if cell)
    return [class_name(float(cell.replace(",", ".")) if numeric and cell else cell) for cell in cells]


def _items(column: "pd.Series", folder: Path, where: str) -> list[Item]:
    items, missing = [], []
    for row, cell in zip(column.index, column.to_numpy(object, na_value=None), strict=True):
        item = as_item(cell if is_picture(cell) else folder / cell_text(cell).replace("\\", "/"))
        if isinstance(item, str) and not os.path.isfile(item):  # noqa: PTH113 (Path's raises for a long name)
            missing.append(f"{cell_text(cell) or 'an empty cell'} (row {row})")
        items.append(item)
    if missing:
        raise InputError(
            f"{where} names files that do not exist: {listing(missing)}; "
            f"correct or remove those rows (paths are relative to {folder.absolute()})"
        )
    return items
