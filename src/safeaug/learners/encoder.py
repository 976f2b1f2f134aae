"""A frozen image encoder's outputs as a probe's features."""

from typing import Any

import numpy as np
import torch
from scipy import sparse

from safeaug.core.dataset import Dataset
from safeaug.core.keys import derive
from safeaug.core.policy import Policy
from safeaug.image.mixing import Mixing, Partners
from safeaug.learners.embedding import Embedding
from safeaug.learners.network import head_state, state_of
from safeaug.learners.probe import copies_in_a_second
from safeaug.linear.relatives import directions
from safeaug.train.pretrained import Frozen


class Encoder:
    most_views, flexible, unexplained = 4, False, 0.0

    def __init__(self, architecture: Frozen, device: torch.device) -> None:
        self.architecture, self.name = architecture, architecture.name
        sample = np.random.default_rng(0).integers(256, size=(8 if device.type == "cpu" else 64, 32, 32, 3), dtype="u1")
        self._embed = Embedding(architecture.body().to(device), sample)
        self.width = self._embed.width

    @property
    def seconds_each(self) -> float:
        return self._embed.seconds_each

    @property
    def most_copies(self) -> int:
        return copies_in_a_second(self.width)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self._embed(inputs).astype(np.float64)

    def places(self, inputs: np.ndarray) -> np.ndarray:
        return directions(self(inputs))

    def augment(
        self, data: Dataset, policy: Policy | Mixing, rows: np.ndarray, seed: int, view: int
    ) -> tuple[np.ndarray, Any]:
        each = sparse.eye_array(len(data), format="csr")
        if isinstance(policy, Policy):
            names = np.array(data.classes)[data.labels[rows]]
            return policy(data.inputs[rows], names, seed=seed, index=rows, view=view)[0], each[rows]
        partners = policy.pair(Partners(data.labels), rows, seed=derive(seed, view), index=rows)
        copies, shares = policy.blend(data.inputs[rows], data.inputs[partners], seed=derive(seed, view), index=rows)
        return copies, sparse.diags_array(1 - shares) @ each[rows] + sparse.diags_array(shares) @ each[partners]

    def describe(self) -> dict[str, Any]:
        return self.architecture.describe()

    def state(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        return {f"body.{name}": array for name, array in state_of(self._embed.body).items()} | head_state(theta)
