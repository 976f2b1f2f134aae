"""A table's columns as a probe's features, alone or with a kernel."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from safeaug.core.dataset import Dataset
from safeaug.core.policy import Policy
from safeaug.learners.probe import copies_in_a_second
from safeaug.linear.landmarks import Landmarks
from safeaug.table.engine import augment
from safeaug.table.schema import Schema

_LINEAR_PART = 0.6  # The columns' spread, against the kernel's. With them, a fit extrapolates and needs fewer labels.
_SECONDS_PER_PRODUCT, _SECONDS_PER_DIFFERENCE = 1e-10, 1e-9


@dataclass(frozen=True)
class Columns:
    schema: Schema
    name: str = "linear model on the columns"
    seconds_each: float = 0.0
    most_views: int = 8
    flexible: bool = False
    unexplained: float = 0.0

    @property
    def width(self) -> int:
        return self.schema.width

    @property
    def most_copies(self) -> int:
        return min(copies_in_a_second(self.width), 40_000)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self.schema.features(inputs)

    def places(self, inputs: np.ndarray) -> np.ndarray:
        return self.schema.features(inputs)

    def augment(self, data: Dataset, policy: Policy, rows: np.ndarray, seed: int, view: int) -> tuple[np.ndarray, Any]:
        values, mixing = augment(policy, self.schema, data.inputs, data.labels, seed=seed, view=view)
        return values[rows], mixing[rows]

    def describe(self) -> dict[str, Any]:
        return {"kind": "linear"}

    def state(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        return {"coefficients": theta}


@dataclass(frozen=True, eq=False, kw_only=True)
class KernelColumns(Columns):
    """The columns times `slope`, and their similarities to `landmarks` times `whitening`."""

    landmarks: Landmarks
    slope: float
    whitening: np.ndarray
    name: str = "kernel model on the columns"
    most_views: int = 4
    flexible: bool = True

    @classmethod
    def around(cls, schema: Schema, inputs: np.ndarray, count: int, seed: int) -> "KernelColumns":
        """With `count` landmarks among `inputs`. Their labels have no part in it, so leave-one-out stays exact."""
        rows = schema.features(inputs)
        landmarks = Landmarks.among(rows, count, seed)
        whitening = landmarks.whitening(rows)
        spread = (landmarks.similarities(rows) @ whitening).var(0).sum()
        slope = _LINEAR_PART * float(np.sqrt(spread / max(rows.var(0).sum(), 1e-12)))
        seconds = _SECONDS_PER_PRODUCT * whitening.size + _SECONDS_PER_DIFFERENCE * landmarks.points.size
        return cls(schema, landmarks=landmarks, slope=slope, whitening=whitening, seconds_each=seconds)

    @property
    def width(self) -> int:
        return self.schema.width + self.whitening.shape[1]

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        rows = self.places(inputs)
        return np.hstack([self.slope * rows, self.landmarks.similarities(rows) @ self.whitening])

    def describe(self) -> dict[str, Any]:
        return {"kind": "kernel"}

    def state(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        """The coefficients are for `landmarks(rows)`, so that a run need not hold the whitening."""
        linear, curved, intercept = np.split(theta, [self.schema.width, self.width])
        return {
            "coefficients": np.vstack([self.slope * linear, self.whitening @ curved, intercept]),
            "landmarks": self.landmarks.points,
            "bandwidth": np.array(self.landmarks.bandwidth),
        }
