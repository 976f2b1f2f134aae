"""From whatever the user gave to texts: a table with a column of them, a file with one to a line, or a list."""

import os
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from safeaug.core.errors import InputError, listing
from safeaug.core.paths import expanded
from safeaug.table import given, read, roles
from safeaug.table.cells import SAMPLE_ROWS, cell_text, find_column, texts
from safeaug.table.files import is_table
from safeaug.table.opening import read_lines, suffix
from safeaug.table.rows import Rows, Sheet, name_key
from safeaug.text.conll import is_conll

TEXT = "text"
"""The name of the one input column in every `Rows` from here."""
MAX_CHARACTERS = 1_000_000

_NAMES = re.compile(
    r"(.*[ -])?(texts?|sentences?|reviews?|tweets?|messages?|utterances?|questions?|query|documents?|abstract|sms)"
)
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_WORD = re.compile(r"[^\W\d_]\S*")
_PATH = re.compile(r"[^\s/\\:]*[/\\]\S*|\S+\.(json|xls|gz)", re.IGNORECASE)
_PROSE_WORDS, _LONG_WORDS = 3, 12
_MOST_OTHERS = 3
_MOST_COLUMNS = 50  # A wider table is of values, and is slow to look through.


def holds_texts(data: object, target: str | None = None, group: str | None = None) -> bool:
    """Whether a table or a list holds texts, and not values or images. For a file, give its `table.given.start`.

    >>> holds_texts((["a fine film", "a dull one"], [1, 0])), holds_texts(["cat.png", "dog.png"])
    (True, False)
    """
    if isinstance(table := _as_table(data), tuple):
        table = table[0]
    if not isinstance(table, pd.DataFrame) or table.shape[1] > _MOST_COLUMNS:
        return False
    table = table.iloc[:SAMPLE_ROWS]
    if any(roles.holds_images(cells) for _, cells in table.items()):
        return False
    taken = {name_key(name) for name in (target, group) if name is not None}
    names = [name for name in table if name_key(name) not in taken and roles.is_input(name, labeled=target is None)]
    # Among other inputs, a column that is mostly empty holds remarks.
    filled = [name for name in names if len(names) == 1 or 2 * sum(map(bool, texts(table[name]))) > len(table)]
    prose = [name for name in filled if _is_prose(table[name])]
    if not prose:
        return len(names) == 1 and bool(_NAMES.fullmatch(name_key(names[0]))) and not _is_numeric(table[names[0]])
    others = len(names) - len(prose)
    plain = any(_NAMES.fullmatch(name_key(name)) or _words(table[name]) >= _LONG_WORDS for name in prose)
    return not others or (plain and others <= _MOST_OTHERS)


def locate(
    data: object,
    *,
    target: str | None = None,
    group: str | None = None,
    column: str | None = None,
    usual: str | None = None,
) -> Sheet:
    """As `table.read.locate`. The texts are in `column`, or in `usual` if it is there. Rows without one are left out.

    >>> locate((["a fine film", " ", "a dull one"], ["good", "bad", "bad"])).train.labels
    ['good', 'bad']
    """
    notes: list[str] = []
    whole, column = read_whole(data, notes, target=target, group=group, column=column, need_labels=True, usual=usual)
    if not (filled := with_text(whole, column)).all():
        notes.append(f"Left out {(~filled).sum():,} rows that have no text.")
        whole = whole._replace(rows=whole.rows.take(filled), roles=whole.roles[filled])
    return replace(read.parted(whole, _as_table(data), notes), column=column)


def locate_inputs(data: object, *, usual: str | None = None, skip_test: bool = False) -> Rows:
    """Every text of `data`, or `data` itself as one text, in order. Without an id column, a text is its own name."""
    single = isinstance(data, str) and not (skip_test or _is_path(data))
    table, _ = given.open_table(given.unpaired(_as_table([data] if single else data))[0], [])
    names = [name for name in table if roles.is_input(name) or name_key(name) == name_key(usual)] or list(table)
    cells = _cells(table[_text_column(table[names], usual, data)])
    rows = Rows(cells, read.row_names(table) if any(map(roles.is_id, table)) else cells[TEXT].tolist())
    return read.without_test(rows, table, data) if skip_test else rows


def read_whole(
    data: object,
    notes: list[str],
    *,
    target: str | None,
    group: str | None,
    column: str | None,
    need_labels: bool,
    usual: str | None = None,
) -> tuple[read.Whole, str]:
    """As `table.read.read_whole`, with the texts as the rows' only cells; and the name of the column that held them."""
    if is_conll(data):
        raise InputError(
            f"{data} tags each token, which only augment and preview take; give a table of texts and labels"
        )
    if need_labels and (_is_list(data) or (isinstance(data, str | os.PathLike) and suffix(Path(data)) == ".txt")):
        raise InputError("the texts have no labels; give a table with a column of each, or a pair (texts, labels)")
    whole = read.read_whole(_as_table(data), notes, target=target, group=group, need_labels=need_labels)
    inputs = list(whole.rows.cells)
    if column is None:
        column = _text_column(whole.table[inputs], usual, data if whole.target is None else None)
    else:
        column = find_column(whole.table, column)
    if column in (whole.target, group):
        raise InputError(f"the column {column!r} cannot be both the text and the target or group; name another")
    if need_labels and (unused := [name for name in inputs if name != column]):
        notes.append(f"The model reads the column {column!r} alone, and not {listing(unused)}.")
    return whole._replace(rows=replace(whole.rows, cells=_cells(whole.table[column]))), column


def with_text(whole: read.Whole, column: str) -> np.ndarray:
    """Which rows have a text. At least one must."""
    filled = np.array([bool(text.strip()) for text in whole.rows.cells[TEXT]])
    if not filled.any():
        raise InputError(f"the column {column!r} holds no text; name another with --text")
    return filled


def _is_path(text: str) -> bool:
    named = is_table(Path(text)) or suffix(Path(text)) == ".txt"
    return named or os.path.exists(text) or bool(_PATH.fullmatch(text))  # noqa: PTH110 (Path's raises for a long name)


def _as_table(data: Any) -> Any:
    """Lines of a file, or texts in memory, as a DataFrame; with labels, as a pair. Anything else stays as it is."""
    if isinstance(data, str | os.PathLike):
        path = expanded(data)
        return _frame(read_lines(path)) if suffix(path) == ".txt" else data
    if isinstance(data, list) and len(data) > 2 and all(isinstance(one, tuple) and len(one) == 2 for one in data):
        data = tuple(zip(*data, strict=True))
    if isinstance(data, tuple | list) and len(data) == 2 and _is_list(data[0]) and not isinstance(data[1], str):
        return _frame(data[0]), data[1]
    if isinstance(data, list) and data and all(isinstance(one, dict) for one in data):
        return pd.DataFrame(data)
    return _frame(data) if _is_list(data) else data


def _is_list(data: Any) -> bool:
    if not isinstance(data, list | tuple) and (getattr(data, "ndim", 0) != 1 or not pd.api.types.is_list_like(data)):
        return False
    return pd.api.types.infer_dtype(np.fromiter(islice(data, SAMPLE_ROWS), object)) == "string"


def _frame(items: Any) -> pd.DataFrame:
    return pd.DataFrame({TEXT: pd.Series(np.fromiter(items, object), dtype=object).map(_encodable)})


def _encodable(text: Any) -> Any:
    return text.encode(errors="replace").decode() if isinstance(text, str) else text


def _cells(column: pd.Series) -> pd.DataFrame:
    cells = column.to_numpy(dtype=object, na_value=None).tolist()
    cells = [cell if isinstance(cell, str) else cell_text(cell) for cell in cells]
    if max(map(len, cells)) > MAX_CHARACTERS:
        row = column.index[np.argmax([len(text) for text in cells])]
        raise InputError(f"the text in row {row} has more than {MAX_CHARACTERS:,} characters; cut it into parts")
    return pd.DataFrame({TEXT: cells}, index=column.index, dtype=object)


def _text_column(table: pd.DataFrame, usual: str | None, data: object) -> str:
    """The `usual` column, the only one of sentences, or the one that is named like a text.

    `data` is where the table came from, if nothing shows that it has a header.
    """
    if named := [name for name in table if usual is not None and name_key(name) == name_key(usual)]:
        return named[0]
    prose = [name for name in table if _is_prose(table[name].iloc[:SAMPLE_ROWS])]
    if table.shape[1] == len(prose) == 1 and isinstance(data, str | os.PathLike) and len(str(prose[0]).split()) > 2:
        raise InputError(
            f"the column of texts in {data} is named {prose[0]!r:.80}, which looks like a text itself; "
            "add a first row that names the columns, or use --text"
        )
    names = prose or [name for name in table if usual is None or _NAMES.fullmatch(name_key(name))]
    for pattern in (".*", TEXT, _NAMES):
        if len(named := [name for name in names if re.fullmatch(pattern, name_key(name))]) == 1:
            return named[0]
    remedy = "use --text" if usual is None else f"name it {usual!r}"
    raise InputError(f"cannot tell which column holds the texts: {listing(names or list(table))}; {remedy}")


def _is_numeric(cells: pd.Series) -> bool:
    return pd.to_numeric(pd.Series(texts(cells)), errors="coerce").notna().mean() > 0.5


def _is_prose(cells: pd.Series) -> bool:
    """Whether the cells are mostly different, and of several words."""
    filled = list(filter(None, texts(cells)))
    return 4 * len(set(filled)) > len(filled) and _words(cells) >= _PROSE_WORDS


def _words(cells: pd.Series) -> float:
    """The mean number of words. In scripts without spaces, two characters count as one."""
    filled = filter(None, texts(cells))
    return float(np.mean([len(_WORD.findall(cell)) + len(_UNSPACED.findall(cell)) / 2 for cell in filled]))
