"""A table's input columns, as learned from the labelled rows: from cells to values, and from values to features."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from safeaug.core.errors import InputError, listing
from safeaug.table.cells import MAX_CELLS, check_names, check_size
from safeaug.table.columns import FREE_TEXT, KINDS, MAX_LEVELS, PARSERS, Column, infer_column
from safeaug.table.roles import ORIGIN, is_id
from safeaug.table.rows import is_bare, name_key
from safeaug.table.spectrum import MIN_CHANNELS, channel_units, find_spectrum

_SPECTRUM_ROWS = 2000


@dataclass(frozen=True)
class Schema:
    """The input `columns`, among the `offered` names of the table that they came from.

    `header` adds to those the ids, group and split that were set aside first, since an array may hold them too.
    The spectrum, if there is one, is `len(spectrum_units)` columns from `spectrum_start`; see `table.spectrum`.

    >>> cells = pd.DataFrame({"kg": [1.0, 2.0, 3.0], "site": ["a", "B", "b"]})
    >>> Schema.infer(cells, []).values(cells).tolist()
    [[1.0, 1.0], [2.0, 0.0], [3.0, 0.0]]
    """

    columns: tuple[Column, ...]
    offered: tuple[str, ...]
    spectrum_start: int = 0
    spectrum_units: tuple[float, ...] = ()
    header: tuple[str, ...] = ()

    @classmethod
    def infer(cls, cells: pd.DataFrame, notes: list[str], header: tuple[str, ...] = ()) -> Schema:
        """Describe the columns of `cells`. Ids, free text and empty columns are left out, with a note."""
        check_size(cells.shape, "the table")
        check_names(cells.columns, "the table")
        columns, left_out = [], defaultdict(list)
        for name, column in cells.items():
            found = "named like an id" if is_id(name) or name == ORIGIN else infer_column(column, notes)
            if isinstance(found, Column):
                columns.append(found)
            else:
                left_out[found].append(str(name))
        reasons = "; ".join(f"{listing(names)} ({reason})" for reason, names in left_out.items())
        if not columns:
            raise InputError(
                f"the table has no input columns{reasons and f' besides {reasons}'}; "
                "give columns of numbers or categories, or name a column of texts with --text"
            )
        if left_out:
            hint = " To learn from a column of texts instead, name it with --text." * (FREE_TEXT in left_out)
            notes.append(f"Left out these columns: {reasons}.{hint}")
        plain = cls(tuple(columns), tuple(map(str, cells.columns)), header=header)
        eligible = np.array([(column.kind, column.form) == ("number", "number") for column in columns])
        if eligible.sum() < MIN_CHANNELS:
            return plain
        sample = plain.values(cells.iloc[:: 1 + len(cells) // _SPECTRUM_ROWS])
        run = find_spectrum(plain._standardised(sample), eligible & (plain.scales > 0))
        if not run.stop:
            return plain
        names = [column.name for column in columns[run]]
        notes.append(f"Took the {len(names):,} columns from {names[0]} to {names[-1]} as a spectrum.")
        return replace(plain, spectrum_start=run.start, spectrum_units=tuple(channel_units(plain.scales[run]).tolist()))

    @property
    def spectrum(self) -> slice:
        """Which of `columns` form the spectrum; empty if there is none."""
        return slice(self.spectrum_start, self.spectrum_start + len(self.spectrum_units))

    @cached_property
    def continuous(self) -> np.ndarray:
        """For each column, whether any number is a valid value."""
        return np.array([column.kind == "number" for column in self.columns])

    @cached_property
    def scales(self) -> np.ndarray:
        """Each column's `scale`: for a number, its standard deviation."""
        return np.array([column.scale for column in self.columns])

    @cached_property
    def typical(self) -> np.ndarray:
        """Each column's mean if it is a number, and otherwise its commonest value."""
        return np.array([column.typical for column in self.columns])

    @cached_property
    def width(self) -> int:
        """The number of features."""
        return sum((len(one.shares) if one.kind == "category" else 1) + bool(one.missing) for one in self.columns)

    def positions(self, cells: pd.DataFrame) -> list[int]:
        """Where each input column is in `cells`: by name, or by position if either table has no names."""
        names, given = [column.name for column in self.columns], list(map(str, cells.columns))
        unnamed = self.offered == tuple(map(str, range(len(self.offered))))
        if is_bare(cells) or (unnamed and not set(names) <= set(given)):
            layouts = {len(layout): list(layout) for layout in (self.header, self.offered, names) if layout}
            if len(given) not in layouts:
                raise InputError(
                    f"the rows have {len(given):,} columns, but {len(names):,} are needed: {listing(names)}"
                )
            given = layouts[len(given)]
        exact, loose = {name: at for at, name in enumerate(given)}, defaultdict(list)
        for at, name in enumerate(given):
            loose[name_key(name)].append(at)
        taken = set(self.offered)
        matches = [
            [exact[name]] if name in exact else [at for at in loose[name_key(name)] if given[at] not in taken]
            for name in names
        ]
        if absent := [name for name, found in zip(names, matches, strict=True) if len(found) != 1]:
            raise InputError(f"the rows lack the columns {listing(absent)}; they have {listing(given)}")
        return [found[0] for found in matches]

    def values(self, cells: pd.DataFrame | np.ndarray, notes: list[str] | None = None) -> np.ndarray:
        """Float64 (rows, columns): numbers in their own units, dates in days, categories as codes, NaN if missing."""
        table = pd.DataFrame(cells, copy=False)
        series = [column for _, column in table.items()]
        out = np.empty((len(self.columns), len(table)))
        for row, column, at in zip(out, self.columns, self.positions(table), strict=True):
            row[:] = column.read(series[at], [] if notes is None else notes)
        return np.ascontiguousarray(out.T)

    def features(self, values: np.ndarray) -> np.ndarray:
        """The design matrix for a linear model, float64 (rows, d), centred on the labelled rows and free of units.

        Numbers and binary columns come first, then each category's indicators, then an indicator for each column that
        had missing cells. A missing cell is 0, which is the mean.
        """
        categories = [at for at, column in enumerate(self.columns) if column.kind == "category"]
        gaps = [at for at, column in enumerate(self.columns) if column.missing]
        if len(values) * self.width > 2 * MAX_CELLS:
            raise InputError(
                f"{len(values):,} rows of {self.width:,} features are too many; give fewer rows or columns"
            )
        standardised = self._standardised(values)
        if not categories and not gaps:
            return standardised
        blocks = [np.delete(standardised, categories, axis=1)]
        # The factors put two categories, or a missing and a known cell, 2 apart, as the values of a binary column are.
        for at in categories:
            codes, shares = values[:, at, None], np.array(self.columns[at].shares)
            blocks.append(np.where(np.isnan(codes), 0, 2**0.5 * ((codes == np.arange(len(shares))) - shares)))
        blocks.append(2 * (np.isnan(values[:, gaps]) - np.array([self.columns[at].missing for at in gaps])))
        return np.hstack(blocks)

    def cells(self, values: np.ndarray) -> pd.DataFrame:
        """`values` for display, with the names of columns and categories."""
        return pd.DataFrame({column.name: column.show(values[:, at]) for at, column in enumerate(self.columns)})

    def to_dict(self) -> dict[str, Any]:
        """The JSON form."""
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Schema:
        """Rebuild a schema from its JSON form, which is checked."""
        try:
            columns = tuple(map(_stored_column, stored["columns"]))
            units = tuple(map(float, stored["spectrum_units"]))
            offered, header = tuple(map(str, stored["offered"])), tuple(map(str, stored.get("header", ())))
            schema = cls(columns, offered, int(stored["spectrum_start"]), units, header)
            names = {column.name for column in columns}
            if not 0 < len(names) == len(columns) or not names <= set(schema.offered):
                raise ValueError("its columns are not distinct columns of its table")
            channels = schema.continuous[schema.spectrum].sum()
            if schema.spectrum_start < 0 or channels != len(units) or not all(0 < unit < np.inf for unit in units):
                raise ValueError("its spectrum is not a run of numbers")
        except (TypeError, KeyError, ValueError, OverflowError) as error:
            raise InputError(f"the description of the table's columns is malformed: {error!r:.200}") from error
        return schema

    @cached_property
    def _means(self) -> np.ndarray:
        return np.array([column.mean for column in self.columns])

    def _standardised(self, values: np.ndarray) -> np.ndarray:
        out = values - self._means
        out /= np.where(self.scales > 0, self.scales, np.inf)
        out[np.isnan(out)] = 0
        return out


def _stored_column(entry: Mapping[str, Any]) -> Column:
    measures = {key: float(entry[key]) for key in ("mean", "scale", "typical", "missing")}
    lists = {"levels": tuple(map(str, entry["levels"])), "shares": tuple(map(float, entry["shares"]))}
    column = Column(**{**entry, **measures, **lists})
    textual = column.form == "text"
    if not (
        isinstance(column.name, str)
        and column.kind in KINDS
        and (
            column.kind != "number" and 0 <= column.typical < len(column.levels) if textual else column.form in PARSERS
        )
        and np.isfinite([*measures.values(), *column.shares]).all()
        and column.scale >= 0
        and (column.kind != "category" or (textual and len(column.shares) == min(len(column.levels), MAX_LEVELS)))
    ):
        raise ValueError(f"the column {column.name!r} is not valid")
    return column
