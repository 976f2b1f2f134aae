"""Cells as people write them, read as numbers, dates or truth values."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from safeaug.core.errors import InputError
from safeaug.table.cells import SAMPLE_ROWS, texts

MARKERS = (
    *("", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "\\n", "--", *"?.-–\u2014"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
)
"""What stands for a missing cell, in lower case."""
TRUTHS = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}

_DECORATION = r"^(USD|EUR|GBP|CHF|US|R)\s*\p{Sc}|^(USD|EUR|GBP|CHF)\s|\s(USD|EUR|GBP|CHF)$|\p{Sc}|%$"
_NEGATIVE = r"^\(\s*(.*\d)\s*\)$|^(.*\d)-$|^-\p{Zs}+"
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_DATES = (
    r"^\d{4}[-/]\d\d?[-/]\d\d?([T ]\d\d?:\d\d.*)?$",
    r"(?i)^(\d\d?[- ][a-z]{3,9}[- ](\d\d|\d{4})|[a-z]{3,9}\.? \d\d?,? \d{4})( \d\d?:\d\d.*)?$",
)
_DOTTED = r"^(\d\d?)\.(\d\d?)\.(\d{4})\b"
_EITHER_ORDER = r"^(\d\d?)[-/](\d\d?)[-/](\d{4})( \d\d?:\d\d.*)?$"
_FULL_WIDTH = r"^[\x{ff01}-\x{ff5e}.,-]+$"
_OTHER = {".": ",", ",": "."}


class Parsed(NamedTuple):
    """A column's values, NaN where a cell is missing or `bad` (filled with something else)."""

    values: np.ndarray
    bad: np.ndarray

    @property
    def share(self) -> float:
        """The share of the filled cells that were read."""
        read = np.count_nonzero(~np.isnan(self.values))
        return float(read / (read + np.count_nonzero(self.bad))) if self.bad.any() else 1.0


def is_numeric(column: pd.Series) -> bool:
    """Whether the column's type is one of real numbers or of booleans."""
    return column.dtype.kind in "biuf"


def as_text(column: pd.Series) -> Any:
    """A column as an Arrow array of stripped text, "" where it is empty."""
    if isinstance(column.dtype, pd.ArrowDtype | pd.StringDtype) and pd.api.types.is_string_dtype(column.dtype):
        return pc.utf8_trim_whitespace(pc.fill_null(pa.array(column.array), ""))
    return pa.array(texts(column), pa.string())


def distinct(cells: Any) -> tuple[np.ndarray, Any]:
    """Each of the Arrow `cells` as an index into the distinct ones, and those."""
    spellings = pc.unique(cells)
    return np.asarray(pc.index_in(cells, spellings)), spellings


def decimal_mark(table: pd.DataFrame, separator: str | None) -> str | None:
    """The table's decimal mark, from its first cells or else from the file's `separator`.

    Returns "." or ","; ";" for a semicolon file that shows neither; and None when nothing tells.
    """
    head = table.iloc[:SAMPLE_ROWS, :SAMPLE_ROWS]
    cells = [cell for _, column in head.items() if not is_numeric(column) for cell in texts(column)]
    return _evident_mark(_undecorated(pa.array(cells, pa.string()))) or {",": ".", ";": ";"}.get(separator or "")


def numbers(column: pd.Series, mark: str | None = None) -> Parsed:
    """Read a column as numbers. Its own cells tell the decimal mark if they can, and otherwise `mark` does.

    >>> numbers(pd.Series(["1.234,5", "€ 2,5", "n/a", "(3)"])).values.tolist()
    [1234.5, 2.5, nan, -3.0]
    """
    if is_numeric(column):
        return Parsed(column.to_numpy(np.float64, na_value=np.nan), np.zeros(len(column), bool))
    cells = as_text(column)
    cells = pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(MARKERS)), None, cells)
    commas = mark in (",", ";")
    if not (commas and pc.any(pc.match_substring(cells, ".")).as_py()):
        with suppress(pa.ArrowInvalid):  # Plain numbers, which most columns hold, need none of the patterns below.
            plain = pc.replace_substring(cells, ",", ".") if commas else cells
            return Parsed(_floats(plain), np.zeros(len(column), bool))
    at, spellings = distinct(cells)
    bare = _undecorated(spellings)
    known = _evident_mark(bare) or (mark if mark in _OTHER else None)
    mark = known or ("," if commas else ".")
    ungrouped = pc.replace_substring(pc.replace_substring(bare, _OTHER[mark], ""), ",", ".")
    values = _floats(pc.if_else(pc.match_substring_regex(bare, _number(mark)), ungrouped, None))
    percent, bad = _flags(pc.ends_with(spellings, "%")), np.isnan(values) & _flags(pc.is_valid(spellings))
    if percent.any() and not bad.any() and (unsigned := ~percent & (abs(values) > 1)).any():
        raise InputError(
            f"{first_cell(column, unsigned[at])} has no % sign, though {first_cell(column, percent[at])} has; "
            "write it in every cell or in none"
        )
    parsed = Parsed(np.where(percent, values / 100, values)[at], bad[at])
    doubtful = _flags(pc.match_substring_regex(bare, _EITHER)) & _flags(pc.match_substring(bare, _OTHER[mark]))
    if not known and doubtful.any() and parsed.share > 0.5:  # Among words, such a cell is one more word.
        raise InputError(
            f"cannot tell whether {first_cell(column, doubtful[at])} has decimals or thousands; "
            "write numbers without thousands separators"
        )
    return parsed


def dates(column: pd.Series, day_first: bool | None = None) -> Parsed:
    """Read a column of dates and times as days since 1970, in UTC where they name a zone.

    ISO dates are read, and others whose day and month cannot be confused: 31.12.2024, 31 Dec 2024, Dec 31, 2024.
    Those like 01/02/2024 are read if `day_first` says how.
    """
    if column.dtype.kind == "M":
        moments, filled = pd.to_datetime(column, utc=True), column.notna().to_numpy()
    else:
        at, cells = distinct(as_text(column))
        cells = pc.replace_substring_regex(cells, _DOTTED, r"\3-\2-\1")  # pandas would also let 12.31.2024 pass.
        iso, spelt = (pc.if_else(pc.match_substring_regex(cells, form), cells, None).to_pandas() for form in _DATES)
        moments = _moments(iso, format="ISO8601")
        others = _moments(spelt, format="mixed", dayfirst=True)
        if day_first is not None:
            ordered = pc.replace_substring_regex(cells, _EITHER_ORDER, r"\3-\2-\1\4" if day_first else r"\3-\1-\2\4")
            local = pc.if_else(pc.equal(ordered, cells), None, ordered).to_pandas()
            others = others.fillna(_moments(local, format="mixed"))
        moments, filled = moments.fillna(others).iloc[at], ~_missing(cells)[at]
    days = (moments.dt.tz_localize(None).to_numpy("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    return Parsed(days, np.isnan(days) & filled)


def truths(column: pd.Series) -> Parsed:
    """Read a column of true and false, yes and no, or numbers."""
    if is_numeric(column):
        return numbers(column)
    words = pc.index_in(pc.ascii_lower(as_text(column)), pa.array(list(TRUTHS)))
    said = _floats(pa.array(list(TRUTHS.values())).take(words))
    rest = numbers(column)
    return Parsed(np.where(np.isnan(said), rest.values, said), rest.bad & np.isnan(said))


def is_missing(column: pd.Series) -> np.ndarray:
    """Which cells are empty, or hold one of the `MARKERS`."""
    return column.isna().to_numpy() if is_numeric(column) else _missing(as_text(column))


def first_cell(column: pd.Series, where: np.ndarray) -> str:
    """The first of the cells `where`, for a message."""
    at = int(np.argmax(where))
    return f"{texts(column.iloc[at : at + 1])[0]!r:.60} in row {column.index[at]} of the column {column.name!r}"


def _moments(cells: pd.Series, **spelling: Any) -> pd.Series:
    return pd.to_datetime(cells, utc=True, errors="coerce", **spelling).dt.as_unit("us")


def _number(mark: str) -> str:
    """The pattern of a number with this decimal mark, whose digits may be grouped in the Western or Indian way."""
    whole = rf"(\d+|[1-9]\d{{0,2}}([{_OTHER[mark]}]\d{{2,3}})*[{_OTHER[mark]}]\d{{3}})"
    return rf"(?i)^[-+]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf(inity)?)$"


def _undecorated(cells: Any) -> Any:
    """Without currency and percent signs, spaces and apostrophes between thousands, or accountants' brackets."""
    cells = pc.if_else(pc.match_substring_regex(cells, _FULL_WIDTH), pc.utf8_normalize(cells, "NFKC"), cells)
    cells = pc.replace_substring(pc.replace_substring_regex(cells, _DECORATION, ""), "−", "-")
    cells = pc.replace_substring_regex(pc.utf8_trim_whitespace(cells), _NEGATIVE, r"-\1\2")
    return pc.replace_substring_regex(cells, "[\\p{Zs}'\u2019](\\d{3})\\b", r"\1")


def _evident_mark(cells: Any) -> str | None:
    """The mark under which more of the cells are numbers, if there is one."""
    points, commas = (np.count_nonzero(_flags(pc.match_substring_regex(cells, _number(mark)))) for mark in ".,")
    return None if points == commas else ".,"[bool(commas > points)]


def _missing(cells: Any) -> np.ndarray:
    return _flags(pc.is_in(pc.ascii_lower(cells), pa.array(MARKERS)))


def _flags(array: Any) -> np.ndarray:
    return np.asarray(pc.fill_null(array, False))


def _floats(array: Any) -> np.ndarray:
    return np.asarray(pc.cast(array, pa.float64()))
