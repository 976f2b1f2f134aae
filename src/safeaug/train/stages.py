"""Stages that change a batch without looking at the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from torch import nn

from safeaug.core.errors import InputError, check_counts
from safeaug.core.keys import derive, uniforms
from safeaug.core.policy import Policy
from safeaug.image import engine
from safeaug.image.mixing import Mixing, Partners, mix_targets
from safeaug.train.hardware import take
from safeaug.train.objective import Batch, Examples, Stage, run_stages, takes_tensors


@dataclass(frozen=True)
class Augment:
    """Apply `policy`, with a new draw each time that an example is visited."""

    policy: Policy
    takes_tensors = True

    def __call__(self, batch: Batch, model: nn.Module, seed: int) -> Batch:
        if not self.policy.stages:
            return batch
        sampler, visits = self.policy.sampler, batch.visits
        # One thread: torch's own threads spin between steps, and would only be fought for.
        options: dict[str, Any] = {"seed": seed, "index": visits, "threads": 1}
        if self.policy.spared:
            inputs = self.policy(batch.inputs, self._names(batch.targets), **options)[0]
        elif batch.in_range and self.policy.modality == "image":
            inputs = engine.apply(self.policy, batch.inputs, check_range=False, **options)
        else:
            inputs = self.policy(batch.inputs, **options)
        return batch.after(inputs, sampler.ops, lambda: sampler.draw(len(visits), seed=seed, index=visits).op)

    def _names(self, targets: Any) -> list[str]:
        classes, labels = self.policy.classes, (targets if targets.ndim == 1 else targets.argmax(1)).tolist()
        return [classes[label] if label < len(classes) else str(label) for label in labels]


@dataclass(frozen=True)
class Apply:
    """Apply `length` of your own `functions` to each image, drawn with replacement.

    Each takes one image, as the source holds it, and returns one of the same shape and type.
    """

    functions: Sequence[Callable[[Any], Any]]
    length: int = 2

    def __post_init__(self) -> None:
        check_counts(length=self.length)
        if not self.functions or not all(map(callable, self.functions)):
            raise InputError("give a list of functions from one image to another")

    def __call__(self, batch: Batch, model: nn.Module, seed: int) -> Batch:
        drawn = (uniforms(seed, batch.visits, self.length) * len(self.functions)).astype(int)
        names = [getattr(function, "__name__", type(function).__name__) for function in self.functions]
        names = [f"{name} {at + 1}" if names.count(name) > 1 else name for at, name in enumerate(names)]
        inputs = take(batch.inputs, np.arange(len(drawn)))  # A copy, since a function may work in place.
        for row, numbers in enumerate(drawn):
            for number in numbers:
                image, changed = inputs[row], self.functions[number](inputs[row])
                wanted, found = (
                    (getattr(one, "shape", type(one)), getattr(one, "dtype", "")) for one in (image, changed)
                )
                if wanted != found:
                    raise InputError(f"{names[number]} must return an image like its input, {wanted}, but gave {found}")
                inputs[row] = changed.copy() if isinstance(changed, np.ndarray) else changed.clone()
        return batch.after(inputs, names, lambda: drawn)


@dataclass(frozen=True)
class Mix:
    """Mix each example with a partner from the whole of its `source`, which first goes through `stages`."""

    mixing: Mixing
    source: Examples
    stages: tuple[Stage, ...] = ()

    def __call__(self, batch: Batch, model: nn.Module, seed: int) -> Batch:
        rows = self.mixing.pair(self._partners, batch.origins, seed=seed, index=batch.visits)
        gpu = batch.inputs.device if getattr(batch.inputs, "is_cuda", False) and self.takes_tensors else None
        others = run_stages(self.stages, self.source.at(rows, batch.visits, gpu), model, derive(seed, 2))
        inputs, shares = self.mixing.blend(batch.inputs, others.inputs, seed=seed, index=batch.visits)
        targets = mix_targets(batch.targets, others.targets, shares, self._classes)
        mixed = batch.after(inputs, [self.mixing.name], lambda: np.where(shares[:, None] > 0, 0, -1))
        return mixed._replace(targets=targets)

    @property
    def takes_tensors(self) -> bool:
        return takes_tensors(*self.stages)

    @cached_property
    def _partners(self) -> Partners:
        targets = self.source.targets
        return Partners(targets if targets.ndim == 1 else targets.argmax(1))

    @cached_property
    def _classes(self) -> int:
        targets = self.source.targets
        return int(targets.max()) + 1 if targets.ndim == 1 else targets.shape[1]
