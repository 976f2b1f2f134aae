"""Labels as class names, and the order of names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from safeaug.core.errors import InputError
from safeaug.table.files import cell_text

CODE = re.compile(r"0\d+|\d{16,}")
"""Digits that a number could not give back: they stay text."""
_NUMBER = re.compile(r"(^-\d{1,18}|\d{1,18})")


def natural_key(name: str) -> tuple[list[str | int], str]:
    """A sort key that compares runs of digits as numbers and ignores letter case, except to break ties."""
    pieces = _NUMBER.split(name.casefold())
    return [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)], name


def class_order(labels: Iterable[str]) -> tuple[str, ...]:
    """The distinct names in natural order.

    >>> class_order(["10", "2", "cat", "2"])
    ('2', '10', 'cat')
    """
    return tuple(sorted(set(labels), key=natural_key))


def lookalikes(labels: Iterable[str]) -> list[str]:
    """Groups of names, as "Dog / dog.", that differ only in letter case, letter width or a final full stop."""
    groups = defaultdict(list)
    for name in class_order(labels):
        groups[unicodedata.normalize("NFKC", name).casefold().rstrip(".")].append(name)
    return [" / ".join(names) for names in groups.values() if len(names) > 1]


def class_name(label: object) -> str:
    """One label as a class name, or "" for a missing one."""
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, bytes):
        label = label.decode(errors="backslashreplace")
    if isinstance(label, float) and label == label and not label.is_integer():
        raise InputError(f"labels must name classes, but one is {label:g}; use whole numbers or text")
    if not isinstance(label, str | int | float | None):
        raise InputError(f"a label must be a whole number or text, not a {type(label).__name__}; give one per example")
    # macOS stores accents in folder names as separate characters.
    return unicodedata.normalize("NFC", cell_text(label))
