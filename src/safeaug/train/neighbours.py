"""Spreading labels, or a teacher's probabilities, among nearest neighbours."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from safeaug.core.errors import InputError, check_counts
from safeaug.train.hardware import fast_dtype

_NEIGHBOURS = 10
_LEAST_AGREEMENT = 0.8


def propagate_labels(
    features: Any, labels: Any, unlabeled: Any, *, neighbours: int = _NEIGHBOURS, alpha: float = 0.9
) -> np.ndarray:
    """Label spreading (Zhou et al. 2004) on the graph of nearest neighbours by cosine, from any (n, d) features.

    Returns (len(`unlabeled`), classes) probabilities. A row that no label reaches is all zero. `alpha` is the share of
    each point's belief that comes from its neighbours.

    >>> line = np.array([[1, 0.1], [0.1, 1], [1, 0.2], [0.2, 1]])
    >>> propagate_labels(line[:2], [0, 1], line[2:], neighbours=1).round().tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    from sklearn.semi_supervised import LabelSpreading

    check_counts(neighbours=neighbours)
    labels, (own, others) = np.asarray(labels), (torch.as_tensor(part).float() for part in (features, unlabeled))
    if own.ndim != 2 or own.shape[1:] != others.shape[1:] or labels.shape != (len(own),) or not len(own) * len(others):
        raise InputError("give (n, d) features with a label for each row, and (m, d) unlabeled features")
    if labels.dtype.kind not in "iu" or labels.min() < 0 or not 0 < alpha < 1:
        raise InputError("labels must be class indices, and alpha must be between 0 and 1")
    if not (points := torch.cat([own, others])).isfinite().all():
        raise InputError("the features must be finite")
    graph = _graph(_unit(points), min(neighbours, len(points) - 1))
    spreading = LabelSpreading(lambda *_: graph, alpha=alpha, max_iter=int(20 / (1 - alpha)), tol=1e-3 * len(labels))
    spreading.fit(np.zeros((len(points), 1)), np.append(labels, [-1] * len(others)))
    probabilities = np.zeros((len(others), labels.max() + 1), np.float32)
    probabilities[:, spreading.classes_] = spreading.label_distributions_[len(labels) :]
    return probabilities


def smooth_over_neighbours(probabilities: np.ndarray, features: Tensor) -> np.ndarray:
    """Spread `probabilities` along the nearest-neighbour graph of `features` (after Zhou et al. 2004).

    That mends a teacher's stray mistakes where the classes form clusters, and erases classes where they do not. So
    nothing changes unless, for every predicted class, the neighbours of its members mostly share it.
    """
    guesses = probabilities.argmax(1)
    if len(guesses) <= 10 * _NEIGHBOURS:
        return probabilities
    unit = _unit(features)
    # A few members of each class settle it, at a small part of the cost of the graph.
    for guess in np.unique(guesses):
        nearby = _nearest(unit[np.flatnonzero(guesses == guess)[:200]], unit, _NEIGHBOURS)
        if (guesses[nearby] == guess).mean() < _LEAST_AGREEMENT:
            return probabilities
    graph = _graph(unit, _NEIGHBOURS)
    degrees, spread = graph.sum(1)[:, None], probabilities
    for _ in range(30):
        spread = 0.9 * (graph @ spread) / degrees + 0.1 * probabilities
    return spread


def _unit(features: Tensor) -> Tensor:
    return nn.functional.normalize(features - features.mean(0)).to(fast_dtype(features.device))


def _nearest(rows: Tensor, unit: Tensor, count: int) -> np.ndarray:
    found = [(part @ unit.T).float().topk(count + 1).indices[:, 1:] for part in rows.split(256)]
    return torch.cat(found).cpu().numpy()


def _graph(unit: Tensor, neighbours: int) -> sparse.csr_array:
    edges = (np.arange(len(unit)).repeat(neighbours), _nearest(unit, unit, neighbours).ravel())
    graph = sparse.csr_array((np.ones(len(edges[0]), np.float32), edges), shape=(len(unit), len(unit)))
    return graph + graph.T
