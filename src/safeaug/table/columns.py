"""One input column: what kind it is, how its cells are read, and how it varies."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from safeaug.core.errors import InputError, listing
from safeaug.table.cells import cell_text
from safeaug.table.numbers import MARKERS, TRUTHS, Parsed, as_text, dates, distinct, first_cell, numbers, truths

KINDS = ("number", "binary", "category")
_ORDERS = {"day-first date": partial(dates, day_first=True), "month-first date": partial(dates, day_first=False)}
PARSERS: dict[str, Callable[[pd.Series], Parsed]] = {"number": numbers, "date": dates, "truth": truths, **_ORDERS}
MAX_LEVELS = 50
MOSTLY = 0.8
FREE_TEXT = "free text"
_DECIMAL = re.compile(r"-?\d{1,15}(\.\d*)?")
_LOCAL_DATE = re.compile(r"\d\d?(/\d\d?/\d\d|[-/]\d\d?[-/]\d{4})([ t]\d.*)?")


@dataclass(frozen=True)
class Column:
    """A column as the labelled rows show it.

    Any column with two values is `binary`, whatever they are. `form` is how cells are written: a key of `PARSERS`, or
    "text", whose values are indices into `levels` (commonest first). A feature is (value - `mean`) / `scale`, or for a
    category its indicator less its entry of `shares`. `missing` is the share of missing cells.
    """

    name: str
    kind: str
    form: str = "number"
    mean: float = 0.0
    scale: float = 0.0
    typical: float = 0.0
    missing: float = 0.0
    levels: tuple[str, ...] = ()
    shares: tuple[float, ...] = ()

    @property
    def is_date(self) -> bool:
        return self.form.endswith("date")

    def read(self, cells: pd.Series, notes: list[str]) -> np.ndarray:
        """The cells' values, with NaN for missing ones."""
        if self.form == "text":
            return self._codes(cells, notes)
        values, bad = PARSERS["truth" if (self.form, self.kind) == ("number", "binary") else self.form](cells)
        if bad.any():
            wanted = {"date": "a date such as 2024-12-31", "truth": "true or false"}.get(self.form, f"a {self.form}")
            raise InputError(f"{first_cell(cells, bad)} is not {wanted}; correct it or leave the cell empty")
        return _finite(values, self.name, notes)

    def show(self, values: np.ndarray) -> np.ndarray:
        """Values as cells: numbers as they are, and anything else as text or None."""
        if self.form == "number":
            return values
        known, shown = ~np.isnan(values), np.full(len(values), None)
        if self.is_date:
            moments = np.rint(values[known] * 86400).astype(np.int64).astype("M8[s]")
            shown[known] = np.datetime_as_string(moments, "s" if (values[known] % 1).any() else "D")
        elif self.form == "truth":
            shown[known] = np.where(values[known] != 0, "true", "false")
        else:
            shown[known] = np.array(self.levels, dtype=object)[values[known].astype(np.intp)]
        return shown

    def _codes(self, cells: pd.Series, notes: list[str]) -> np.ndarray:
        index = {_key(level): code for code, level in enumerate(self.levels)}
        at, spellings = _distinct(cells)
        keys = [_key(spelling) for spelling in spellings]
        if unseen := [
            text for text, key in zip(spellings, keys, strict=True) if key not in index and key not in MARKERS
        ]:
            notes.append(f"Treated as missing the new categories in the column {self.name!r}: {listing(unseen, 5)}.")
        return np.array([index.get(key, np.nan) for key in keys], dtype=np.float64)[at]


def infer_column(cells: pd.Series, notes: list[str]) -> Column | str:
    """Describe a column, or say why it is no input."""
    name = str(cells.name)
    if cells.dtype.kind in "cm":
        raise InputError(f"the column {name!r} has the type {cells.dtype}; convert it to real numbers")
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return _categories(cells, notes, declared=True)
    for form in {"M": ["date"], "b": ["truth"]}.get(cells.dtype.kind, ["number", "date"]):
        parsed = PARSERS[form](cells)
        if not parsed.bad.any():
            return _measured(name, form, _finite(parsed.values, name, notes))
        if parsed.share > 0.5 and _has_strays(cells, parsed):
            raise InputError(
                f"{first_cell(cells, parsed.bad)} is not a {form}, though most cells there are; correct it or leave "
                "the cell empty (if the column holds categories, start each with a letter)"
            )
        if form == "number" and _only_truths(cells):
            return _measured(name, "truth", truths(cells).values)
        if parsed.share > 0.2:
            notes.append(f"Did not read {name!r} as {form}s, because of cells like {first_cell(cells, parsed.bad)}.")
    return _categories(cells, notes)


def _has_strays(cells: pd.Series, parsed: Parsed) -> bool:
    """Whether a mostly numeric column's words are mistakes, and not categories (0, 1, 2, 3+) or parts of codes."""
    words, known = np.bincount(_distinct(cells[parsed.bad])[0]), np.unique(parsed.values[~np.isnan(parsed.values)])
    if len(known) <= 10 and not (np.rint(known) != known).any() and words.min() > 1 and len(cells) >= 3 * len(known):
        return False
    return parsed.share >= MOSTLY or len(words) <= 3


def _only_truths(cells: pd.Series) -> bool:
    return {*map(_key, _distinct(cells)[1])} <= {*TRUTHS, *MARKERS, "0", "1"}


def _finite(values: np.ndarray, name: str, notes: list[str]) -> np.ndarray:
    if (infinite := np.isinf(values)).any():
        notes.append(f"Treated as missing the infinite cells in the column {name!r}.")
        return np.where(infinite, np.nan, values)
    return values


def _measured(name: str, form: str, values: np.ndarray, levels: tuple[str, ...] = ()) -> Column | str:
    known = values[~np.isnan(values)]
    if not len(known):
        return "empty"
    low, high, missing = float(known.min()), float(known.max()), 1 - len(known) / len(values)
    size = max(-low, high)
    if high - low <= 1e-14 * size:  # Constant, to rounding.
        return Column(name, "binary" if form in ("text", "truth") else "number", form, low, 0.0, low, missing, levels)
    shrunk = known / size  # Squares of the values themselves could overflow.
    mean = float(shrunk.mean()) * size
    if ((known == low) | (known == high)).all():
        # Half the gap is the deviation of a balanced column. A rare value's own deviation would blow it up.
        first = known == known[0]
        typical = known[0] if 2 * first.sum() >= len(known) else known[~first][0]
        return Column(name, "binary", form, mean, high / 2 - low / 2, float(typical), missing, levels)
    return Column(name, "number", form, mean, float(shrunk.std()) * size, mean, missing)


def _categories(cells: pd.Series, notes: list[str], *, declared: bool = False) -> Column | str:
    name, (at, spellings) = str(cells.name), _distinct(cells)
    absent = set(MARKERS) - {"none"} - ({"-"} if "+" in spellings else set())
    counts: Counter[str] = Counter()
    spelt: dict[str, str] = {}
    for spelling, count in zip(spellings, np.bincount(at).tolist(), strict=True):
        if (key := _key(spelling)) not in absent:
            counts[key] += count
            spelt.setdefault(key, spelling)
    filled = counts.total()
    if not declared and filled:
        if sum(count for key, count in counts.items() if _LOCAL_DATE.fullmatch(key)) >= MOSTLY * filled:
            return _local_dates(cells)
        if 2 * len(counts) > filled and np.mean([len(key.split()) for key in counts]) >= 4:
            return FREE_TEXT
        if len(counts) > 0.9 * filled and filled >= 5:
            return "nearly every cell is different"
    keys = sorted(counts, key=lambda key: (-counts[key], key))
    levels = tuple(spelt[key] for key in keys)
    if len(levels) <= 2:
        return _measured(name, "text", Column(name, "binary", "text", levels=levels).read(cells, []), levels)
    if len(levels) > MAX_LEVELS:
        notes.append(f"The model tells apart the {MAX_LEVELS} commonest of the {len(levels):,} categories in {name!r}.")
    shares = tuple(counts[key] / filled for key in keys[:MAX_LEVELS])
    return Column(name, "category", "text", missing=1 - filled / len(cells), levels=levels, shares=shares)


def _local_dates(cells: pd.Series) -> Column | str:
    """Dates such as 01/02/2024, if only one order of day and month fits them all."""
    fitting = {form: parsed.values for form, parse in _ORDERS.items() if not (parsed := parse(cells)).bad.any()}
    if len(fitting) != 1:
        raise InputError(
            f"the column {str(cells.name)!r} holds dates such as {next(filter(None, _distinct(cells)[1]))!r}, whose "
            "day and month could be in either order; write them as 2024-12-31"
        )
    return _measured(str(cells.name), *fitting.popitem())


def _distinct(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each cell's index into the distinct texts, and those texts."""
    at, spellings = distinct(as_text(cells))
    return at, spellings.to_pylist()


def _key(text: str) -> str:
    """What the spellings of one category share: letter case, width, spacing and padding zeros do not count."""
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return cell_text(float(key)) if _DECIMAL.fullmatch(key) else key
