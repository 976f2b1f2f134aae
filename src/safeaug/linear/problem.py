"""Standard and extra rows, and which of them must be left out together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

MOST_SCORED = 5000
_MUCH = 0.3  # Of a class.
_LARGE_GROUP = 5


def stacked(parts: Sequence[Any]) -> Any:
    """Rows end to end, whether dense or sparse."""
    return sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.vstack(parts)


class Extra(NamedTuple):
    """Labelled rows that are trained on but never scored. Row i of sparse `sources` marks what row i was made from."""

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    sources: Any

    @classmethod
    def join(cls, parts: Sequence[Extra]) -> Extra:
        rows, targets, weights, sources = zip(*parts, strict=True)
        return cls(stacked(rows), stacked(targets), np.hstack(weights), stacked(sources))


@dataclass(frozen=True, eq=False)
class Problem:
    """`rows` (n, d), `targets` (n, outputs) and positive `weights`: first the standard rows, then any extra ones.

    A fold is one of the standard rows' `groups`, with every extra row that was made from it. `scored` lists, in order,
    the standard rows whose folds are left out in turn. If they are a sample, `importance`, of mean 1, says how many
    rows each stands for.
    """

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    groups: np.ndarray
    scored: np.ndarray
    importance: np.ndarray
    sources: Any
    intercept: bool
    classes: np.ndarray | None
    """The standard rows' classes, if the targets are one-hot."""
    flexible: bool = False
    """Whether nearly every row has a direction of its own, as a text has. Such a model fits a row at little cost to the
    others, so tiny ridge penalties change nothing, and it takes a large λ to restrain it."""
    unexplained: float = 0.0
    """Where the rows only approximate a kernel: the variance of each example's own that they leave out."""

    @classmethod
    def of(
        cls,
        rows: np.ndarray,
        targets: np.ndarray,
        *,
        weights: np.ndarray | None = None,
        groups: np.ndarray | None = None,
        intercept: bool = True,
        classes: np.ndarray | None = None,
        together: bool = False,
        flexible: bool = False,
        unexplained: float = 0.0,
    ) -> Problem:
        """Standard rows alone. Past `MOST_SCORED` groups a fixed sample is scored, with enough of each of `classes`.

        If the scored rows are to be left out `together`, they are at most about a fifth of each class.
        """
        count = len(targets)
        _, first, groups = np.unique(np.arange(count) if groups is None else groups, True, True)
        _, strata, sizes = np.unique(0 * first if classes is None else classes[first], False, True, True)
        quotas = np.minimum(sizes, np.maximum(sizes * MOST_SCORED // len(first), 1 + MOST_SCORED // 4 // len(sizes)))
        if together:
            quotas = np.minimum(quotas, (sizes + 3) // 5)
            quotas[0] += not quotas.any()
        order = np.lexsort([np.random.default_rng(0).permutation(len(first)), strata])
        chosen = np.argsort(order) - (sizes.cumsum() - sizes)[strata] < quotas[strata]
        scored = np.flatnonzero(chosen[groups])
        importance = (sizes / np.maximum(quotas, 1))[strata[groups[scored]]]
        weights, sources = np.ones(count) if weights is None else weights, sparse.csr_array((0, count))
        importance /= importance.mean()
        return cls(
            rows, targets, weights, groups, scored, importance, sources, intercept, classes, flexible, unexplained
        )

    @property
    def standard(self) -> int:
        """The number of standard rows."""
        return len(self.groups)

    @property
    def least_penalty(self) -> float:
        """To the exact kernel machine, what is `unexplained` acts as a ridge penalty. Copies share their source's."""
        examples = self.standard + np.count_nonzero(abs(self.sources).sum(1) == 0)
        return self.unexplained * self.weights.sum() / examples

    @property
    def scoring_weights(self) -> np.ndarray:
        return self.weights[self.scored] * self.importance

    @cached_property
    def class_parts(self) -> tuple[np.ndarray, np.ndarray]:
        """For each scored row: its group's share of its class, and whether the group is large and much of the class.

        Without such a group the class is all but unknown, so its held-out errors say little of the whole fit.
        """
        if self.classes is None:
            return np.zeros(len(self.scored)), np.zeros(len(self.scored), dtype=bool)
        classes, weights = self.classes[self.scored], self.scoring_weights
        _, cell, sizes = np.unique(self.groups[self.scored] * self.targets.shape[1] + classes, False, True, True)
        part = np.bincount(cell, weights)[cell] / np.bincount(classes, weights)[classes]
        return part, (part >= _MUCH) & (sizes[cell] > _LARGE_GROUP)

    def copies(self, rows: np.ndarray, mixing: Any, weight: float) -> Extra:
        """Extra `rows` that are made from the standard ones, in the proportions of sparse `mixing`."""
        return Extra(rows, mixing @ self.targets, weight * (mixing @ self.weights), mixing)

    def plus(self, extra: Extra) -> Problem:
        used = np.flatnonzero(extra.weights > 0)
        return replace(
            self,
            rows=stacked([self.rows, extra.rows[used]]),
            targets=np.vstack([self.targets, extra.targets[used]]),
            weights=np.append(self.weights, extra.weights[used]),
            sources=stacked([self.sources, extra.sources[used]]),
        )

    def with_copies(self, rows: np.ndarray) -> np.ndarray:
        """Standard `rows`, and the extra rows that were made from any of them."""
        return np.append(rows, self.standard + np.flatnonzero(abs(self.sources[:, rows]).sum(1)))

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
