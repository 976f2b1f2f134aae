"""Decoded examples, and splits that keep copies of one example together."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from safeaug.core.stream import concatenate, select

_FEWEST_GROUPS = 4
_FEWEST_PER_CLASS = 8


@dataclass(frozen=True)
class Dataset:
    """Labelled examples. Every array has one entry per example.

    `labels` index `classes`; with no classes, they are the numbers to predict. `groups` are equal for examples that no
    split may part, such as copies of one file.
    """

    inputs: np.ndarray
    labels: np.ndarray
    classes: tuple[str, ...]
    groups: np.ndarray

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, rows: np.ndarray) -> Dataset:
        return Dataset(select(self.inputs, rows), self.labels[rows], self.classes, self.groups[rows])

    def __add__(self, other: Dataset) -> Dataset:
        inputs, labels = concatenate([self.inputs, other.inputs]), np.append(self.labels, other.labels)
        return Dataset(inputs, labels, self.classes, np.append(self.groups, other.groups))

    def sample(self, most: int, seed: int) -> Dataset:
        """About `most` of the examples, or all of them: whole groups, with each class in proportion."""
        if len(self) <= most:
            return self
        groups = len(np.unique(self.groups))
        kept = max(min(groups, _FEWEST_GROUPS), groups * most // len(self))
        return self[assign_folds(self, groups, seed) * kept % groups < kept]

    def smaller_task(self, most: int, seed: int) -> Dataset:
        """As `sample`, but of fewer classes where there would otherwise be too few examples of each to learn from."""
        if len(self) <= most or most >= _FEWEST_PER_CLASS * len(self.classes):
            return self.sample(most, seed)
        order = np.random.default_rng(seed).permutation(len(self.classes))
        sizes = np.minimum(np.bincount(self.labels, minlength=len(order)), _FEWEST_PER_CLASS)[order]
        kept = np.sort(order[: max(2, np.searchsorted(sizes.cumsum(), most, "right"))])
        return self.of_classes(tuple(self.classes[label] for label in kept)).sample(most, seed)

    def of_classes(self, classes: tuple[str, ...]) -> Dataset:
        """The examples of some of the classes, which are in their own order."""
        if classes == self.classes:
            return self
        kept = np.flatnonzero(np.isin(self.classes, classes))
        part = self[np.isin(self.labels, kept)]
        return Dataset(part.inputs, np.searchsorted(kept, part.labels), classes, part.groups)


@dataclass(frozen=True)
class Foreign:
    """Labelled examples from elsewhere. Example `rows[i]` seems to be made from one of the user's group `ties[i]`."""

    data: Dataset
    rows: np.ndarray
    ties: np.ndarray

    def beside(self, own: Dataset) -> np.ndarray:
        """The rows that may join `own`: those that would not give away an example which is missing from it."""
        return np.setdiff1d(np.arange(len(self.data)), self.rows[~np.isin(self.ties, own.groups)])


def fingerprints(inputs: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each example's bytes."""
    rows = (row.encode(errors="surrogatepass") if isinstance(row, str) else row.tobytes() for row in inputs)
    return np.frombuffer(b"".join(hashlib.sha256(row).digest()[:8] for row in rows), dtype="<u8")


def are_texts(inputs: Any) -> bool:
    """Texts are held as a one-dimensional array of objects."""
    return isinstance(inputs, np.ndarray) and inputs.dtype == object


def assign_folds(data: Dataset, count: int, seed: int) -> np.ndarray:
    """A fold from 0 to `count` - 1 for each example: groups stay whole, and each class is dealt out evenly.

    Unlike scikit-learn's stratified splitters, this accepts classes with fewer examples than there are folds.
    """
    _, first, group_of = np.unique(data.groups, return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(seed).permutation(len(first))
    by_class = shuffled[np.argsort(data.labels[first][shuffled], kind="stable")]
    fold_of_group = np.empty(len(first), dtype=np.int64)
    fold_of_group[by_class] = np.arange(len(first)) % count
    return fold_of_group[group_of]
