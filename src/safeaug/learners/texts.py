"""A probe's features of texts. `Tfidf` needs no download, and no torch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from safeaug.core.dataset import Dataset
from safeaug.core.policy import Policy
from safeaug.text.ngrams import Ngrams

_SECONDS_PER_VALUE = 1e-7  # Of a text's characters times the model's outputs.


@dataclass(frozen=True)
class Tfidf:
    ngrams: Ngrams
    seconds_each: float
    name: str = "linear model on TF-IDF"
    most_views: int = 2
    most_copies: int = 1000
    flexible: bool = True
    unexplained: float = 0.0

    @classmethod
    def of(cls, data: Dataset) -> "Tfidf":
        outputs, length = max(1, len(data.classes)), np.mean([len(text) for text in data.inputs])
        return cls(Ngrams.of(data.inputs.tolist(), outputs), float(_SECONDS_PER_VALUE * length * (10 + outputs)))

    @property
    def width(self) -> int:
        return len(self.ngrams.idf)

    def __call__(self, inputs: np.ndarray) -> Any:
        return self.ngrams(inputs.tolist())

    places = __call__

    def augment(self, data: Dataset, policy: Policy, rows: np.ndarray, seed: int, view: int) -> tuple[np.ndarray, Any]:
        return edited(data, policy, rows, seed, view, cased=False)

    def describe(self) -> dict[str, Any]:
        return {"kind": "tfidf"}

    def state(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        return {"idf": self.ngrams.idf, "coefficients": theta.astype(np.float32)}


def edited(
    data: Dataset, policy: Policy, rows: np.ndarray, seed: int, view: int, *, cased: bool
) -> tuple[np.ndarray, Any]:
    """As `Features.augment`. To features that are not `cased`, a change of letter case alone is no change."""
    before = data.inputs[rows]
    after = policy(before, seed=seed, index=rows, view=view)
    same = [not cased and old.lower() == new.lower() for old, new in zip(before, after, strict=True)]
    return np.where(same, before, after), sparse.eye_array(len(data), format="csr")[rows]
