"""A text encoder's vectors, under a kernel, as a probe's features."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from safeaug.core.dataset import Dataset
from safeaug.core.policy import Policy
from safeaug.learners.embedding import Embedding
from safeaug.learners.network import head_state, state_of
from safeaug.learners.probe import copies_in_a_second
from safeaug.learners.texts import edited
from safeaug.linear.relatives import directions
from safeaug.train.kernel import Kernel
from safeaug.train.objective import Examples
from safeaug.train.sentences import TextModel, probe_network
from safeaug.train.tuning import tuned

MOST_LANDMARKS = 1300


class SentenceEncoder:
    """`embed` runs the body of `model`. The kernel's landmarks lie among `texts`, whose labels it never sees."""

    most_views, flexible = 4, True

    def __init__(self, model: TextModel, embed: Embedding, texts: np.ndarray, seed: int) -> None:
        self.name, self._model, self._embed = f"kernel probe on {model.name}", model, embed
        vectors = torch.from_numpy(embed(texts))
        self._kernel = Kernel.among(vectors, seed)
        self.width, self.unexplained = self._kernel.width, self._kernel.unexplained(vectors)

    @property
    def seconds_each(self) -> float:
        return self._embed.seconds_each

    @property
    def most_copies(self) -> int:
        return max(copies_in_a_second(self.width), MOST_LANDMARKS)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self._kernel(torch.from_numpy(self._embed(inputs))).double().numpy()

    def places(self, inputs: np.ndarray) -> np.ndarray:
        return directions(self._embed(inputs).astype(np.float64))

    def augment(self, data: Dataset, policy: Policy, rows: np.ndarray, seed: int, view: int) -> tuple[np.ndarray, Any]:
        return edited(data, policy, rows, seed, view, cased=self._model.body.cased)

    def tuned(self, data: Dataset, epochs: int, seed: int) -> "SentenceEncoder":
        body = tuned(
            self._model.body, Examples(data.inputs, data.labels), self._embed(data.inputs), epochs=epochs, seed=seed
        )
        texts = data.sample(MOST_LANDMARKS, seed).inputs[:MOST_LANDMARKS]
        return SentenceEncoder(replace(self._model, body=body), Embedding(body, texts[:2]), texts, seed)

    def describe(self) -> dict[str, Any]:
        return {"kind": "text_probe", "encoder": self._model.describe(), "landmarks": len(self._kernel.landmarks)}

    def state(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        return state_of(probe_network(self._model.body, self._kernel, theta.shape[1])) | head_state(theta)
