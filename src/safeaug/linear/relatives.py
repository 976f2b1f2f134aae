"""Which rows belong together. An extra row that was made from a held-out one would give its label away."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from safeaug.core.dataset import fingerprints
from safeaug.linear.paths import RidgePath, predict
from safeaug.linear.problem import Problem

_NEAR = 0.75  # Of the distance from a labelled row to the next one.
_FEW_KINDS = 20
_RARE = 3  # A target that so few rows have identifies them.
_CHUNK_VALUES = 1 << 22
_PROJECTED = 1024


def connected(*labelings: np.ndarray) -> np.ndarray:
    """A group number for each row, the same for rows that a chain of equal values in any labeling joins."""
    count = len(labelings[0])
    firsts = [first[inverse] for _, first, inverse in (np.unique(one, True, True) for one in labelings)]
    edges = np.tile(np.arange(count), len(firsts)), np.concatenate(firsts)
    return connected_components(sparse.coo_array((np.ones(len(edges[0])), edges), shape=(count, count)), False)[1]


def directions(features: np.ndarray) -> np.ndarray:
    """Rows of unit length. Unfamiliar inputs excite a network little, which would bring them close to everything."""
    return features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-12)


def repeats_by_chance(rows: np.ndarray) -> bool:
    """Whether the columns take so few values that two equal rows need not be copies of one example."""
    chance = float(len(rows))
    for column in rows.T:
        chance *= np.square(np.unique(column, return_counts=True)[1] / len(rows)).sum()
        if chance < 0.5:  # Columns that move together make repeats far likelier than this product says.
            return len(np.unique(fingerprints(rows))) < min(_FEW_KINDS, len(rows) / 5)
    return True


def same_value(extra: np.ndarray, standard: np.ndarray) -> Any:
    """A sparse (extra, standard) matrix that marks the equal pairs."""
    values, codes = np.unique(np.concatenate([extra, standard]), return_inverse=True)
    marks = sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)), shape=(len(codes), len(values)))
    return sparse.csr_array(marks[: len(extra)] @ marks[len(extra) :].T)


def repetitions(labels: np.ndarray, extra_labels: np.ndarray) -> list[np.ndarray]:
    """Each extra row's source, if the extra labels are `labels` repeated as a whole, or one by one."""
    rows, copies = np.arange(len(labels)), len(extra_labels) // len(labels)
    return [
        order for order in (np.tile(rows, copies), rows.repeat(copies)) if np.array_equal(labels[order], extra_labels)
    ]


def find_sources(rows: Any, labels: np.ndarray, extra: Any, extra_labels: np.ndarray, among: np.ndarray) -> Any:
    """A sparse (extra, rows) matrix that marks, `among` the rows, those that each extra row seems to be made from.

    Labels are one-dimensional. A false mark only makes the extra rows look a little less useful than they are.
    """
    count = len(labels)
    if sparse.issparse(rows):  # A random projection keeps distances closely enough.
        rng, columns = np.random.default_rng(0), np.arange(rows.shape[1])
        places = columns, rng.integers(_PROJECTED, size=len(columns))
        projection = sparse.csr_array((rng.choice([-1.0, 1.0], len(columns)), places), shape=(len(columns), _PROJECTED))
        rows, extra = ((part @ projection).toarray() for part in (rows, extra))
    in_order = [same_value(order, np.arange(count)) for order in repetitions(labels, extra_labels)]
    _, inverse, counts = np.unique(labels, return_inverse=True, return_counts=True)
    rare = np.flatnonzero((counts[inverse] <= _RARE) & (2 * len(counts) > count))
    pick = sparse.eye_array(count, format="csr")
    marks = same_value(extra_labels, labels[rare]) @ pick[rare] + _resembling(rows[among], extra) @ pick[among]
    return sparse.csr_array(sum(in_order, marks))


def _resembling(rows: np.ndarray, extra: np.ndarray) -> Any:
    """Marks the rows that an extra row is very near to, or is a combination of one or two of."""
    if repeats_by_chance(rows):
        return sparse.csr_array((len(extra), len(rows)))
    centre = rows.mean(0)
    rows, extra = rows - centre, extra - centre
    floor = 1e-9 * np.square(rows).sum(1).mean()
    gaps = [np.where(part > floor, part, np.inf).min(1) for part in _squared_distances(rows, rows)]
    reach = _NEAR**2 * np.nan_to_num(np.concatenate(gaps), posinf=floor)
    marks = sparse.vstack([sparse.csr_array(part <= reach) for part in _squared_distances(extra, rows)])
    if not 2 < len(rows) <= 2 * rows.shape[1]:
        return marks.astype(float)
    path = RidgePath(Problem.of(rows, rows[:, :1]))
    operator = path.operator(1e-3 * path.scale)

    def leading(weights: np.ndarray) -> np.ndarray:
        parts = np.square(weights) / np.square(weights).sum(1, keepdims=True)
        second, first = np.partition(parts, -2, axis=1)[:, -2:, None].swapaxes(0, 1)
        return ((weights > 0.15) & (parts > 0.3)) | ((first + second > 0.8) & (parts >= second) & (weights > 0.01))

    mixed = sparse.vstack([sparse.csr_array(leading(predict(part, operator))) for part in _parts(extra, len(rows))])
    return (marks + mixed).astype(float)


def _squared_distances(points: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    lengths = np.square(rows).sum(1)
    return (np.square(part).sum(1)[:, None] + lengths - 2 * part @ rows.T for part in _parts(points, len(rows)))


def _parts(points: np.ndarray, values_each: int) -> list[np.ndarray]:
    return np.array_split(points, min(len(points), -(-len(points) * values_each // _CHUNK_VALUES)))
