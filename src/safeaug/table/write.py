"""Augmented copies of a table's training rows, as a file or as a preview."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from safeaug.core.errors import InputError
from safeaug.core.policy import Policy
from safeaug.table.cells import cell_text, texts
from safeaug.table.engine import augment, mixes
from safeaug.table.formulas import PLAIN
from safeaug.table.frames import restore
from safeaug.table.numbers import is_numeric, numbers
from safeaug.table.read import Whole, read_whole
from safeaug.table.roles import ORIGIN, look_like_texts
from safeaug.table.rows import Rows
from safeaug.table.saving import check_room, is_typed, write_table
from safeaug.table.schema import Schema
from safeaug.table.targets import Target

_PREVIEW_ROWS, _PREVIEW_COPIES, _PREVIEW_COLUMNS, _PREVIEW_WIDTH = 5, 2, 8, 14


class _Training(NamedTuple):
    """The training rows: as given, with their numbers read, and as the engine takes them."""

    given: pd.DataFrame
    table: pd.DataFrame
    schema: Schema
    values: np.ndarray
    labels: np.ndarray | None
    target: str | None

    def copies(self, policy: Policy, count: int, seed: int) -> Iterator[pd.DataFrame]:
        offered = set(self.schema.offered)
        inputs = [name for name in self.table if str(name) in offered]
        for view in range(count):
            after, mixing = augment(policy, self.schema, self.values, self.labels, seed=seed, view=view)
            changed = restore(self.table[inputs], self.schema, self.values, after)
            columns = {name: changed.get(name, column) for name, column in self.table.items()}
            if self.labels is not None and self.labels.dtype.kind == "f" and mixes(policy):
                columns[self.target] = pd.Series(mixing @ self.labels)
            yield pd.DataFrame({**columns, ORIGIN: _origins(mixing)})


def _origins(mixing: Any) -> Any:
    """Each copy's row; if any are mixed, as text in which its partners follow, as in "3+17"."""
    if mixing.nnz == mixing.shape[0]:
        return np.arange(mixing.shape[0])
    sources = np.split(mixing.indices, mixing.indptr[1:-1])
    return ["+".join(map(str, dict.fromkeys([row, *others]))) for row, others in enumerate(sources)]


def write_copies(
    data: object,
    policy: Policy,
    path: str | PathLike[str],
    *,
    copies: int = 1,
    originals: bool = False,
    target: str | None = None,
    group: str | None = None,
    task: str = "auto",
    seed: int = 0,
    notes: list[str],
) -> int:
    """Write `copies` augmented copies of each training row, and return how many rows that is.

    The file has the table's columns in order, and last `safeaug_origin`: the source's position among the labelled
    training rows. In a table with no labels, every row outside the val and test splits is copied. With `originals`,
    those rows come first, with no origin.
    """
    path = Path(path)
    check_room(path)
    rows = _training(data, policy, target, group, task, notes)
    count = (copies + originals) * len(rows.table)
    check_room(path, count, rows.table.shape[1] + 1)
    frames: Iterable[pd.DataFrame] = chain(
        [rows.table.assign(**{ORIGIN: ""})] * originals, rows.copies(policy, copies, seed)
    )
    if path.suffix.lower() in (".csv", ".tsv"):
        frames = (_as_written(frame, rows) for frame in frames)
    write_table(frames, path)
    return count


def training_rows(whole: Whole, notes: list[str], usable: Any = True) -> tuple[pd.DataFrame, Rows]:
    """The `usable` rows to copy, as given and as read, in the order in which `safeaug_origin` counts them."""
    given, rows, roles, target, _ = whole
    labelled = whole.labelled
    chosen = (labelled & (roles == "train") if labelled.any() else ~np.isin(roles, ["val", "test"])) & usable
    if not chosen.any():
        raise InputError("the table has no training rows to augment; mark some as train in its split column")
    if not chosen.all():
        notes.append(f"Copied only the {chosen.sum():,} training rows, of {len(rows):,}.")
    rows, given = rows.take(chosen), given[chosen].drop(columns=ORIGIN, errors="ignore").reset_index(drop=True)
    if not labelled.any() or rows.labels is None:
        return given, replace(rows, labels=None)
    if given[target].dtype.kind in "OU" and not is_typed(given[target]):
        # Labels are written as they were read, and numbers as numbers.
        values = numbers(pd.Series(rows.labels), ".").values
        given[target] = values if list(map(cell_text, values.tolist())) == rows.labels else rows.labels
    return given, rows


def preview(data: object, policy: Policy, *, target: str | None = None, task: str = "auto", seed: int = 0) -> str:
    """A few training rows, each above its augmented copies, as aligned text."""
    rows = _training(data, policy, target, None, task, [])
    chosen = np.unique(np.linspace(0, len(rows.table) - 1, _PREVIEW_ROWS).astype(int))
    versions = [frame.iloc[chosen] for frame in (rows.table, *rows.copies(policy, _PREVIEW_COPIES, seed))]
    known = {column.name for column in rows.schema.columns}
    inputs = [name for name in rows.table if str(name) in known]
    changed = {name for name in inputs if any(texts(frame[name]) != texts(versions[0][name]) for frame in versions[1:])}
    pool = inputs if len(changed) < _PREVIEW_COLUMNS else [name for name in inputs if name in changed]
    if len(pool) > len(changed):
        shown = set(sorted(pool, key=lambda name: name not in changed)[:_PREVIEW_COLUMNS])
    else:
        shown = {pool[at] for at in np.linspace(0, len(pool) - 1, _PREVIEW_COLUMNS).astype(int)}
    names = [name for name in inputs if name in shown] + [rows.target] * (rows.target is not None)
    lines = [["", *map(_brief, names)]]
    for at, row in enumerate(chosen):
        titles = [f"row {row}"] + ["  copy"] * _PREVIEW_COPIES
        lines += [
            [title, *(_brief(frame[name].iloc[at]) for name in names)]
            for title, frame in zip(titles, versions, strict=True)
        ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = ["  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip() for line in lines]
    return "\n".join(text + [f"({len(shown)} of {len(inputs):,} input columns)"] * (len(shown) < len(inputs)))


def _training(
    data: object, policy: Policy, target: str | None, group: str | None, task: str, notes: list[str]
) -> _Training:
    whole = read_whole(data, notes, target=target, group=group, need_labels=False)
    worded = (name for name, cells in whole.rows.cells.items() if not is_numeric(cells))
    if whole.target is None and isinstance(data, str | PathLike) and look_like_texts(worded):
        raise InputError(
            f"the first row of {data} looks like an example; add one that names the columns, or use --target"
        )
    if whole.target is None:
        notes.append("Took every column as an input; if one holds labels, name it with --target.")
    given, rows = training_rows(whole, notes)
    schema, labels = Schema.infer(rows.cells, notes), None
    if mixes(policy):
        if rows.labels is None:
            raise InputError("mix needs the labels, to keep them true to the rows; name their column with --target")
        labels = Target.infer(rows.labels, task, notes).encode(rows.labels)
    table = pd.DataFrame({name: rows.cells.get(name, column).array for name, column in given.items()})
    return _Training(given, table, schema, schema.values(rows.cells), labels, whole.target)


def _as_written(copy: pd.DataFrame, rows: _Training) -> pd.DataFrame:
    """An untouched number keeps its spelling, if that reads the same in any file."""
    columns = dict(copy.items())
    for name, column in copy.items():
        if is_numeric(column) and name != ORIGIN and not is_numeric(rows.given[name]):
            pairs = zip(texts(column), texts(rows.given[name]), strict=True)
            columns[name] = [
                old if not new or (_is_float(old) and float(old) == float(new)) else new for new, old in pairs
            ]
    return pd.DataFrame(columns)


def _is_float(cell: str) -> bool:
    return bool(PLAIN.fullmatch(cell) and cell.strip("+-"))


def _brief(cell: Any) -> str:
    text = "" if pd.isna(cell) is True else f"{cell:.6g}" if isinstance(cell, float | np.floating) else str(cell)
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= _PREVIEW_WIDTH else text[: _PREVIEW_WIDTH - 1] + "…"
