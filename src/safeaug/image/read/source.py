"""Images that were found but not decoded, and the parts of a data set that they form."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeGuard

import numpy as np
from PIL import Image

from safeaug.core.stream import Stream, concatenate, select
from safeaug.table.labels import as_values
from safeaug.table.roles import joined_kin

Item = str | memoryview | Image.Image | np.ndarray
"""A file's path, a view of its bytes, a PIL image, or (H, W, C) pixels of uint8 or uint16."""


@dataclass(frozen=True, eq=False, repr=False)
class Source:
    """Images that were found but not decoded, each with a name (its path or row number) and perhaps a class name.

    Images with equal `groups` belong together; "" marks one that is on its own. For augmented copies, `origins`
    holds the row that each was made from.
    """

    items: list[Item] | np.ndarray
    names: Sequence[str]
    labels: Sequence[str] | None = None
    groups: Sequence[str] | None = None
    origins: Sequence[str] | None = None

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<Source of {len(self):,} {'unlabeled' if self.labels is None else 'labeled'} images>"

    @property
    def paths(self) -> list[Path] | None:
        """The images' files, or None unless every image is a file."""
        return [Path(name) for name in self.names] if all(isinstance(item, str) for item in self.items) else None

    @property
    def numbered(self) -> bool:
        """Whether these are in-memory images with integer or boolean labels, which results should give back as such."""
        names = [*set(self.labels or ()) - {""}]
        return bool(self.labels) and as_values(names) is not None and not isinstance(self.items[0], str)

    def take(self, rows: np.ndarray) -> "Source":
        """The images at `rows` (positions or a boolean mask), in that order."""
        positions = np.flatnonzero(rows) if np.asarray(rows).dtype == bool else np.asarray(rows, np.intp)
        chosen = positions.tolist()
        items = select(self.items, positions) if stacked(self.items) else [self.items[row] for row in chosen]
        texts = (texts and [texts[row] for row in chosen] for texts in (self.labels, self.groups, self.origins))
        return Source(items, [self.names[row] for row in chosen], *texts)


@dataclass(frozen=True)
class Catalogue:
    """A data set's parts, each None when absent, and notes for the user. Labeled data without splits is `train`."""

    train: Source | None = None
    val: Source | None = None
    test: Source | None = None
    unlabeled: Source | None = None
    notes: list[str] = field(default_factory=list)


Part = tuple[str, Source]
"""What a reader finds: a value of `table.roles.ROLES`, and images among which the label "" marks an unlabeled one."""


def stacked(items: object) -> TypeGuard[np.ndarray]:
    """Whether these images are one array, or a stream that stands for one."""
    return isinstance(items, np.ndarray | Stream)


def source_of(items: Sequence[Item] | np.ndarray, labels: Sequence[str] | None = None) -> Source:
    """Name files by their paths and other images by their row numbers."""
    if stacked(items):
        return Source(items, list(map(str, range(len(items)))), labels)
    return Source(list(items), [item if isinstance(item, str) else str(row) for row, item in enumerate(items)], labels)


def join(sources: Sequence[Source]) -> Source:
    """The sources end to end, labeled only if all of them are. A single one is not copied."""
    if len(sources) == 1:
        return sources[0]
    arrays = [source.items for source in sources if stacked(source.items)]
    stackable = len(arrays) == len(sources) and len({(array.shape[1:], array.dtype) for array in arrays}) == 1
    items = concatenate(arrays) if stackable else [item for source in sources for item in source.items]
    names = [name for source in sources for name in source.names]
    labels = [label for source in sources for label in source.labels or ()]
    return Source(items, names, labels if len(labels) == len(names) else None, *joined_kin(sources))
