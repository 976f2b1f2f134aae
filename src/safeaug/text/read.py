"""From whatever the user gave to texts: a table with a column of them, a file with one to a line, or a list."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from safeaug.core.errors import InputError, listing
from safeaug.table import files, read, roles
from safeaug.table.rows import Rows, Sheet, name_key
from safeaug.text.conll import is_conll

TEXT = "text"
"""The name of the one input column in every `Rows` from here."""
MAX_CHARACTERS = 1_000_000

_NAMES = re.compile(
    r"(.*[ -])?(texts?|sentences?|reviews?|tweets?|messages?|utterances?|questions?|query|documents?|abstract|sms)"
)
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_PATH = re.compile(r"\S+\.(csv|tsv|txt|jsonl?|parquet|xlsx?|gz)|[.~]{0,2}[/\\]\S+", re.IGNORECASE)
_PROSE_WORDS, _LONG_WORDS = 3, 12
_MOST_OTHERS = 3


def holds_texts(data: object, target: str | None = None, group: str | None = None) -> bool:
    """Whether a table or a list holds texts, and not values or paths of images. Only a file's start is read.

    >>> holds_texts((["a fine film", "a dull one"], [1, 0])), holds_texts(["cat.png", "dog.png"])
    (True, False)
    """
    if isinstance(data, str | os.PathLike):
        table = read.start(Path(os.path.expanduser(data)))  # noqa: PTH111 (Path's raises for a name like ~draft)
    elif isinstance(table := _as_table(data), tuple):
        table = table[0]
    if not isinstance(table, pd.DataFrame):
        return False
    table = table.iloc[: files.SAMPLE_ROWS]
    if any(roles.holds_paths(files.texts(cells)) for _, cells in table.items()):
        return False
    taken = {name_key(name) for name in (target, group) if name is not None}
    names = [name for name in table if name_key(name) not in taken and roles.is_input(name, labeled=target is None)]
    prose = [name for name in names if _is_prose(table[name])]
    if not prose:
        return len(names) == 1 and bool(_NAMES.fullmatch(name_key(names[0]))) and _is_words(table[names[0]])
    # Beside many measurements, a column of remarks is an aside.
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
    filled = np.array([bool(text.strip()) for text in whole.rows.cells[TEXT]])
    if not filled.any():
        raise InputError(f"the column {column!r} holds no text; name another with --text")
    if not filled.all():
        notes.append(f"Left out {(~filled).sum():,} rows that have no text.")
        whole = whole._replace(rows=whole.rows.take(filled), roles=whole.roles[filled])
    return replace(read.parted(whole, _as_table(data), notes), column=column)


def locate_inputs(data: object, *, usual: str | None = None, skip_test: bool = False) -> Rows:
    """Every text of `data`, or `data` itself as one text, in order. Without an id column, a text is its own name."""
    single = isinstance(data, str) and not (skip_test or os.path.exists(data) or _PATH.fullmatch(data))  # noqa: PTH110
    table, _ = read.open_table(read.unpaired(_as_table([data] if single else data))[0], [])
    names = [name for name in table if roles.is_input(name) or name_key(name) == name_key(usual)] or list(table)
    cells = _cells(table[_text_column(table[names], usual)])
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
    if isinstance(data, str | os.PathLike) and is_conll(Path(data)):
        raise InputError(
            f"{data} tags each token, which only augment and preview take; give a table of texts and labels"
        )
    if need_labels and (_is_list(data) or (isinstance(data, str | os.PathLike) and files.suffix(Path(data)) == ".txt")):
        raise InputError("the texts have no labels; give a table with a column of each, or a pair (texts, labels)")
    whole = read.read_whole(_as_table(data), notes, target=target, group=group, need_labels=need_labels)
    inputs = list(whole.rows.cells)
    column = _text_column(whole.table[inputs], usual) if column is None else files.find_column(whole.table, column)
    if column in (whole.target, group):
        raise InputError(f"the column {column!r} cannot be both the text and the target or group; name another")
    if need_labels and (unused := [name for name in inputs if name != column]):
        notes.append(f"The model reads the column {column!r} alone, and not {listing(unused)}.")
    return whole._replace(rows=replace(whole.rows, cells=_cells(whole.table[column]))), column


def _as_table(data: Any) -> Any:
    """Lines of a file, or texts in memory, as a DataFrame; with labels, as a pair. Anything else stays as it is."""
    if isinstance(data, str | os.PathLike):
        path = Path(os.path.expanduser(data))  # noqa: PTH111
        return _frame(files.read_lines(path)) if files.suffix(path) == ".txt" else data
    if isinstance(data, tuple | list) and len(data) == 2 and _is_list(data[0]) and not isinstance(data[1], str):
        return _frame(data[0]), data[1]
    return _frame(data) if _is_list(data) else data


def _is_list(data: Any) -> bool:
    if not isinstance(data, list | tuple | np.ndarray | pd.Series) or getattr(data, "ndim", 1) != 1:
        return False
    return pd.api.types.infer_dtype(np.fromiter(data, object)[: files.SAMPLE_ROWS]) == "string"


def _frame(texts: Any) -> pd.DataFrame:
    return pd.DataFrame({TEXT: pd.Series(np.fromiter(texts, object), dtype=object).map(_encodable)})


def _encodable(text: Any) -> Any:
    return text.encode(errors="replace").decode() if isinstance(text, str) else text


def _cells(column: pd.Series) -> pd.DataFrame:
    cells = column.to_numpy(dtype=object, na_value=None).tolist()
    texts = [cell if isinstance(cell, str) else files.cell_text(cell) for cell in cells]
    if max(map(len, texts)) > MAX_CHARACTERS:
        row = column.index[np.argmax([len(text) for text in texts])]
        raise InputError(f"the text in row {row} has more than {MAX_CHARACTERS:,} characters; cut it into parts")
    return pd.DataFrame({TEXT: texts}, index=column.index, dtype=object)


def _text_column(table: pd.DataFrame, usual: str | None) -> str:
    """The `usual` column, the only one, the only one of sentences, or the one among those that is named like a text."""
    if named := [name for name in table if usual is not None and name_key(name) == name_key(usual)]:
        return named[0]
    sample = table.iloc[: files.SAMPLE_ROWS]
    names = [name for name in table if _is_prose(sample[name])] or list(table)
    for pattern in (".*", TEXT, _NAMES):
        if len(named := [name for name in names if re.fullmatch(pattern, name_key(name))]) == 1:
            return named[0]
    raise InputError(f"cannot tell which column holds the texts: {listing(names) or 'there is none'}; use --text")


def _is_words(cells: pd.Series) -> bool:
    filled = list(filter(None, files.texts(cells)))
    return 2 * sum(any(map(str.isalpha, cell)) for cell in filled) > len(filled)


def _is_prose(cells: pd.Series) -> bool:
    """Whether the cells are mostly different, and of several words."""
    filled = list(filter(None, files.texts(cells)))
    return _is_words(cells) and 4 * len(set(filled)) > len(filled) and _words(cells) >= _PROSE_WORDS


def _words(cells: pd.Series) -> float:
    """The mean number of words. In scripts without spaces, two characters count as one."""
    return float(np.mean([len(cell.split()) + len(_UNSPACED.findall(cell)) / 2 for cell in files.texts(cells) if cell]))
