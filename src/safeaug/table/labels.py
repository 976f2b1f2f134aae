"""Labels as class names, and the order of names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from safeaug.core.errors import InputError, listing
from safeaug.table.cells import cell_text

CODE = re.compile(r"0\d+|\d{16,}")
"""Digits that a number could not give back: they stay text."""
_NUMBER = re.compile(r"(^-\d{1,18}|\d{1,18})")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_NO_LABEL = ("na", "n/a", "#n/a", "nan", "null", "?")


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


def doubts(names: Collection[str]) -> list[str]:
    """Notes on the names of classes that look alike, as "Dog" and "dog." do, or that may stand for no label."""
    groups, notes = defaultdict(list), []
    for name in class_order(names):
        groups[unicodedata.normalize("NFKC", name).casefold().rstrip(".")].append(name)
    if alike := [" / ".join(group) for group in groups.values() if len(group) > 1]:
        notes.append(f"Kept these similar names as separate classes; spell them alike to merge them: {listing(alike)}.")
    if markers := sorted(name for name in names if name.lower() in _NO_LABEL):
        notes.append(f"Took the label {listing(markers)} as a class; if it means no label, leave those cells empty.")
    return notes


def as_values(names: Sequence[str]) -> np.ndarray | None:
    """The integers or booleans whose names these are, if they all are.

    >>> as_values(["-1", "3"]), as_values(["True", "False"]), as_values(["007"])
    (array([-1,  3]), array([ True, False]), None)
    """
    if set(names) <= {"False", "True"}:
        return np.array(names) == "True"
    return np.array(names).astype(int) if all(map(_INTEGER.fullmatch, set(names))) else None


def from_one_hot(rows: np.ndarray) -> np.ndarray:
    ones = rows == 1
    if not (ones | (rows == 0)).all() or (ones.sum(axis=1) != 1).any():
        raise InputError(f"labels of shape {rows.shape} are not one-hot; give each example exactly one class")
    return ones.argmax(axis=1)


def class_name(label: object) -> str:
    """One label as a class name, or "" for a missing one."""
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, float) and label == label and not label.is_integer():
        raise InputError(f"labels must name classes, but one is {label:g}; use whole numbers or text")
    if not isinstance(label, str | bytes | int | float | None):
        raise InputError(f"a label must be a whole number or text, not a {type(label).__name__}; give one per example")
    # macOS stores accents in folder names as separate characters.
    return unicodedata.normalize("NFC", cell_text(label))
