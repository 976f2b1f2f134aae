"""A table's rows, and the parts of a data set that they form."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from safeaug.table.roles import joined_kin


@dataclass(frozen=True, eq=False, repr=False)
class Rows:
    """Input cells, indexed by the row numbers that messages give, with a name and perhaps a label for each row.

    A name is the id column's cell, or else the row's position. Rows with equal `groups` belong together; "" marks one
    that is on its own. `origins` are the cells of a file of augmented copies that say what each was made from.
    """

    cells: pd.DataFrame
    names: Sequence[str]
    labels: Sequence[str] | None = None
    groups: Sequence[str] | None = None
    origins: Sequence[str] | None = None

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<{len(self):,} {'unlabeled' if self.labels is None else 'labeled'} rows>"

    def take(self, rows: np.ndarray | Sequence[int]) -> Rows:
        """The rows at `rows` (positions or a boolean mask), in that order."""
        chosen = np.arange(len(self))[rows].tolist()
        texts = (texts and [texts[at] for at in chosen] for texts in (self.labels, self.groups, self.origins))
        return Rows(self.cells.iloc[chosen], [self.names[at] for at in chosen], *texts)


@dataclass(frozen=True)
class Sheet:
    """A table's parts, each None when absent. Labelled rows without splits are `train`.

    `target` is the column that gave the labels. `numbered` says that they were integers or booleans in memory,
    which results should give back as such. `column` is the one that gave the texts, in a table of texts. `header`
    names all the columns but the target, inputs or not.
    """

    train: Rows | None = None
    val: Rows | None = None
    test: Rows | None = None
    unlabeled: Rows | None = None
    target: str | None = None
    numbered: bool = False
    notes: list[str] = field(default_factory=list)
    column: str | None = None
    header: tuple[str, ...] = ()


def join(parts: Sequence[Rows]) -> Rows:
    """The parts end to end, with the columns that all of them have; labelled only if all of them are."""
    if len(parts) == 1:
        return parts[0]
    first = parts[0].cells
    known = {name_key(name): name for name in first}

    def aligned(cells: pd.DataFrame) -> pd.DataFrame:
        if cells.shape[1] == first.shape[1] and (is_bare(cells) or is_bare(first)):
            return cells.set_axis(first.columns, axis=1)
        return cells.rename(columns=lambda name: name if name in first else known.get(name_key(name), name))

    names = [name for part in parts for name in part.names]
    labels = [label for part in parts for label in part.labels or ()]
    cells = pd.concat([aligned(part.cells) for part in parts], join="inner")
    return Rows(cells, names, labels if len(labels) == len(names) else None, *joined_kin(parts))


def is_bare(cells: pd.DataFrame) -> bool:
    """Whether the columns have no names, as those of an array."""
    return cells.columns.dtype.kind == "i" and cells.columns.equals(pd.RangeIndex(cells.shape[1]))


def name_key(name: object) -> str:
    """What the spellings of a column's name share: letter case and the way words are parted do not count."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", str(name)).casefold()).strip()
