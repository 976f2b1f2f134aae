"""From whatever the user gave to rows: open the table, find what its columns are for, and sort its rows into parts."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from safeaug.core.errors import InputError, listing
from safeaug.table import files, roles
from safeaug.table.datasets import frame_of, is_dataset
from safeaug.table.files import cell_text, find_column, texts
from safeaug.table.formulas import unguarded
from safeaug.table.labels import CODE
from safeaug.table.numbers import decimal_mark, is_missing, is_numeric, numbers
from safeaug.table.rows import Rows, Sheet

_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


class Whole(NamedTuple):
    """A table before it is parted: every cell as it was given, and its rows, in which the label "" marks no label.

    `numbered` is as in a `Sheet`.
    """

    table: pd.DataFrame
    rows: Rows
    roles: np.ndarray
    target: str | None
    numbered: bool


def holds_rows(data: object) -> bool:
    """Whether `data` is a table of values, and not images or a table of them. For a file, give its `start`.

    >>> holds_rows((np.zeros((5, 3)), [0, 1, 0, 1, 1])), holds_rows(np.zeros((5, 8, 8)))
    (True, False)
    """
    inputs, _ = unpaired(data)
    if isinstance(inputs, pd.DataFrame):
        return not any(roles.holds_images(column) for _, column in inputs.items())
    return hasattr(inputs, "__array__") and getattr(inputs, "ndim", 0) == 2


def locate(data: object, *, target: str | None = None, group: str | None = None, need_labels: bool = True) -> Sheet:
    """Read a table file, a DataFrame, a dataset, a 2-D array or an `(X, y)` pair, and part its rows.

    Labels come from the column `target`, or else from the one named like a label. Without one, it is an error if
    `need_labels`. Rows without a label are `unlabeled`, except in a test split, where they are left out.

    >>> sheet = locate(pd.DataFrame({"kg": [1, 2, 3], "Price": ["$5", "n/a", "$7.50"]}), target="price")
    >>> sheet.train.labels, sheet.unlabeled.names
    (['5', '7.5'], ['1'])
    """
    notes: list[str] = []
    return parted(read_whole(data, notes, target=target, group=group, need_labels=need_labels), data, notes)


def parted(whole: Whole, data: object, notes: list[str]) -> Sheet:
    """The rows of `whole`, which was read from `data`, sorted into their parts."""
    table, rows, role, target, numbered = whole
    if rows.labels is None:
        return Sheet(unlabeled=rows, notes=notes)
    known = np.array([label != "" for label in rows.labels]) & (role != "unlabeled")
    if unused := np.count_nonzero(~known & (role == "test")):
        notes.append(f"Did not use {unused:,} test rows that have no label.")

    def part(rows: Rows, chosen: np.ndarray) -> Rows | None:
        return rows if chosen.all() else rows.take(chosen) if chosen.any() else None

    train, val, test = (part(rows, known & (role == name)) for name in ("train", "val", "test"))
    pool = ~known & (role != "test")
    if len(empty := _without_values(rows.cells, np.flatnonzero(pool))):
        notes.append(f"Left out the rows with neither a label nor values: {listing(rows.cells.index[empty], 5)}.")
        pool[empty] = False
    header = tuple(str(name) for name in table if name != target)
    named = target if unpaired(data)[1] is None else None
    return Sheet(train, val, test, part(replace(rows, labels=None), pool), named, numbered, notes, header=header)


def locate_inputs(data: object, *, group: str | None = None, skip_test: bool = False) -> Rows:
    """Every row of `data`, in order and without labels. `skip_test` leaves out a test split.

    `data` is anything that `locate` takes, or one row as a dict, a Series or a 1-D array. `group` may be absent.
    """
    inputs, _ = unpaired(data)
    table, separator = open_table(inputs, [])
    if group is not None:
        try:
            group = find_column(table, group)
        except InputError:
            group = None
    rows = Rows(table, row_names(table), None, None if group is None else texts(table[group]))
    rows = without_test(rows, table, data) if skip_test else rows
    # Columns that are no inputs stay, since a schema takes only those that it knows.
    return replace(rows, cells=_typed(rows.cells, decimal_mark(rows.cells, separator)))


def without_test(rows: Rows, table: pd.DataFrame, data: object) -> Rows:
    """Those `rows` that `table`, which was read from `data`, does not mark as its test split."""
    split = roles.split_column(table)
    kept = np.array(roles.row_roles(table, split)) != "test"
    if not kept.any():
        raise InputError(f"{_where(data)} holds only test rows, which never serve as unlabeled data; give other rows")
    return rows if kept.all() else rows.take(kept)


def read_whole(data: object, notes: list[str], *, target: str | None, group: str | None, need_labels: bool) -> Whole:
    """What `locate` does before it parts the rows. The `y` of a pair becomes the table's last column."""
    inputs, y = unpaired(data)
    table, separator = open_table(inputs, notes)
    group = None if group is None else find_column(table, group)
    if y is not None:
        table, target = _with_labels(table, y, target)
    elif target is not None:
        target = find_column(table, target)
    else:
        target = roles.label_column([name for name in table if name != group], _where(data))
    if target is None and need_labels:
        raise _no_target(table, data)
    if target is not None and target == group:
        raise InputError(f"the column {target!r} cannot be both the target and the group; name another for --group")
    split = roles.split_column(table, target)
    ids = _ids(table, target, split)
    if left_out := [name for name in ids if name != group]:
        notes.append(f"Left out the columns that are named like ids: {listing(left_out)}.")
    shared = (one for one in ids if not table[one].astype(str).is_unique)  # A cell of JSON can be a list.
    if group is None and roles.ORIGIN not in table and (first := next(shared, None)) is not None:
        notes.append(f"Some rows share a {first}; if they are related, use --group for a fair estimate.")
    others = {target, group, split, roles.ORIGIN, *ids}
    role = np.array(roles.row_roles(table, split))
    cells, labels = _values(table, others, target, separator, notes)
    if 0 < (test := role == "test").sum() < len(table):
        # The other rows are read again by themselves, so that test cells have no say in their decimal mark.
        own, own_labels = _values(table[~test], others, target, separator, [])
        cells = pd.concat([own, cells[test]]).loc[table.index]
        if labels is not None and own_labels is not None:
            for at, label in zip(np.flatnonzero(~test).tolist(), own_labels, strict=True):
                labels[at] = label
    kin = (texts(table[name]) if name in table else None for name in (group, roles.ORIGIN))
    in_memory = target is not None and not isinstance(data, str | os.PathLike)
    numbered = in_memory and pd.api.types.infer_dtype(table[target].dropna().to_numpy(object)) in ("integer", "boolean")
    return Whole(table, Rows(cells, row_names(table, ids), labels, *kin), role, target, numbered)


def _values(
    table: pd.DataFrame, others: set[str | None], target: str | None, separator: str | None, notes: list[str]
) -> tuple[pd.DataFrame, list[str] | None]:
    """The inputs, which are all the columns but `others`, and the labels, with their numbers read."""
    mark, cells = decimal_mark(table, separator), table.drop(columns=[name for name in table if name in others])
    cells.columns = pd.Index(list(cells.columns))  # An array's columns are integers again once its labels are gone.
    return _typed(cells, mark), None if target is None else _labels(table[target], mark, notes)


def _without_values(cells: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    """Those of `rows` in which every cell is missing, as in a footer or a row of units."""
    for _, column in cells.items():
        if not len(rows := rows[is_missing(column.iloc[rows])]):
            break
    return rows


def _path(data: Any) -> Path:
    path = Path(os.path.expanduser(os.fsdecode(data)))  # noqa: PTH111 (Path's raises for a name like ~draft)
    if not os.path.isfile(path):  # noqa: PTH113 (Path's raises for a name that is too long)
        raise InputError(f"there is no table file at {os.fsdecode(data)!r}; check the path")
    return path


def start(data: Any) -> Any:
    """The first rows of a table file or of a dataset, as a DataFrame. Anything else stays as it is."""
    if isinstance(data, str | os.PathLike):
        return files.read_table(_path(data), is_data=roles.names_image, limit=files.SAMPLE_ROWS)
    return frame_of(data, [], limit=files.SAMPLE_ROWS) if is_dataset(data) else data


def _where(data: object) -> str:
    return files.described(Path(data)) if isinstance(data, str | os.PathLike) else "the table"


def unpaired(data: Any) -> tuple[Any, Any]:
    """(X, y) of a pair, and otherwise (data, None). Two images, or two rows, are no pair."""
    if isinstance(data, tuple) and len(data) == 2 and isinstance(data[0], list) and data[0] and _is_row(data[0][0]):
        return pd.DataFrame(data[0]), data[1]
    if isinstance(data, list | tuple) and len(data) == 2 and getattr(data[0], "ndim", 0) == 2:
        shape = getattr(data[1], "shape", ())
        if len(shape) < 2 or shape[1:] == (1,) or isinstance(data[0], pd.DataFrame):
            return data[0], data[1]
    return data, None


def _is_row(item: Any) -> bool:
    return isinstance(item, list | tuple) and all(map(pd.api.types.is_scalar, item))


def open_table(data: Any, notes: list[str]) -> tuple[pd.DataFrame, str | None]:
    """The table, and what parts its cells if it is a CSV or TSV file."""
    separator = None
    if isinstance(data, str | os.PathLike):
        path = _path(data)
        if not files.is_table(path):
            raise InputError(f"{path} is not a table; give a .csv, .tsv, .jsonl, .parquet or .xlsx file")
        table, separator = files.read_table(path), files.separator(path)
        if roles.ORIGIN in table and separator:
            table = _unguarded(table)
    else:
        table = as_frame(frame_of(data, notes) if is_dataset(data) else data)
    if table.empty:
        raise InputError(f"{_where(data)} has no {'columns' if len(table) else 'rows'}; give at least one")
    if isinstance(data, str | os.PathLike) and _ends_in_total(table, separator):
        notes.append(f"Left out row {table.index[-1]}, which holds totals.")
        return table.iloc[:-1], separator
    return table, separator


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
    files.check_size(table.shape, "the table")
    files.check_names(table.columns, "the table")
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


def _with_labels(table: pd.DataFrame, y: Any, target: str | None) -> tuple[pd.DataFrame, str]:
    if target is not None:
        raise InputError(f"labels were given as (X, y) and as the column {target!r}; give only one of them")
    labels = as_labels(y, len(table))
    name = labels.name if isinstance(labels.name, str) else "target"
    while name in table and texts(table[name]) != texts(labels):  # An input may have that name by chance.
        name += "_"
    return pd.concat([table.drop(columns=name, errors="ignore"), labels.rename(name)], axis=1), name


def _no_target(table: pd.DataFrame, data: object) -> InputError:
    if isinstance(data, np.ndarray):
        return InputError("the array has no labels; give a pair (X, y)")
    like_values = numbers(pd.Series(table.columns), ".").share == 1 or roles.look_like_texts(table)
    headless = isinstance(data, str | os.PathLike) and like_values
    return InputError(
        f"cannot tell which column of {_where(data)} holds the labels: {listing(list(table), 30)}; use --target"
        + " (if those are values, add a first row that names the columns)" * headless
    )


def _unguarded(table: pd.DataFrame) -> pd.DataFrame:
    """Undo the apostrophes by which a file of augmented copies keeps spreadsheets from running its text."""
    cells = {
        unguarded(name): column.map(unguarded) if column.str.startswith("'").any() else column
        for name, column in table.items()
    }
    return pd.DataFrame(cells, copy=False)


def _ids(table: pd.DataFrame, *taken: str | None) -> list[str]:
    return [name for name in table if name not in taken and roles.is_id(name)]


def row_names(table: pd.DataFrame, ids: list[str] | None = None) -> list[str]:
    """The cells of the first id column that tells the rows apart, preferring a named one; or else positions."""
    for name in sorted(_ids(table) if ids is None else ids, key=lambda name: name.startswith(("Unnamed", "__"))):
        cells = texts(table[name])
        if name.casefold() == "id" or len(set(cells)) == len(cells):
            return [cell or str(at) for at, cell in enumerate(cells)]
    return list(map(str, range(len(table))))


def _typed(cells: pd.DataFrame, mark: str | None) -> pd.DataFrame:
    """Columns of text that hold only numbers become floats, while the whole file can still tell its decimal mark."""
    if all(dtype.kind in "biuf" for dtype in cells.dtypes):
        return cells
    columns = {}
    for name, column in cells.items():
        textual = column.dtype.kind in "OU" and not isinstance(column.dtype, pd.CategoricalDtype)
        parsed = numbers(column, mark) if textual else None
        # A column of markers alone stays text: "None" may be a category that the labelled rows know.
        numeric = parsed is not None and not parsed.bad.any() and not np.isnan(parsed.values).all()
        columns[name] = parsed.values if parsed is not None and numeric else column.array
    return pd.DataFrame(columns, index=cells.index, copy=False)


def _labels(column: pd.Series, mark: str | None, notes: list[str]) -> list[str]:
    """Numbers in one spelling, with "" for the markers among them. Any other column stays as it is written."""
    cells = texts(column)
    if is_numeric(column):
        return cells
    parsed = numbers(column, mark)
    if parsed.share <= 0.5:
        return cells
    values = zip(cells, parsed.values.tolist(), parsed.bad.tolist(), strict=True)
    labels = [cell if bad or CODE.fullmatch(cell) else cell_text(value) for cell, value, bad in values]
    if markers := sorted({cell for cell, label in zip(cells, labels, strict=True) if cell and not label}):
        notes.append(f"Rows whose target is {listing(markers)} count as unlabeled.")
    return labels


def _ends_in_total(table: pd.DataFrame, separator: str | None) -> bool:
    """Whether the last row says "total", and has a cell that is the sum of those above it."""
    if len(table) < 3 or not any(map(_TOTAL.fullmatch, texts(table.iloc[-1]))):
        return False
    mark = decimal_mark(table, separator)
    columns = (numbers(column, mark).values for _, column in table.items())
    return any(values[-1] and np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-3, atol=0) for values in columns)
