"""Sequences of moves that may be Python functions, which no policy file can hold."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from safeaug.core.errors import InputError
from safeaug.core.keys import derive
from safeaug.core.policy import Policy
from safeaug.train import Apply, Batch

FILE = "sequences.json"

Move = Policy | Callable[[np.ndarray], np.ndarray]
"""A policy, or a function from one uint8 (height, width, channels) image to another."""


def name_of(move: Move) -> str:
    if isinstance(move, Policy):
        return " then ".join(step.op for step in move.steps()) or "nothing"
    return getattr(move, "__name__", type(move).__name__)


def unroll(moves: Sequence[Move], images: np.ndarray, choices: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    """The NHWC `images` after each position of their own rows of `choices`, which index `moves`."""
    for position, column in enumerate(choices.T):
        images = images.copy()
        for number in np.unique(column):
            move, rows = moves[number], np.flatnonzero(column == number)
            if isinstance(move, Policy):
                images[rows] = move(images[rows], seed=seed, view=position, index=rows, threads=1)
            else:
                images[rows] = Apply([move], 1)(Batch(images[rows], rows, rows, rows, rows), nn.Identity(), seed).inputs
        yield images


@dataclass(frozen=True, eq=False)
class Sequences:
    """What TANDA learned about your own functions. Each image gets one row of `choices`, which index `moves`."""

    moves: tuple[Move, ...]
    choices: np.ndarray

    def __call__(self, images: np.ndarray, *, seed: int | None = None, view: int = 0) -> np.ndarray:
        """Augment a uint8 NHWC batch. Without `seed`, each call draws afresh."""
        if not isinstance(images, np.ndarray) or images.ndim != 4 or images.dtype != np.uint8:
            raise InputError("sequences augment a uint8 array of shape (images, height, width, channels)")
        random = np.random.default_rng(None if seed is None else derive(seed, view))
        *_, last = unroll(self.moves, images, random.choice(self.choices, len(images)), int(random.integers(2**63)))
        return last

    def stage(self, batch: Batch, model: nn.Module, seed: int) -> Batch:
        """The same, as a stage of a training objective."""
        return batch._replace(inputs=self(batch.inputs, seed=seed, view=int(batch.visits[0])))

    def to_json(self) -> str:
        """Functions are stored by name only."""
        moves = [move.to_dict() if isinstance(move, Policy) else name_of(move) for move in self.moves]
        return json.dumps({"format_version": 1, "moves": moves, "choices": self.choices.tolist()}) + "\n"

    @classmethod
    def load(cls, run: str | PathLike[str], functions: Sequence[Callable[[Any], Any]]) -> "Sequences":
        """The sequences of a TANDA `run` folder. A run holds no code, so give its `functions` again, in order."""
        try:
            stored = json.loads(Path(run, FILE).read_bytes())
            moves, choices = list(stored["moves"]), np.array(stored["choices"], dtype=np.intp)
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{run} has no readable {FILE}; only a TANDA search with functions writes one") from error
        if choices.ndim != 2 or not choices.size or not 0 <= choices.min() <= choices.max() < len(moves):
            raise InputError(f"the {FILE} in {run} is damaged: its choices do not fit its moves")
        if (names := [move for move in moves if isinstance(move, str)]) != list(map(name_of, functions)):
            raise InputError(f"the search used the functions {', '.join(names)}; give those, in that order")
        given = iter(functions)
        return cls(tuple(next(given) if isinstance(move, str) else Policy.from_dict(move) for move in moves), choices)
