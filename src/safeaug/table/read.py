"""From a table to rows: find what its columns are for, and sort its rows into parts."""

import os
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from safeaug.core.errors import InputError, listing
from safeaug.table import roles
from safeaug.table.cells import cell_text, find_column, texts
from safeaug.table.given import as_labels, called, open_table, unpaired
from safeaug.table.labels import CODE
from safeaug.table.numbers import decimal_mark, is_missing, is_numeric, numbers
from safeaug.table.rows import Rows, Sheet


class Whole(NamedTuple):
    """A table before it is parted: every cell as it was given, and its rows, in which the label "" marks no label.

    `numbered` is as in a `Sheet`.
    """

    table: pd.DataFrame
    rows: Rows
    roles: np.ndarray
    target: str | None
    numbered: bool

    @property
    def labelled(self) -> np.ndarray:
        """Which rows have a label, outside an unlabeled split."""
        return np.array([label != "" for label in self.rows.labels or [""] * len(self.rows)]) & (
            self.roles != "unlabeled"
        )


def holds_rows(data: object) -> bool:
    """Whether `data` is a table of values, and not images or a table of them. For a file, give its `given.start`.

    >>> holds_rows((np.zeros((5, 3)), [0, 1, 0, 1, 1])), holds_rows(np.zeros((5, 8, 8)))
    (True, False)
    """
    inputs, _ = unpaired(data)
    if isinstance(inputs, pd.DataFrame):
        return not any(roles.holds_images(column) for _, column in inputs.items())
    return hasattr(inputs, "__array__") and getattr(inputs, "ndim", 0) == 2


def locate(data: object, *, target: str | None = None, group: str | None = None) -> Sheet:
    """Read a table file, a DataFrame, a dataset, a 2-D array or an `(X, y)` pair, and part its rows.

    Labels come from the column `target`, or else from the one named like a label. Rows without a label are
    `unlabeled`, except in a test split, where they are left out.

    >>> sheet = locate(pd.DataFrame({"kg": [1, 2, 3], "Price": ["$5", "n/a", "$7.50"]}), target="price")
    >>> sheet.train.labels, sheet.unlabeled.names
    (['5', '7.5'], ['1'])
    """
    notes: list[str] = []
    return parted(read_whole(data, notes, target=target, group=group, need_labels=True), data, notes)


def parted(whole: Whole, data: object, notes: list[str]) -> Sheet:
    """The rows of `whole`, which was read from `data`, sorted into their parts."""
    table, rows, role, target, numbered = whole
    known = whole.labelled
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


def locate_inputs(data: object, *, skip_test: bool = False) -> Rows:
    """Every row of `data`, in order and without labels. `skip_test` leaves out a test split.

    `data` is anything that `locate` takes, or one row as a dict, a Series or a 1-D array.
    """
    inputs, _ = unpaired(data)
    table, separator = open_table(inputs, [])
    rows = Rows(table, row_names(table))
    rows = without_test(rows, table, data) if skip_test else rows
    # Columns that are no inputs stay, since a schema takes only those that it knows.
    return replace(rows, cells=_typed(rows.cells, decimal_mark(rows.cells, separator)))


def without_test(rows: Rows, table: pd.DataFrame, data: object) -> Rows:
    """Those `rows` that `table`, which was read from `data`, does not mark as its test split."""
    split = roles.split_column(table)
    kept = np.array(roles.row_roles(table, split)) != "test"
    if not kept.any():
        raise InputError(f"{called(data)} holds only test rows, which never serve as unlabeled data; give other rows")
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
        target = roles.label_column([name for name in table if name != group], called(data))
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
        f"cannot tell which column of {called(data)} holds the labels: {listing(list(table), 30)}; use --target"
        + " (if those are values, add a first row that names the columns)" * headless
    )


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
