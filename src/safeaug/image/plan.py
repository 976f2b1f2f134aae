"""From a policy's draws to the primitives that a back end runs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from safeaug.core.plan import NOTHING, Draws
from safeaug.core.policy import Policy
from safeaug.image.ops import OPS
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


def make_plan(policy: Policy, draws: Draws, height: int, width: int, channels: int) -> Plan:
    """Ask each op that was drawn, once, for the parameters of all its draws."""
    shape, magnitude = draws.op.shape, draws.magnitude.ravel()
    spare = draws.spare.reshape(len(magnitude), draws.spare.shape[-1])
    signed = np.copysign(magnitude, spare[:, 0] - 0.5)
    primitives = np.zeros(len(magnitude), dtype=np.uint8)
    parameters = np.zeros((len(magnitude), PARAMETERS), dtype=np.float32)
    for number, rows in _places(draws.op):
        op = OPS[policy.sampler.ops[number]]
        sizes = (signed if op.kind == "signed" else magnitude)[rows]
        primitives[rows], *values = op.emit(sizes, spare[rows, 1:].T, height, width)
        for column, value in zip(parameters.T, values, strict=False):
            column[rows] = value
    return Plan(primitives.reshape(shape), parameters.reshape(*shape, PARAMETERS), _fill(policy.fill, channels))


def _places(drawn: np.ndarray) -> Iterator[tuple[int, slice | np.ndarray]]:
    """Each op's number and a flat index of its draws: a slice, which copies nothing, where all images share a step."""
    depth, others = drawn.shape[1], drawn.flatten()
    for position, number in enumerate(others[:depth].tolist()):
        rows = slice(position, None, depth)
        if number != NOTHING and (others[rows] == number).all():
            yield number, rows
            others[rows] = NOTHING
    for number in np.bincount(others + 1)[1:].nonzero()[0].tolist():
        yield number, (others == number).nonzero()[0]


def _fill(fill: int | tuple[int, int, int], channels: int) -> np.ndarray:
    if isinstance(fill, int):
        return np.array([fill] * channels, dtype=np.uint8)
    return np.array(fill if channels == 3 else [round(np.dot(fill, (0.299, 0.587, 0.114)))], dtype=np.uint8)
