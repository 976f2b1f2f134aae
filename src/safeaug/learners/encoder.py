"""A frozen image encoder's outputs as a probe's features. Each different image is embedded once."""

from itertools import chain
from typing import Any

import numpy as np
import torch
from scipy import sparse

from safeaug.core.budget import Clock
from safeaug.core.dataset import Dataset, fingerprints
from safeaug.core.keys import derive
from safeaug.core.policy import Policy
from safeaug.image.mixing import Mixing, Partners
from safeaug.learners.network import state_of
from safeaug.learners.probe import CHUNK_BYTES, copies_in_a_second
from safeaug.train import loop
from safeaug.train.pretrained import Frozen

_MOST_CACHED_BYTES = 1 << 30


class Encoder:
    most_views = 4

    def __init__(self, architecture: Frozen, device: torch.device) -> None:
        self.architecture, self.name = architecture, architecture.name
        self._body, self._cache = architecture.body().to(device), dict[int, np.ndarray]()
        sample = np.random.default_rng(0).integers(256, size=(8 if device.type == "cpu" else 64, 32, 32, 3), dtype="u1")
        self.width = loop.logits(self._body, sample).shape[1]  # The first call also builds the kernels.
        self._embedded, self._seconds = 0, 0.0
        self._embed(sample)

    @property
    def seconds_each(self) -> float:
        return self._seconds / self._embedded

    @property
    def most_copies(self) -> int:
        return copies_in_a_second(self.width)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        keys = fingerprints(inputs).tolist()
        new = {key: row for row, key in enumerate(keys) if key not in self._cache}
        rows, size = list(new.values()), max(1, CHUNK_BYTES // inputs[0].nbytes)
        parts = (self._embed(inputs[rows[start : start + size]]) for start in range(0, len(rows), size))
        found = dict(zip(new, chain.from_iterable(parts), strict=True))
        if (len(self._cache) + len(found)) * self.width * 4 <= _MOST_CACHED_BYTES:
            self._cache.update(found)
        return np.array([found[key] if key in found else self._cache[key] for key in keys], dtype=np.float64)

    def augment(
        self, data: Dataset, policy: Policy | Mixing, rows: np.ndarray, seed: int, view: int
    ) -> tuple[np.ndarray, Any]:
        each = sparse.eye_array(len(data), format="csr")
        if isinstance(policy, Policy):
            return policy(data.inputs[rows], seed=seed, index=rows, view=view), each[rows]
        partners = policy.pair(Partners(data.labels), rows, seed=derive(seed, view), index=rows)
        copies, shares = policy.blend(data.inputs[rows], data.inputs[partners], seed=derive(seed, view), index=rows)
        return copies, sparse.diags_array(1 - shares) @ each[rows] + sparse.diags_array(shares) @ each[partners]

    def describe(self) -> dict[str, Any]:
        return self.architecture.describe()

    def state(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        head = {"head.weight": theta[:-1].T.astype(np.float32), "head.bias": theta[-1].astype(np.float32)}
        return {f"body.{name}": array for name, array in state_of(self._body).items()} | head

    def _embed(self, inputs: np.ndarray) -> np.ndarray:
        stopwatch = Clock(0)
        features = loop.logits(self._body, inputs)
        self._embedded, self._seconds = self._embedded + len(inputs), self._seconds + stopwatch.used
        return features
