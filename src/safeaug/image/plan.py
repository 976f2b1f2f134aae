"""From a policy and a key to the primitives that a back end runs."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from safeaug.core.plan import examples, stream
from safeaug.core.policy import Policy
from safeaug.image.kernels import planning
from safeaug.image.primitives import PARAMETERS


class Plan(NamedTuple):
    """Everything that will happen to n images."""

    primitives: np.ndarray
    """(n, depth) uint8, each a `Primitive`."""
    parameters: np.ndarray
    """(n, depth, PARAMETERS) float32."""
    fill: np.ndarray
    """(channels,) uint8."""

    def rows(self, rows: slice) -> Plan:
        """The plan for some of the images."""
        return Plan(self.primitives[rows], self.parameters[rows], self.fill)


def make_plan(
    policy: Policy, shape: tuple[int, ...], seed: int | None, epoch: int = 0, index: Any = 0, view: int = 0
) -> Plan:
    """The plan for a batch of `shape`, (n, height, width, channels). It makes the draws of `policy.sampler.draw`."""
    (count, height, width, channels), sampler = shape, policy.sampler
    primitives = np.zeros((count, sampler.depth), np.uint8)
    parameters = np.zeros((count, sampler.depth, PARAMETERS), np.float32)
    key, numbers = stream(seed, epoch, view), _numbers(sampler.ops)
    planning.plan(
        sampler.positions, sampler.steps, numbers, key, examples(index, count), height, width, primitives, parameters
    )
    return Plan(primitives, parameters, _fill(policy.fill, channels))


@lru_cache(256)
def _numbers(ops: tuple[str, ...]) -> np.ndarray:
    return np.array([planning.NUMBERS[op] for op in ops], np.int64)


@lru_cache(256)
def _fill(fill: int | tuple[int, int, int], channels: int) -> np.ndarray:
    if isinstance(fill, int):
        return np.array([fill] * channels, dtype=np.uint8)
    return np.array(fill if channels == 3 else [round(np.dot(fill, (0.299, 0.587, 0.114)))], dtype=np.uint8)
