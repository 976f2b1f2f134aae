"""What a table's labels are: classes, or a quantity to predict."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from safeaug.core.errors import InputError, listing, unknown
from safeaug.table.cells import cell_text
from safeaug.table.labels import CODE, class_order, doubts
from safeaug.table.roles import TASKS

MAX_NUMBERED_CLASSES = 20
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Target:
    """The classes in natural order, or none for regression.

    >>> Target.infer(["3", "1", "3.0", "1"], "auto", []).classes
    ('1', '3')
    """

    classes: tuple[str, ...] = ()

    @classmethod
    def infer(cls, labels: Sequence[str], task: str, notes: list[str]) -> Target:
        """Decide from the labelled rows' `labels`, unless `task` is "classification" or "regression"."""
        if task not in TASKS:
            raise unknown("task", task, TASKS)
        names = _names(labels)
        distinct = set(names)
        if len(distinct) < 2:
            found = f"every label is {names[0]!r}" if names else "no row has a label"
            raise InputError(f"{found}, so there is nothing to learn; give rows with at least two different labels")
        if task == "regression" or (task == "auto" and _is_quantity(names, notes)):
            cls().encode(labels)
            return cls()
        if len(distinct) == len(names) > 2:
            raise InputError(
                f"every label is different ({listing(names, 3)}), so they name no classes; "
                "use --target to name a column of classes or of numbers"
            )
        notes += doubts(distinct)
        return cls(class_order(distinct))

    def encode(self, labels: Sequence[str]) -> np.ndarray:
        """Float64 values for regression; otherwise indices into `classes`, with -1 for any other class."""
        if self.classes:
            index = {name: at for at, name in enumerate(self.classes)}
            return np.array([index.get(name, -1) for name in _names(labels)], dtype=np.int64)
        values = _values(labels)
        if not np.isfinite(values).all():
            strays = list(dict.fromkeys(repr(labels[at]) for at in np.flatnonzero(~np.isfinite(values)).tolist()))
            raise InputError(
                f"the target must hold finite numbers, but it holds {listing(strays, 3)}; correct or empty those "
                "cells, or use --task classification"
            )
        return values


def regression_values(labels: Sequence[str]) -> np.ndarray | None:
    """The labels as floats, NaN for "", if they are a quantity by the rule of `task="auto"`; otherwise None."""
    filled = [name for name in _names(labels) if name]
    values = _values(labels)
    numeric = len(filled) > 0 and np.isfinite(values).sum() == len(filled)
    return values if numeric and _is_quantity(filled, []) else None


def _values(labels: Sequence[str]) -> np.ndarray:
    return np.array([float(label) if _NUMBER.fullmatch(label) else np.nan for label in labels], dtype=np.float64)


def _names(labels: Sequence[str]) -> list[str]:
    """Class names, in which 3.0 is 3 while a code such as 007 stays as it is."""
    names = {
        label: cell_text(float(label))
        if _NUMBER.fullmatch(label) and not CODE.fullmatch(label)
        else unicodedata.normalize("NFC", label)
        for label in set(labels)
    }
    return [names[label] for label in labels]


def _is_quantity(names: list[str], notes: list[str]) -> bool:
    values = _values(names)
    numeric = ~np.isnan(values)
    fractions = (np.rint(values) != values)[numeric].any()
    if numeric.mean() <= (0.5 if fractions else 0.75) or any(re.fullmatch(r"0\d+", name) for name in set(names)):
        return False
    if fractions or not numeric.all():  # The stray words are then reported by `encode`.
        return True
    count = len(pd.unique(values))
    if count <= 2:
        return False
    # Many classes are believable only as a numbering without gaps, each well repeated.
    numbering = np.ptp(values) == count - 1 and values.min() in (0, 1) and pd.Series(values).value_counts().min() >= 5
    if (count <= MAX_NUMBERED_CLASSES and len(values) >= 3 * count) or numbering:
        notes.append(
            f"Took the target's {count:,} whole numbers as classes; if it is a quantity, use --task regression."
        )
        return False
    notes.append(f"Took the target's {count:,} whole numbers as a quantity; for classes, use --task classification.")
    return True
