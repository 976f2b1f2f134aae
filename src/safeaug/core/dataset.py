"""Decoded examples, and splits that keep copies of one example together."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Dataset:
    """Labelled examples. Every array has one entry per example.

    `labels` index `classes`. `groups` are equal for examples that no split may part, such as copies of one file.
    """

    inputs: np.ndarray
    labels: np.ndarray
    classes: tuple[str, ...]
    groups: np.ndarray

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, rows: np.ndarray) -> Dataset:
        return Dataset(self.inputs[rows], self.labels[rows], self.classes, self.groups[rows])


def fingerprints(inputs: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each example's bytes."""
    digests = b"".join(hashlib.sha256(row.tobytes()).digest()[:8] for row in inputs)
    return np.frombuffer(digests, dtype="<u8")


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
