"""Augmented copies of texts or of CoNLL sentences, as a file or as a preview."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import category

import numpy as np
import pandas as pd

from safeaug.core.errors import InputError, listing
from safeaug.core.policy import Policy
from safeaug.table.cells import SAMPLE_ROWS
from safeaug.table.opening import suffix
from safeaug.table.roles import ORIGIN
from safeaug.table.saving import check_room, write_table
from safeaug.table.write import training_rows
from safeaug.text import conll, conll_copies
from safeaug.text.differences import differences
from safeaug.text.read import TEXT, read_whole, with_text

PolicyOf = Callable[[list[Any]], Policy]
"""Gives the policy for these texts, from which it may take statistics."""

_PREVIEW_TEXTS, _PREVIEW_COPIES, _PREVIEW_STRETCH, _PREVIEW_WIDTH = 8, 3, 160, 1000
_MARKS = {"same": "{}", "removed": "[-{}-]", "added": "{{+{}+}}"}


class Texts(NamedTuple):
    """The training rows as given, the names of two of their columns, and what those hold."""

    table: pd.DataFrame
    column: str
    target: str | None
    texts: list[str]
    labels: Sequence[str] | None

    def rows(self, texts: Sequence[str], sources: Any, origins: Any) -> pd.DataFrame:
        """The rows at `sources`, with other texts."""
        rows = self.table.iloc[sources].reset_index(drop=True)
        rows[self.column], rows[ORIGIN] = pd.Series(texts, dtype=object), origins
        return rows

    def write(self, made: Iterable[pd.DataFrame], path: Path, originals: bool) -> None:
        """Write results of `rows` to a table, or their texts to a .txt."""
        frames = chain([self.table.assign(**{ORIGIN: ""})] * originals, made)
        if path.suffix != ".txt":
            return write_table(frames, path)
        if self.table.shape[1] > 1:
            raise InputError(f"{path.name} has no place for the labels or other columns; write a table, such as a .csv")
        return write_lines((text for frame in frames for text in frame[self.column].astype(str)), path)


def read_texts(data: object, notes: list[str], *, target: str | None, group: str | None, column: str | None) -> Texts:
    """The training rows that have a text."""
    whole, column = read_whole(data, notes, target=target, group=group, column=column, need_labels=False)
    if isinstance(data, str | PathLike) and suffix(Path(data)) == ".txt" and _has_columns(whole.rows.cells[TEXT]):
        raise InputError(f"the lines of {data} have labels or tags, which an op would edit; name it .tsv or .conll")
    table, rows = training_rows(whole, notes, with_text(whole, column))
    return Texts(table, column, whole.target, rows.cells[TEXT].tolist(), rows.labels)


def _has_columns(lines: pd.Series) -> bool:
    return lines.iloc[:SAMPLE_ROWS].str.contains(r"\S\t+\S| (?:O|[BI]-\S+)$").mean() > 0.8


def write_copies(
    data: Any,
    policy_of: PolicyOf,
    path: Path,
    *,
    copies: int,
    originals: bool,
    seed: int,
    notes: list[str],
    **names: Any,
) -> None:
    """Write `copies` rounds of copies. A table is as `table.write.write_copies` makes it. `names` are of columns."""
    if conll.is_conll(data):
        if path.suffix not in conll.SUFFIXES:
            raise InputError(f"cannot write CoNLL to {path.name}; end its name with one of {listing(conll.SUFFIXES)}")
        sentences = _read_conll(data, names)
        policy = policy_of([sentence.tokens for sentence in sentences])
        rounds = (conll_copies.copies(policy, sentences, seed=seed, view=view) for view in range(copies))
        return conll.write_conll(chain(sentences * originals, chain.from_iterable(rounds)), path)
    found = read_texts(data, notes, **names)
    policy, every = policy_of(found.texts), np.arange(len(found.texts))
    if path.suffix != ".txt":
        check_room(path, (copies + originals) * len(every), found.table.shape[1] + 1)
    made = (found.rows(policy(found.texts, seed=seed, view=view), every, every) for view in range(copies))
    return found.write(made, path, originals)


def write_lines(texts: Iterable[str], path: Path) -> None:
    """One text to a line, so a line break inside one becomes a space."""
    with path.open("w", encoding="utf-8") as file:
        file.writelines(text.replace("\r", " ").replace("\n", " ") + "\n" for text in texts)


def preview(data: Any, policy_of: PolicyOf, *, seed: int, **names: Any) -> str:
    """A few texts, each above the first copies that `write_copies` makes of it."""
    labels = None
    if conll.is_conll(data):
        sentences = _read_conll(data, names)
        examples: list[Any] = [sentence.tokens for sentence in sentences]
    else:
        *_, examples, labels = read_texts(data, [], group=None, **names)
    policy, chosen = policy_of(examples), np.unique(np.linspace(0, len(examples) - 1, _PREVIEW_TEXTS).astype(int))
    versions = [[examples[row] for row in chosen]]
    tags = [[sentences[row].marks for row in chosen]] if conll.is_conll(data) else []
    for view in range(_PREVIEW_COPIES):
        made = policy(versions[0], *tags, seed=seed, index=chosen, view=view)
        versions.append(made[0] if tags else made)
    return "\n\n".join(
        shown(row, labels and labels[row], *(map(" ".join, texts) if tags else texts))
        for row, *texts in zip(chosen, *versions, strict=True)
    )


def shown(row: int, label: Any, text: str, *copies: str) -> str:
    """A text above its copies, with their edits marked.

    >>> print(shown(3, "good", "a fine film", "a fine flim"))
    row 3 (good)
      a fine film
      a fine [-film-]{+flim+}
    """
    marked = (
        "".join(_MARKS[kind].format(_short(part, _PREVIEW_STRETCH)) for kind, part in differences(text, copy))
        if copy != text
        else "(unchanged)"
        for copy in copies
    )
    lines = [f"row {row}" + f" ({label})" * bool(label), *(f"  {line}" for line in (text, *marked))]
    return "\n".join(_short(line, _PREVIEW_WIDTH) for line in lines)


def _read_conll(path: Any, names: dict[str, Any]) -> list[conll.Sentence]:
    if any(name is not None for name in names.values()):
        raise InputError("the columns of a CoNLL file have no names; leave out --text, --target and --group")
    return conll.read_conll(path)


def _short(text: str, most: int) -> str:
    """Without its middle if it is long, and without characters that would act on a terminal."""
    text = text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"
    return "".join(" " if category(letter) in ("Cc", "Cs", "Zl", "Zp") else letter for letter in text)
