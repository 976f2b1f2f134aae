"""What a table's columns are for: labels, splits, groups, ids or images."""

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from safeaug.core.errors import InputError, listing
from safeaug.table.cells import SAMPLE_ROWS, cell_text, texts

if TYPE_CHECKING:
    import pandas as pd

TASKS = ("auto", "classification", "regression")
ORIGIN = "safeaug_origin"
"""The column in which a file of augmented copies records each copy's source."""

_LABEL = re.compile(r"(label|class|target|category)(s|es)?([-_ ]?(name|id))?|y", re.IGNORECASE)
_ID = re.compile(r"(?i:(.*[-_. ])?(id|uuid)|index|idx|row[-_. ]?names|__index_level_\d+__)|.*[a-z]I[dD]|Unnamed: 0")
_SPLIT = re.compile(r"(data[-_ ]?)?(split|set)s?|subset|partition|phase|usage", re.IGNORECASE)

JPEG_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif")
FOREIGN_SUFFIXES = (
    *(".heic", ".heif", ".jxl", ".dcm", ".svg", ".exr"),
    *(".cr2", ".cr3", ".nef", ".arw", ".dng", ".raf", ".orf"),
)
"""Pillow needs a plug-in for these, or would read only a raw photo's thumbnail."""
_IMAGE_SUFFIXES = (
    *(".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif", ".jp2", ".tga", ".ico", ".psd"),
    *(".pbm", ".pgm", ".ppm", ".pnm"),
    *JPEG_SUFFIXES,
    *FOREIGN_SUFFIXES,
)

ROLES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev", "eval"], "val"),
    **dict.fromkeys(["test", "testing", "holdout"], "test"),
    **dict.fromkeys(["unlabeled", "unlabelled", "unsupervised"], "unlabeled"),
}
"""The names that people give to parts of a data set, in lower case, and the part that each means."""


def role_of(name: str) -> str | None:
    """The part that a folder's or a cell's name means, if any.

    >>> role_of("Training_Set"), role_of("val2017"), role_of("test tube")
    ('train', 'val', None)
    """
    return ROLES.get(re.sub(r"[-_ ]?(set|data|split|images|imgs|\d+)$", "", name.lower()))


def is_id(name: object) -> bool:
    """Whether a column's name is that of an identifier or of a saved index.

    >>> [is_id(name) for name in ("ID", "PassengerId", "Unnamed: 0", "acid", "heat_index")]
    [True, True, True, False, False]
    """
    return bool(_ID.fullmatch(str(name)))


def is_label(name: object) -> bool:
    """Whether a column's name is one that labels usually have."""
    return bool(_LABEL.fullmatch(str(name)))


def is_input(name: object, *, labeled: bool = True) -> bool:
    """Whether a column's name leaves it free to be an input. Unless `labeled`, it may be named like a label."""
    taken = is_id(name) or name == ORIGIN or _SPLIT.fullmatch(str(name)) or (labeled and is_label(name))
    return not taken


def look_like_texts(names: Iterable[object]) -> bool:
    """Whether a header holds a sentence, as that of a file without one may."""
    return any(len(str(name).split()) > 3 for name in names)


def names_image(name: str) -> bool:
    """Whether the suffix is an image's, even of a kind that cannot be opened: those are refused, not skipped."""
    return name.lower().endswith(_IMAGE_SUFFIXES)


def is_picture(cell: object) -> bool:
    """Whether a cell is itself an image: a PIL image, pixels, or a view of a file's bytes."""
    return isinstance(cell, memoryview) or hasattr(cell, "getbands") or getattr(cell, "ndim", 0) >= 2


def holds_images(column: "pd.Series") -> bool:
    """Whether at least half of the first filled cells are images or name them."""
    if column.dtype.kind not in "OU":
        return False
    cells = column.iloc[:SAMPLE_ROWS].dropna().tolist()
    found = [is_picture(cell) or names_image(cell_text(cell)) for cell in cells if is_picture(cell) or cell_text(cell)]
    return 2 * sum(found) >= max(1, len(found))


def label_column(columns: Iterable[str], where: object) -> str | None:
    """The one column of the table `where` that is named like a label, if any."""
    named = list(filter(is_label, columns))
    if len(named) > 1:
        raise InputError(f"cannot tell which column of {where} holds the labels: {listing(named)}; use --target")
    return named[0] if named else None


def split_column(table: "pd.DataFrame", *taken: str | None) -> str | None:
    """The first column, other than those `taken`, that is named like a split and holds the names of splits."""
    for column in (column for column in table if column not in taken and _SPLIT.fullmatch(str(column))):
        names = set(texts(table[column])) - {""}
        strange = sorted(name for name in names if role_of(name) is None)
        if strange and len(strange) < len(names):
            raise InputError(f"the column {column!r} names unknown splits ({listing(strange)}); use train, val or test")
        if not strange:
            return column
    return None


def row_roles(table: "pd.DataFrame", split: str | None) -> list[str]:
    """Each row's part, as a value of `ROLES`. A row is for training unless the column `split` says otherwise."""
    cells = [""] * len(table) if split is None else texts(table[split])
    roles = {cell: role_of(cell) or "train" for cell in set(cells)}
    return [roles[cell] for cell in cells]


def joined_kin(parts: Sequence[Any]) -> list[list[str] | None]:
    """The `groups` and the `origins` of `parts` end to end, with "" where a part has none; None if no part has any."""
    return [
        [cell for part in parts for cell in getattr(part, name) or [""] * len(part)]
        if any(getattr(part, name) for part in parts)
        else None
        for name in ("groups", "origins")
    ]
