"""An objective is a weighted sum of terms. It owns no optimizer, so it works in anyone's loop."""

from collections import UserDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from safeaug.core.dataset import are_texts
from safeaug.core.errors import InputError
from safeaug.core.keys import derive
from safeaug.core.team import team
from safeaug.image.devices import has_triton
from safeaug.train.hardware import as_input, as_tensor, device_of, in_range, take, upload
from safeaug.train.losses import as_probabilities, cross_entropy

_RESIDENT_SHARE = 0.25  # Of a GPU's free memory, the most that one source's images may take.


class _Marks(UserDict):
    """Worked out when first read, which most objectives never do."""

    def __init__(self, make: Callable[[], dict[str, np.ndarray]]) -> None:
        self._make = make

    @cached_property
    def data(self) -> dict[str, np.ndarray]:  # type: ignore[override]
        return self._make()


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
    in_range: bool = False
    """Whether float inputs are known to lie from 0 to 1. Checking that on a GPU would wait for it."""

    def take(self, rows: np.ndarray) -> "Batch":
        parts = (take(part, rows) for part in self[:-2])
        ops = _Marks(lambda: {name: marks[rows] for name, marks in self.ops.items()})
        return Batch._make([*parts, ops, self.in_range])

    def after(self, inputs: Any, names: Sequence[str], drawn: Callable[[], np.ndarray]) -> "Batch":
        """The batch with new `inputs`, made by the ops that the (n, depth) `drawn()` index in `names`."""
        earlier = self.ops

        def marks() -> dict[str, np.ndarray]:
            touched = zip(names, (drawn() == np.arange(len(names))[:, None, None]).any(2), strict=True)
            return {**earlier, **{name: marks | earlier.get(name, False) for name, marks in touched}}

        return self._replace(inputs=inputs, ops=_Marks(marks))


Stage = Callable[[Batch, nn.Module, int], Batch]
"""Takes a batch, the model being trained and a seed. Its images are on the GPU if all of a term's stages allow that."""


def takes_tensors(*stages: Stage) -> bool:
    """Whether all the `stages` say, by an attribute of this name, that tensors suit them as well as arrays do."""
    return all(getattr(stage, "takes_tensors", False) for stage in stages)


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
    _residents: dict[torch.device, Tensor | None] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "targets", np.asarray(self.targets))
        if isinstance(next(iter(self.inputs), None), str):
            object.__setattr__(self, "inputs", np.array(list(self.inputs), dtype=object))
        if isinstance(self.inputs, np.ndarray) and self.inputs.ndim == 3:
            raise InputError(f"images need an axis of channels, got the shape {self.inputs.shape}; add [..., None]")
        if not 0 < len(self.inputs) == len(self.targets):
            raise InputError(f"each input needs one target, got {len(self.inputs)} and {len(self.targets)}")

    def batch(self, step: int, size: int, seed: int, gpu: torch.device | None = None) -> Batch:
        """This process's part of the batch for `step`, whatever steps came before. See `at` for `gpu`."""
        count = len(self.targets)
        epochs, places = np.divmod(np.arange(step * size, (step + 1) * size)[team().rank :: team().size], count)
        rows = np.concatenate([_order(count, seed, epoch)[places[epochs == epoch]] for epoch in np.unique(epochs)])
        return self.at(rows, epochs * count + rows, gpu)

    def at(self, rows: np.ndarray, visits: np.ndarray, gpu: torch.device | None = None) -> Batch:
        """The examples at `rows`: as they are held, or with images as an NCHW tensor on `gpu`, where they may stay."""
        others = self.targets[rows], np.ones(len(rows), np.float32), rows, visits
        if gpu is None or self.inputs.ndim != 4:
            return Batch(take(self.inputs, rows), *others)
        if gpu not in self._residents:
            self._residents[gpu] = as_tensor(self.inputs).to(gpu) if self._fits(gpu) else None
        if (resident := self._residents[gpu]) is not None:
            return Batch(take(resident, rows), *others, in_range=self._all_in_range)
        images = as_tensor(take(self.inputs, rows))
        return Batch(upload(images, gpu), *others, in_range=in_range(images))

    @cached_property
    def _all_in_range(self) -> bool:
        return in_range(self.inputs)

    def _fits(self, gpu: torch.device) -> bool:
        if getattr(self.inputs, "device", None) == gpu:
            return True
        in_memory = isinstance(self.inputs, np.ndarray | Tensor) and not isinstance(self.inputs, np.memmap)
        return in_memory and self.inputs.nbytes <= _RESIDENT_SHARE * torch.cuda.mem_get_info(gpu)[0]


@dataclass(frozen=True)
class Term:
    """`weight` times the mean `loss` of `size` examples from `source`, after `stages`."""

    name: str
    source: Examples
    weight: float = 1.0
    size: int = 64
    stages: tuple[Stage, ...] = ()
    loss: Callable[[Tensor, Tensor], Tensor] = cross_entropy
    renew: Callable[[nn.Module, int], Examples] | None = None
    """If the source changes during training: from the model and the step to the source for that step."""

    def __post_init__(self) -> None:
        if not 0 <= self.weight < float("inf") or self.size < 1:
            raise InputError(f"the {self.name} term needs a finite weight of 0 or more and a size of 1 or more")

    @property
    def labeled(self) -> bool:
        return not self.name.startswith("unlabeled")

    def batch(self, model: nn.Module, step: int, seed: int, gpu: torch.device | None = None) -> Batch:
        """The examples for `step`. Images start out on `gpu`, unless a stage may need them as they are held."""
        source = self.source if self.renew is None else self.renew(model, step)
        drawn = source.batch(step, self.size, seed, gpu if takes_tensors(*self.stages) else None)
        return run_stages(self.stages, drawn, model, seed)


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
        device = device_of(model)
        gpu = device if has_triton(device) else None  # Without Triton, the kernels on the host are the faster way.
        return [term.batch(model, step, derive(seed, number), gpu) for number, term in enumerate(self.terms)]

    def loss(self, model: nn.Module, step: int, seed: int = 0) -> Tensor:
        """The loss for `step`. `model` takes NCHW floats from 0 to 1, or texts; all the terms' in one pass."""
        device = device_of(model)
        shares = [self.weights[term.name] * team().portion(term.size) for term in self.terms]
        batches = self.batches(model, step, seed)
        inputs = [as_input(batch.inputs, device) for batch in batches]
        outputs = model(np.concatenate(inputs) if are_texts(inputs[0]) else torch.cat(inputs))
        parts = outputs.split([len(batch.weights) for batch in batches])
        total = outputs.new_zeros((), dtype=torch.float32)
        for term, share, batch, logits in zip(self.terms, shares, batches, parts, strict=True):
            losses = term.loss(logits, as_probabilities(upload(batch.targets, device), logits.shape[1]))
            total = total + share * (losses * upload(batch.weights, device)).mean()
        return total
