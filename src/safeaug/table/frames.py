"""Augmenting rows as the user holds them, and putting changed values back among the original cells."""

from typing import Any

import numpy as np
import pandas as pd

from safeaug.core.errors import InputError
from safeaug.core.policy import Policy
from safeaug.table.cells import texts
from safeaug.table.columns import Column
from safeaug.table.engine import augment, mixes
from safeaug.table.given import as_frame, as_labels
from safeaug.table.schema import Schema
from safeaug.table.targets import regression_values


def augment_rows(policy: Policy, rows: Any, *labels: Any, **key: Any) -> Any:
    """Augment a DataFrame or a 2-D array, and its labels if given. The rows are their own reference for scales."""
    numeric = isinstance(rows, np.ndarray) and rows.dtype.kind in "biuf"
    if not (numeric or isinstance(rows, pd.DataFrame)) or rows.ndim != 2 or len(labels) > 1:
        found = f"{type(rows).__name__} of shape {getattr(rows, 'shape', '?')}"
        raise InputError(f"a table policy takes a DataFrame or a 2-D array of numbers, and perhaps y; got {found}")
    if not labels and mixes(policy):
        raise InputError("mix needs the labels, to keep them true to the rows; call policy(X, y)")
    y = as_labels(labels[0], len(rows)) if labels else None
    if not rows.size:
        return (rows.copy(), *labels) if labels else rows.copy()
    table = as_frame(rows)
    schema = Schema.infer(table, [])
    before, encoded = schema.values(table), None if y is None or not mixes(policy) else _encoded(texts(y))
    after, mixing = augment(policy, schema, before, encoded, **key)
    if numeric:
        out = rows.astype(rows.dtype if rows.dtype.kind in "bf" else np.float64)
        at = schema.positions(table)
        out[:, at] = np.where(np.isnan(before) | (before == after), rows[:, at], after)
    else:
        out = restore(table, schema, before, after).set_axis(rows.index).set_axis(rows.columns, axis=1)
    if encoded is None or encoded.dtype.kind != "f":
        return (out, *labels) if labels else out
    return out, _like(labels[0], mixing @ encoded)


def restore(table: pd.DataFrame, schema: Schema, before: np.ndarray, after: np.ndarray) -> pd.DataFrame:
    """A copy of `table`, whose values were `before`, with the values `after`. Other columns are as they were."""
    columns = [column for _, column in table.items()]
    for column, at, old, new in zip(schema.columns, schema.positions(table), before.T, after.T, strict=True):
        if (changed := (old != new) & ~np.isnan(old)).any():
            columns[at] = _restored(columns[at], column, old, new, changed)
    return pd.DataFrame({name: column.array for name, column in zip(table, columns, strict=True)}, index=table.index)


def _restored(cells: pd.Series, column: Column, old: np.ndarray, new: np.ndarray, changed: np.ndarray) -> pd.Series:
    """A value that the column already holds is written as it is there, so types and spellings survive."""
    known, first = np.unique(old, return_index=True)
    at = np.minimum(np.searchsorted(known, new), len(known) - 1)
    if (known[at] == new)[changed].all():
        return cells.iloc[np.where(changed, first[at], np.arange(len(cells)))]
    if column.is_date:
        shown = pd.Series(column.show(new if (old[~np.isnan(old)] % 1).any() else np.rint(new)), index=cells.index)
        if cells.dtype.kind != "M" or isinstance(cells.dtype, pd.ArrowDtype):
            return cells.astype(object).where(~changed, shown)
        return cells.where(~changed, pd.to_datetime(shown, utc=True).dt.tz_convert(cells.dt.tz))
    if cells.dtype.kind == "f":
        return cells.where(~changed, pd.Series(new, index=cells.index).astype(cells.dtype))
    return pd.Series(new)


def _encoded(labels: list[str]) -> np.ndarray:
    """Floats for a quantity; otherwise class numbers, in which each row without a label is a class of its own."""
    if (values := regression_values(labels)) is not None:
        return values
    names = np.array(labels, dtype=object)
    return np.where(names == "", -1 - np.arange(len(names)), pd.factorize(names)[0])


def _like(y: Any, values: np.ndarray) -> Any:
    if isinstance(y, pd.Series):
        return pd.Series(values, index=y.index, name=y.name)
    if isinstance(y, pd.DataFrame):
        return pd.DataFrame(values, index=y.index, columns=y.columns)
    values = values.reshape(np.shape(y))
    if isinstance(y, list | tuple):
        return type(y)(values.tolist())
    return values.astype(y.dtype) if isinstance(y, np.ndarray) and y.dtype.kind == "f" else values
