"""The test moment Σ, kept as rows: a root of the covariance, the unlabeled rows, or a triangle that stands for them."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from safeaug.core.errors import InputError
from safeaug.linear.algebra import definite_factor, full_rank_limit, householder, square_root
from safeaug.linear.cholesky import EPS, Cholesky, gram, length, pivoted, product

_BLOCK_ROWS = 8192
_UNREFINED_LIMIT = 1e4  # A stream cannot be read again, so its sum of uu' may lose no more digits than this.


class Moment:
    """Σ = `weight` × rows'rows. `rows` may be the caller's own array, so it is never written to."""

    def __init__(self, rows: np.ndarray, weight: float = 1.0) -> None:
        self.rows, self.weight = rows, weight
        self.factor: Cholesky | None = None
        self._singular: np.ndarray | None = None

    @classmethod
    def given(cls, name: str, matrix: np.ndarray) -> "Moment":
        """Σ itself, which must be positive semidefinite. If it is definite, its `factor` is kept."""
        factor = definite_factor(name, matrix)
        rows = _low_rank_root(matrix) if factor is None else factor.upper
        if rows is None:
            return cls(square_root(name, matrix))
        moment = cls(rows)
        moment.gram, moment.factor, moment._singular = matrix.T, factor, matrix if factor is None else None
        return moment

    @classmethod
    def streamed(cls, name: str, parts: Iterable[np.ndarray], columns: int) -> "Moment":
        """The mean of uu' over the rows of `parts`, in memory that does not grow with their number."""
        # A small pool is kept whole, since refinement can then go back to its rows.
        root, count, summable, kept = np.empty((0, columns)), 0, True, 2 * _block_rows(columns)
        for rows in _gathered(parts, kept, _block_rows(columns)):
            count += len(rows)
            if len(rows) == count < kept:
                return cls(rows, 1 / count)
            root, summable = _folded(root, rows, summable)
        if not count:
            raise InputError(f"{name} has no rows")
        moment = cls(np.asfortranarray(root / np.sqrt(count)))
        factor = Cholesky(moment.rows, float(np.square(length(moment.rows))))
        moment.factor = factor if factor.within(full_rank_limit(columns)) else None
        return moment

    @cached_property
    def gram(self) -> np.ndarray:
        """A matrix whose upper triangle is that of Σ."""
        return gram(self.rows, self.weight)

    def rough_gram(self) -> np.ndarray:
        """`gram` from float32 products, which take half as long."""
        total = np.zeros((self.rows.shape[1],) * 2, order="F")
        for rows in blocks(self.rows):
            total += gram(rows.astype(np.float32), self.weight)
        return total

    def times(self, columns: np.ndarray) -> np.ndarray:
        """Σ @ `columns`, to the accuracy of the rows and not that of their squares."""
        parts = (product(rows.T, self.weight * product(rows, columns)) for rows in blocks(self.rows))
        return sum(parts, np.zeros(columns.shape))

    def root(self) -> np.ndarray:
        """L, with no more rows than columns, such that L'L = Σ."""
        if self._singular is not None:
            return square_root("Σ", self._singular)  # Eigenvectors give the span of Σ more exactly than pivots do.
        root, summable = self.rows, True
        if len(root) > root.shape[1]:
            root = root[:0]
            for rows in blocks(self.rows):
                root, summable = _folded(root, rows, summable)
        return root * np.sqrt(self.weight)


def blocks(rows: np.ndarray) -> list[np.ndarray]:
    """Views of `rows` that are small enough to copy, and large enough for fast products."""
    return np.array_split(rows, max(1, len(rows) // _block_rows(rows.shape[-1])))


def _block_rows(columns: int) -> int:
    return max(_BLOCK_ROWS, 2 * columns)


def _gathered(parts: Iterable[np.ndarray], least: int, later: int) -> Iterator[np.ndarray]:
    """The same rows in blocks: the first of at least `least`, the others of at least `later`, and then what is left."""
    waiting: list[np.ndarray] = []
    count = 0
    for rows in parts:
        count += len(rows)
        if count < least:
            waiting.append(rows.copy())  # The source may refill its buffer.
        else:
            yield np.vstack([*waiting, rows]) if waiting else rows
            waiting, count, least = [], 0, later
    if count:
        yield np.vstack(waiting) if len(waiting) > 1 else waiting[0]


def _folded(root: np.ndarray, rows: np.ndarray, summable: bool) -> tuple[np.ndarray, bool]:
    """The triangle R with R'R = root'root + rows'rows, and whether summing those squares was accurate enough.

    The sum is three times faster than QR. It is tried only if `summable`, so that a hard stream does not pay for both.
    """
    if summable:
        total = gram(rows, onto=gram(root) if len(root) else None)
        if factor := Cholesky.of(total, _UNREFINED_LIMIT, scaled=True):
            return factor.upper, True
    stack = np.empty((len(root) + len(rows), rows.shape[1]), order="F")
    stack[: len(root)] = root
    for start in range(0, len(rows), 256):  # Transposing in pieces stays in the cache.
        stack[len(root) + start :][:256] = rows[start : start + 256]
    return np.triu(householder(stack)[0][: rows.shape[1]]), False


def _low_rank_root(matrix: np.ndarray) -> np.ndarray | None:
    """L with L'L = `matrix`, if each of its eigenvalues is either clearly positive or mere rounding."""
    if not (found := pivoted(matrix.T, full_rank_limit(len(matrix)))):
        return None
    factor, link, kept, dropped = found
    if not length(matrix[np.ix_(dropped, dropped)] - product(link.T, link)) <= len(matrix) * EPS * factor.size:
        return None
    root = np.empty((len(kept), len(matrix)), order="F")
    root[:, kept], root[:, dropped] = factor.upper, link
    return root
