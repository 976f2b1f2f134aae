"""A teacher's labels for unlabeled inputs."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from scipy.special import softmax
from torch import Tensor, nn

from safeaug.train.hardware import fast_dtype
from safeaug.train.loop import logits
from safeaug.train.objective import Examples

_BLOCK = 20_000  # Neighbours are sought within blocks, so that the cost is linear in the pool.
_NEIGHBOURS = 10
_LEAST_AGREEMENT = 0.8


def pseudo_label(
    teacher: nn.Module, inputs: Any, *, soft: bool = False, keep: float = 1.0, layer: nn.Module | None = None
) -> Examples:
    """`inputs` with the teacher's most likely class, or with its probabilities if `soft`.

    Only the surest share `keep` of each predicted class stays; one threshold for all would starve the hard classes.
    `layer`, a convolutional part of the teacher, says which inputs are neighbours; see `smooth_over_neighbours`.
    """
    if layer is None:
        probabilities = softmax(logits(teacher, inputs), axis=1)
    else:
        blocks = -(-len(inputs) // _BLOCK)
        parts = [smooth_over_neighbours(*_observe(teacher, layer, inputs[at::blocks])) for at in range(blocks)]
        probabilities = np.empty((len(inputs), parts[0].shape[1]), dtype=np.float32)
        for at, part in enumerate(parts):
            probabilities[at::blocks] = part
    guesses, confidence = probabilities.argmax(1), probabilities.max(1)
    targets = probabilities if soft else guesses
    if keep >= 1:
        return Examples(inputs, targets)
    surest = np.zeros(len(guesses), dtype=bool)
    for members in (guesses == guess for guess in np.unique(guesses)):
        surest[members] = confidence[members] >= np.quantile(confidence[members], 1 - keep)
    return Examples(inputs[surest], targets[surest])


def smooth_over_neighbours(probabilities: np.ndarray, features: Tensor) -> np.ndarray:
    """Spread `probabilities` along the nearest-neighbour graph of `features` (after Zhou et al. 2004).

    That mends a teacher's stray mistakes where the classes form clusters, and erases classes where they do not. So
    nothing changes unless, for every predicted class, the neighbours of its members mostly share it.
    """
    count, guesses = len(probabilities), probabilities.argmax(1)
    if count <= 10 * _NEIGHBOURS:
        return probabilities
    unit = nn.functional.normalize(features - features.mean(0)).to(fast_dtype(features.device))

    def nearest(rows: Tensor) -> np.ndarray:
        found = [(part @ unit.T).float().topk(_NEIGHBOURS + 1).indices[:, 1:] for part in rows.split(256)]
        return torch.cat(found).cpu().numpy()

    # A few members of each class settle it, at a small part of the cost of the graph.
    for guess in np.unique(guesses):
        if (guesses[nearest(unit[np.flatnonzero(guesses == guess)[:200]])] == guess).mean() < _LEAST_AGREEMENT:
            return probabilities
    edges = (np.arange(count).repeat(_NEIGHBOURS), nearest(unit).ravel())
    graph = sparse.csr_array((np.ones(len(edges[0]), np.float32), edges), shape=(count, count))
    graph = graph + graph.T
    degrees, spread = graph.sum(1)[:, None], probabilities
    for _ in range(30):
        spread = 0.9 * (graph @ spread) / degrees + 0.1 * probabilities
    return spread


def _observe(teacher: nn.Module, layer: nn.Module, inputs: Any) -> tuple[np.ndarray, Tensor]:
    """The teacher's probabilities, and the maps of `layer` pooled to 3 × 3, which keeps their rough layout."""
    maps: list[Tensor] = []
    with layer.register_forward_hook(lambda _, __, out: maps.append(nn.functional.adaptive_avg_pool2d(out, 3))):
        probabilities = softmax(logits(teacher, inputs), axis=1)
    return probabilities, torch.cat(maps).flatten(1).float()
