"""A policy's draws for one batch, as arrays. Whatever follows from them is deterministic."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple, Protocol

import numpy as np

from safeaug.core.errors import InputError
from safeaug.core.keys import derive, uniform, uniforms

NOTHING = -1
SPARE = 6

Turn = tuple[str, list[tuple[int, float, float]]]
"""An op, and for each example that drew it: its row, its magnitude and its first spare number."""


class _Stage(Protocol):
    @property
    def choices(self) -> Sequence[Sequence[Any]]: ...
    @property
    def weights(self) -> Sequence[float] | None: ...


class Draws(NamedTuple):
    """What happens to each of n examples at each of `depth` positions."""

    op: np.ndarray
    """(n, depth): an index into `Sampler.ops`, or `NOTHING`."""
    magnitude: np.ndarray
    """(n, depth), from 0 to 1."""
    spare: np.ndarray
    """(n, depth, SPARE), uniform on [0, 1): the op's own randomness, such as a direction or a place."""


class Sampler:
    """A policy's stages flattened into two tables, from which NumPy draws for a batch and `draw_step` for one example.

    An example's random numbers fill consecutive slots: one for each stage's choice, then for each position whether its
    step fires, its magnitude and its spare numbers.
    """

    def __init__(self, stages: Sequence[_Stage]) -> None:
        depths = [max(map(len, stage.choices)) for stage in stages]
        self.depth = sum(depths)
        self._slots = len(stages) + self.depth * (2 + SPARE)
        ops: dict[str, int] = {}
        self._positions: list[tuple[int, ...]] = []
        self._steps: list[tuple[float, ...]] = []
        for number, (stage, depth) in enumerate(zip(stages, depths, strict=True)):
            for step in chain.from_iterable(stage.choices):
                ops.setdefault(step.op, len(ops))
            totals = np.cumsum(stage.weights or [1.0] * len(stage.choices))
            for position in range(depth):
                first, slot = len(self._steps), len(stages) + len(self._positions) * (2 + SPARE)
                self._positions.append((number, first, first + len(totals) - 1, slot, self._slots))
                for bound, choice in zip((totals / totals[-1]).tolist(), stage.choices, strict=True):
                    if position < len(choice):
                        step = choice[position]
                        low, high = step.magnitude
                        self._steps.append((bound, ops[step.op], low, high - low, step.probability * (high > 0)))
                    else:
                        self._steps.append((bound, NOTHING, 0.0, 0.0, 0.0))
        self.ops = tuple(ops)
        self.positions = np.array(self._positions, np.int64).reshape(-1, 5)
        """For each position: its stage's slot, its first and last row of `steps`, its own slot, and all slots."""
        self.steps = np.array(self._steps, np.float64).reshape(-1, 5)
        """For each position and choice: the share of draws up to it, its op, least magnitude, span and probability."""

    def draw(self, count: int, *, seed: int | None, epoch: int = 0, index: Any = 0, view: int = 0) -> Draws:
        """Draw for `count` examples; the keywords are those of calling a policy."""
        random = uniforms(stream(seed, epoch, view), examples(index, count), self._slots)
        rows = np.empty((count, self.depth), np.intp)
        for position, (stage, first, last, _, _) in enumerate(self._positions):
            rows[:, position] = first + self.steps[first:last, 0].searchsorted(random[:, stage], "right")
        _, op, low, span, probability = self.steps.T[:, rows]
        random = random[:, self._slots - self.depth * (2 + SPARE) :].reshape(count, self.depth, 2 + SPARE)
        op = np.where(random[..., 0] < probability, op, NOTHING).astype(np.intp)
        return Draws(op, low + span * random[..., 1], random[..., 2:])

    def turns(self, count: int, *, seed: int | None, epoch: int = 0, index: Any = 0, view: int = 0) -> Iterator[Turn]:
        """The draws of `draw`, position by position and op by op, for ops that work on Python objects."""
        if count == 1 and type(index) is int:  # NumPy's calls would cost more than editing a sentence does.
            key = stream(seed, epoch, view)
            for position in range(self.depth):
                op, magnitude, counter = draw_step(self._positions, self._steps, key, index, position)
                if op != NOTHING:
                    yield self.ops[op], [(0, magnitude, uniform(key, counter))]
            return
        draws = self.draw(count, seed=seed, epoch=epoch, index=index, view=view)
        for ops, magnitudes, spares in zip(draws.op.T, draws.magnitude.T, draws.spare[..., 0].T, strict=True):
            for code in sorted(set(ops.tolist()) - {NOTHING}):
                rows = np.flatnonzero(ops == code)
                drawn = zip(rows.tolist(), magnitudes[rows].tolist(), spares[rows].tolist(), strict=True)
                yield self.ops[code], list(drawn)


def draw_step(positions: Any, steps: Any, key: int, example: int, position: int) -> tuple[int, float, int]:
    """One draw from a `Sampler`'s tables: the op, its magnitude, and the counter of its first spare number.

    Python runs this for a lone sentence, and Numba for images.
    """
    stage, row, last, slot, slots = positions[position]
    choice, counter = uniform(key, example * slots + stage) if row < last else 0.0, example * slots + slot
    while row < last:
        middle = (row + last) // 2
        row, last = (middle + 1, last) if steps[middle][0] <= choice else (row, middle)
    _, op, low, span, probability = steps[row]
    if probability < 1 and uniform(key, counter) >= probability:
        return NOTHING, 0.0, counter
    return int(op), low + span * uniform(key, counter + 1) if span else low, counter + 2


_derived = lru_cache(64)(derive)  # A Dataset asks for the same one with every image.


def stream(seed: int | None, epoch: int, view: int) -> int:
    """The key of a call's random numbers, which is fresh if there is no seed."""
    if seed is None:
        return int.from_bytes(os.urandom(8)) >> 1
    try:
        return _derived(operator.index(seed), operator.index(epoch), operator.index(view))
    except TypeError:
        raise InputError(f"seed, epoch and view must be integers, got {seed!r}, {epoch!r} and {view!r}") from None


def examples(index: Any, count: int) -> np.ndarray:
    """The int64 number of each of `count` examples, given those numbers or the first of them."""
    if type(index) is int and abs(index) < 1 << 62:
        return np.arange(index, index + count)
    numbers = np.asarray(index)
    if numbers.shape not in ((), (count,)) or (numbers.size and numbers.dtype.kind not in "iu"):
        raise InputError(f"index must be one integer, or one for each of the {count} examples; got {index!r:.80}")
    return numbers.astype(np.int64) if numbers.ndim else numbers.astype(np.int64) + np.arange(count)
