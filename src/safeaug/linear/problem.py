"""Standard and extra rows, and which of them must be left out together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse


class Extra(NamedTuple):
    """Labelled rows that are trained on but never scored. Row i of sparse `sources` marks what row i was made from."""

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    sources: Any

    @classmethod
    def join(cls, parts: Sequence[Extra]) -> Extra:
        rows, targets, weights, sources = zip(*parts, strict=True)
        return cls(np.vstack(rows), np.vstack(targets), np.hstack(weights), sparse.vstack(sources, format="csr"))


@dataclass(frozen=True, eq=False)
class Problem:
    """`rows` (n, d), `targets` (n, outputs) and positive `weights`: first the standard rows, then any extra ones.

    A fold is one of the standard rows' `groups`, with every extra row that was made from it. `scored` lists, in order,
    the standard rows whose folds are left out in turn.
    """

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    groups: np.ndarray
    scored: np.ndarray
    sources: Any
    intercept: bool

    @classmethod
    def of(
        cls,
        rows: np.ndarray,
        targets: np.ndarray,
        *,
        weights: np.ndarray | None = None,
        groups: np.ndarray | None = None,
        intercept: bool = True,
        most_scored: int | None = None,
    ) -> Problem:
        """Standard rows alone. Past `most_scored` groups, only a fixed random sample of so many is scored."""
        count = len(rows)
        groups = np.arange(count) if groups is None else np.unique(groups, return_inverse=True)[1]
        scored = np.flatnonzero(np.random.default_rng(0).permutation(groups.max() + 1)[groups] < (most_scored or count))
        weights = np.ones(count) if weights is None else weights
        return cls(rows, targets, weights, groups, scored, sparse.csr_array((0, count)), intercept)

    @property
    def standard(self) -> int:
        """The number of standard rows."""
        return len(self.groups)

    def copies(self, rows: np.ndarray, mixing: Any, weight: float) -> Extra:
        """Extra `rows` that are made from the standard ones, in the proportions of sparse `mixing`."""
        return Extra(rows, mixing @ self.targets, weight * (mixing @ self.weights), mixing)

    def plus(self, extra: Extra) -> Problem:
        used = np.flatnonzero(extra.weights > 0)
        return replace(
            self,
            rows=np.vstack([self.rows, extra.rows[used]]),
            targets=np.vstack([self.targets, extra.targets[used]]),
            weights=np.append(self.weights, extra.weights[used]),
            sources=sparse.vstack([self.sources, extra.sources[used]], format="csr"),
        )

    @cached_property
    def folds(self) -> list[tuple[np.ndarray, int]]:
        """The folds, batched by shape: (folds, size) row numbers, and how many of them, first, are standard rows."""
        shape = self.groups.max() + 1, self.standard
        members = sparse.csr_array((np.ones(self.standard), (self.groups, np.arange(self.standard))), shape=shape)
        members = members[np.unique(self.groups[self.scored])]
        whole = sparse.hstack([members, members @ abs(self.sources).T], format="csr").sorted_indices()
        batches = defaultdict(list)
        for rows, own in zip(np.split(whole.indices, whole.indptr[1:-1]), np.diff(members.indptr), strict=True):
            batches[len(rows), int(own)].append(rows)
        return [(np.stack(folds), own) for (_, own), folds in batches.items()]
