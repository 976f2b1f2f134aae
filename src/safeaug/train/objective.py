"""An objective is a weighted sum of terms. It owns no optimizer, so it works in anyone's loop."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from safeaug.core.dataset import are_texts
from safeaug.core.errors import InputError
from safeaug.core.keys import derive
from safeaug.train.hardware import as_input, device_of, upload
from safeaug.train.losses import as_probabilities, cross_entropy


class Batch(NamedTuple):
    """Examples on their way through a term's stages."""

    inputs: Any
    """uint8 NHWC as an array, NCHW as a tensor, or an array of texts."""
    targets: Any
    """(n,) class indices, or (n, classes) probabilities. A stage that asks the model leaves these as a tensor."""
    weights: Any
    """(n,), multiplying each example's loss."""
    origins: np.ndarray
    """(n,), each example's row in its source."""
    visits: np.ndarray
    """(n,), a number for each pair of epoch and example, by which random draws are keyed."""
    ops: Mapping[str, np.ndarray] = MappingProxyType({})
    """For each op so far, (n,) marks of the examples that it touched."""

    def take(self, rows: np.ndarray) -> "Batch":
        parts = (part[upload(rows, part.device) if isinstance(part, Tensor) else rows] for part in self[:-1])
        return Batch._make([*parts, {name: marks[rows] for name, marks in self.ops.items()}])

    def after(self, inputs: Any, names: Sequence[str], drawn: np.ndarray) -> "Batch":
        """The batch with new `inputs`, made by the ops that the (n, depth) `drawn` index in `names`."""
        marks = dict(zip(names, (drawn == np.arange(len(names))[:, None, None]).any(2), strict=True))
        both = {name: marks[name] | self.ops[name] for name in marks.keys() & self.ops}
        return self._replace(inputs=inputs, ops={**self.ops, **marks, **both})


Stage = Callable[[Batch, nn.Module, int], Batch]
"""Takes a batch, the model being trained and a seed."""


def run_stages(stages: Sequence[Stage], batch: Batch, model: nn.Module, seed: int) -> Batch:
    for number, stage in enumerate(stages):
        batch = stage(batch, model, derive(seed, number))
    return batch


@lru_cache(maxsize=16)
def _order(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng(derive(seed, epoch)).permutation(count)


@dataclass(frozen=True, eq=False)
class Examples:
    """A term's source: `inputs`, and `targets` as class indices or probabilities. Each epoch visits each once."""

    inputs: Any
    targets: np.ndarray

    def __post_init__(self) -> None:
        object.__setattr__(self, "targets", np.asarray(self.targets))
        if isinstance(next(iter(self.inputs), None), str):
            object.__setattr__(self, "inputs", np.array(list(self.inputs), dtype=object))
        if not 0 < len(self.inputs) == len(self.targets):
            raise InputError(f"each input needs one target, got {len(self.inputs)} and {len(self.targets)}")

    def batch(self, step: int, size: int, seed: int) -> Batch:
        """The batch for `step`, whatever steps came before."""
        count = len(self.targets)
        epochs, places = np.divmod(np.arange(step * size, (step + 1) * size), count)
        rows = np.concatenate([_order(count, seed, epoch)[places[epochs == epoch]] for epoch in np.unique(epochs)])
        return Batch(self.inputs[rows], self.targets[rows], np.ones(size, np.float32), rows, epochs * count + rows)


@dataclass(frozen=True)
class Term:
    """`weight` times the mean `loss` of `size` examples from `source`, after `stages`."""

    name: str
    source: Examples
    weight: float = 1.0
    size: int = 64
    stages: tuple[Stage, ...] = ()
    loss: Callable[[Tensor, Tensor], Tensor] = cross_entropy

    def __post_init__(self) -> None:
        if not 0 <= self.weight < float("inf") or self.size < 1:
            raise InputError(f"the {self.name} term needs a finite weight of 0 or more and a size of 1 or more")

    @property
    def labeled(self) -> bool:
        return not self.name.startswith("unlabeled")

    def batch(self, model: nn.Module, step: int, seed: int) -> Batch:
        return run_stages(self.stages, self.source.batch(step, self.size, seed), model, seed)


@dataclass(frozen=True)
class Objective:
    """The weighted mean of `terms`. Weights are scaled to sum to 1, so a new term does not raise the learning rate.

    >>> images, labels = np.zeros((10, 4, 4, 1), np.uint8), np.arange(10) % 2
    >>> objective = Objective((Term("clean", Examples(images, labels)),))
    >>> model = nn.Sequential(nn.Flatten(), nn.Linear(16, 2))
    >>> objective.loss(model, step=0).backward()
    """

    terms: tuple[Term, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "terms", tuple(term for term in self.terms if term.weight > 0))
        if not self.terms or len(self.weights) != len(self.terms):
            raise InputError("an objective needs at least one term with a weight above 0, and distinct names")

    @property
    def weights(self) -> dict[str, float]:
        """Each term's share, by name."""
        total = sum(term.weight for term in self.terms)
        return {term.name: term.weight / total for term in self.terms}

    def batches(self, model: nn.Module, step: int, seed: int = 0) -> list[Batch]:
        """Each term's examples for `step`, after its stages."""
        return [term.batch(model, step, derive(seed, number)) for number, term in enumerate(self.terms)]

    def loss(self, model: nn.Module, step: int, seed: int = 0) -> Tensor:
        """The loss for `step`. `model` takes NCHW floats from 0 to 1, or texts; all the terms' in one pass."""
        device = device_of(model)
        batches = self.batches(model, step, seed)
        inputs = [as_input(batch.inputs, device) for batch in batches]
        outputs = model(np.concatenate(inputs) if are_texts(inputs[0]) else torch.cat(inputs))
        parts = outputs.split([len(batch.weights) for batch in batches])
        total = outputs.new_zeros((), dtype=torch.float32)
        for term, share, batch, logits in zip(self.terms, self.weights.values(), batches, parts, strict=True):
            losses = term.loss(logits, as_probabilities(upload(batch.targets, device), logits.shape[1]))
            total = total + share * (losses * upload(batch.weights, device)).mean()
        return total
