"""A policy's draws for one batch, as arrays. Whatever follows from them is deterministic."""

from __future__ import annotations

import secrets
from bisect import bisect
from collections.abc import Iterator, Sequence
from numbers import Integral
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
    """A policy's stages flattened into one table of steps, so that the cost in Python does not grow with the batch."""

    def __init__(self, stages: Sequence[_Stage]) -> None:
        ops: dict[str, int] = {}
        table = [(NOTHING, 0.0, 0.0, 0.0)]
        self._stages = []
        for stage in stages:
            rows = np.zeros((len(stage.choices), max(map(len, stage.choices))), dtype=np.intp)
            for choice, steps in enumerate(stage.choices):
                for position, step in enumerate(steps):
                    rows[choice, position] = len(table)
                    low, high = step.magnitude
                    table.append((ops.setdefault(step.op, len(ops)), low, high - low, step.probability * (high > 0)))
            bounds = np.cumsum(stage.weights or [1.0] * len(rows))
            self._stages.append((bounds / bounds[-1], rows))
        self.ops = tuple(ops)
        self.depth = sum(rows.shape[1] for _, rows in self._stages)
        op, self._low, self._span, self._probability = np.array(table).T.copy()
        self._op = op.astype(np.intp)
        self._lists = [
            (bounds[:-1].tolist(), [[table[row] for row in choice] for choice in rows]) for bounds, rows in self._stages
        ]

    def draw(self, count: int, *, seed: int | None, epoch: int = 0, index: Any = 0, view: int = 0) -> Draws:
        """Draw for `count` examples; the keywords are those of calling a policy."""
        key, stages = _key(seed, epoch, view), len(self._stages)
        random = uniforms(key, _examples(index, count), stages + self.depth * (2 + SPARE))
        picks = [rows[bounds.searchsorted(random[:, at], "right")] for at, (bounds, rows) in enumerate(self._stages)]
        row = np.concatenate(picks, axis=1) if picks else np.zeros((count, 0), dtype=np.intp)
        random = random[:, stages:].reshape(count, self.depth, 2 + SPARE)
        op = np.where(random[..., 0] < self._probability[row], self._op[row], NOTHING)
        return Draws(op, self._low[row] + self._span[row] * random[..., 1], random[..., 2:])

    def turns(self, count: int, *, seed: int | None, epoch: int = 0, index: Any = 0, view: int = 0) -> Iterator[Turn]:
        """The draws of `draw`, position by position and op by op, for ops that work on Python objects."""
        if count == 1 and type(index) is int:
            yield from self._lone_turns(_key(seed, epoch, view), index)
            return
        draws = self.draw(count, seed=seed, epoch=epoch, index=index, view=view)
        for ops, magnitudes, spares in zip(draws.op.T, draws.magnitude.T, draws.spare[..., 0].T, strict=True):
            for code in sorted(set(ops.tolist()) - {NOTHING}):
                rows = np.flatnonzero(ops == code)
                drawn = zip(rows.tolist(), magnitudes[rows].tolist(), spares[rows].tolist(), strict=True)
                yield self.ops[code], list(drawn)

    def _lone_turns(self, key: int, example: int) -> Iterator[Turn]:
        """The same for one example, without NumPy, whose calls would cost more than editing a sentence does."""
        first = example * (len(self._stages) + self.depth * (2 + SPARE))
        slot = first + len(self._stages)
        for at, (bounds, choices) in enumerate(self._lists):
            for op, low, span, probability in choices[bisect(bounds, uniform(key, first + at)) if bounds else 0]:
                if probability == 1 or uniform(key, slot) < probability:
                    magnitude = low + (span and span * uniform(key, slot + 1))
                    yield self.ops[op], [(0, magnitude, uniform(key, slot + 2))]
                slot += 2 + SPARE


def _key(seed: int | None, epoch: int, view: int) -> int:
    try:
        return secrets.randbits(63) if seed is None else derive(seed, epoch, view)
    except TypeError:
        raise InputError(f"seed, epoch and view must be integers, got {seed!r}, {epoch!r} and {view!r}") from None


def _examples(index: Any, count: int) -> np.ndarray:
    examples = np.asarray(index)
    if isinstance(index, Integral) or (examples.ndim == 0 and examples.dtype.kind in "iu"):
        return np.arange(int(index), int(index) + count)
    if examples.shape != (count,) or (count and examples.dtype.kind not in "iu"):
        raise InputError(f"index must be one integer, or one for each of the {count} examples; got {index!r:.80}")
    return examples
