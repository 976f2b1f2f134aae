"""A frozen network's outputs, each computed once and timed."""

from itertools import chain

import numpy as np
from torch import nn

from safeaug.core.budget import Clock
from safeaug.core.dataset import fingerprints
from safeaug.learners.probe import CHUNK_BYTES
from safeaug.train import loop

_MOST_CACHED_BYTES = 1 << 30


class Embedding:
    """`sample` is for the first timing."""

    def __init__(self, body: nn.Module, sample: np.ndarray) -> None:
        self.body, self._cache = body, dict[int, np.ndarray]()
        self.width = loop.logits(body, sample).shape[1]  # The first call also builds the kernels.
        self._embedded, self._seconds = 0, 0.0
        self._embed(sample)

    @property
    def seconds_each(self) -> float:
        return self._seconds / self._embedded

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        keys = fingerprints(inputs).tolist()
        new = {key: row for row, key in enumerate(keys) if key not in self._cache}
        rows, size = list(new.values()), max(1, CHUNK_BYTES // inputs[:1].nbytes)
        parts = (self._embed(inputs[rows[start : start + size]]) for start in range(0, len(rows), size))
        found = dict(zip(new, chain.from_iterable(parts), strict=True))
        if (len(self._cache) + len(found)) * self.width * 4 <= _MOST_CACHED_BYTES:
            self._cache.update(found)
        return np.array([found[key] if key in found else self._cache[key] for key in keys])

    def _embed(self, inputs: np.ndarray) -> np.ndarray:
        stopwatch = Clock(0)
        features = loop.logits(self.body, inputs)
        self._embedded, self._seconds = self._embedded + len(inputs), self._seconds + stopwatch.used
        return features
