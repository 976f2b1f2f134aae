"""A table's columns as a probe's features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from safeaug.core.dataset import Dataset
from safeaug.core.policy import Policy
from safeaug.learners.probe import copies_in_a_second
from safeaug.table.engine import augment
from safeaug.table.schema import Schema


@dataclass(frozen=True)
class Columns:
    schema: Schema
    name: str = "linear model on the columns"
    seconds_each: float = 0.0
    most_views: int = 8

    @property
    def width(self) -> int:
        return self.schema.width

    @property
    def most_copies(self) -> int:
        return min(copies_in_a_second(self.width), 40_000)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self.schema.features(inputs)

    def augment(self, data: Dataset, policy: Policy, rows: np.ndarray, seed: int, view: int) -> tuple[np.ndarray, Any]:
        values, mixing = augment(policy, self.schema, data.inputs, data.labels, seed=seed, view=view)
        return values[rows], mixing[rows]

    def describe(self) -> dict[str, Any]:
        return {"kind": "linear"}

    def state(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        return {"coefficients": theta}
