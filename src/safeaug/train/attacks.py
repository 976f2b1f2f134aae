"""Gradient attacks. Distances are in pixels from 0 to 1, and an attack leaves the model as it found it.

Each is a stage for a term, and has `perturb` for a loop that uses no objective. They compute in the precision of the
caller's autocast.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from safeaug.core.errors import InputError, check_counts, unknown
from safeaug.core.keys import derive
from safeaug.core.stream import Stream
from safeaug.train.hardware import as_input, device_of, frozen, in_range, upload
from safeaug.train.losses import as_probabilities, hardness
from safeaug.train.objective import Batch
from safeaug.train.replay import replayed

NORMS = ("linf", "l2")


class Attack(ABC):
    """A search for inputs that the model gets wrong."""

    takes_tensors = True

    def perturb(self, model: nn.Module, images: Any, targets: Any, *, seed: int = 0) -> Tensor:
        """Attacked `images`, as NCHW floats on the model's device; `targets` are class indices or probabilities."""
        check_images(images, targets)
        if (given := torch.as_tensor(targets)).ndim == 1:
            check_labels(model, images, given)
        return self._on_device(model, images, targets, seed)

    def __call__(self, batch: Batch, model: nn.Module, seed: int) -> Batch:
        attacked = self._on_device(model, batch.inputs, batch.targets, derive(seed, batch.visits[0]))
        return batch._replace(inputs=attacked)

    def _on_device(self, model: nn.Module, images: Any, targets: Any, seed: int) -> Tensor:
        device = device_of(model)
        with frozen(model), torch.no_grad():
            return self._search(model, as_input(images, device).float(), upload(targets, device), seed)

    @abstractmethod
    def _search(self, model: nn.Module, images: Tensor, targets: Tensor, seed: int) -> Tensor: ...


@dataclass(frozen=True)
class PGD(Attack):
    """Projected gradient ascent on the cross-entropy (Madry et al. 2018), within `epsilon` in the `norm` linf or l2.

    It starts uniformly within `start` × `epsilon`, and keeps each image's worst result over `restarts`. `step_size`
    defaults to `epsilon` / 4, or more if `steps` are too few to cross the ball. `replay` runs the steps on a GPU as one
    CUDA graph, which suits any model that does not branch on its input.

    >>> model = nn.Sequential(nn.Flatten(), nn.Linear(16, 2))
    >>> attacked = PGD(8 / 255).perturb(model, torch.full((1, 1, 4, 4), 0.5), [0])
    >>> round(255 * (attacked - 0.5).abs().max().item())
    8
    """

    epsilon: float
    _: KW_ONLY
    norm: str = "linf"
    steps: int = 10
    restarts: int = 1
    step_size: float | None = None
    start: float = 1.0
    replay: bool = False

    def __post_init__(self) -> None:
        if self.norm not in NORMS:
            raise unknown("norm", self.norm, NORMS)
        _check_epsilon(self.epsilon, self.norm)
        check_counts(steps=self.steps, restarts=self.restarts)
        if not 0 <= self.start <= 1 or not (self.step_size is None or 0 < self.step_size < math.inf):
            raise InputError(f"start must be from 0 to 1 and step_size above 0, got {self.start} and {self.step_size}")

    def begin(self, images: Tensor, seed: int) -> Tensor:
        """A random starting point."""
        generator = torch.Generator(images.device).manual_seed(seed)
        if self.norm == "linf":
            offset = _uniform(images, generator)
        else:
            radius = torch.rand(len(images), 1, 1, 1, generator=generator, device=images.device)
            offset = _unit(torch.randn(images.shape, generator=generator, device=images.device))
            offset *= radius ** (1 / math.prod(images.shape[1:]))
        return images.add(offset, alpha=self.start * self.epsilon).clamp_(0, 1)

    def advance(self, images: Tensor, point: Tensor, gradient: Tensor) -> Tensor:
        """One step uphill from `point`, then back into the ball around `images`."""
        size = self.step_size or self.epsilon * max(1 / 4, 2.5 / self.steps)
        if self.norm == "linf":
            offset = (point - images).add_(gradient.sign(), alpha=size).clamp_(-self.epsilon, self.epsilon)
        else:
            offset = (point - images).add_(_unit(gradient), alpha=size).renorm_(2, 0, self.epsilon)
        return offset.add_(images).clamp_(0, 1)

    def _climb(self, model: nn.Module, images: Tensor, targets: Tensor, point: Tensor) -> Tensor:
        for _ in range(self.steps):
            point = self.advance(images, point, slope(model, point, targets)[1])
        return point

    def _search(self, model: nn.Module, images: Tensor, targets: Tensor, seed: int) -> Tensor:
        if self.epsilon == 0:
            return images.clone()
        runs = ((model, images, targets, self.begin(images, derive(seed, run))) for run in range(self.restarts))
        found = [
            replayed(self, self._climb, *run) if self.replay and images.is_cuda else self._climb(*run) for run in runs
        ]
        return hardest(model, torch.stack(found), targets) if self.restarts > 1 else found[0]


@dataclass(frozen=True)
class NFGSM(Attack):
    """N-FGSM (de Jorge et al. 2022): noise of up to `noise` × `epsilon`, then one signed step of `epsilon`.

    Nothing projects the result, which may lie (1 + `noise`) × `epsilon` away: it is for training, never for scoring.
    """

    epsilon: float
    noise: float = 2.0

    def __post_init__(self) -> None:
        _check_epsilon(self.epsilon, "linf")
        if not 0 <= self.noise < math.inf:
            raise InputError(f"noise must be a finite multiple of epsilon, 0 or more, got {self.noise!r}")

    def _search(self, model: nn.Module, images: Tensor, targets: Tensor, seed: int) -> Tensor:
        offset = _uniform(images, torch.Generator(images.device).manual_seed(seed))
        point = images.add(offset, alpha=self.noise * self.epsilon).clamp_(0, 1)
        return point.add(slope(model, point, targets)[1].sign(), alpha=self.epsilon).clamp_(0, 1)


@dataclass(frozen=True)
class Paired:
    """The stage for `trades_loss`: a batch, followed by its copy after an attack on the model's own predictions."""

    attack: Attack
    takes_tensors = True

    def __call__(self, batch: Batch, model: nn.Module, seed: int) -> Batch:
        clean = as_input(batch.inputs, device_of(model))
        with frozen(model), torch.no_grad():
            predicted = model(clean).float().softmax(1)
        # Cross-entropy against fixed predictions is the KL divergence plus a constant.
        attacked = self.attack(batch._replace(inputs=clean, targets=predicted), model, seed).inputs
        return batch.take(np.tile(np.arange(len(clean)), 2))._replace(inputs=torch.cat([clean, attacked]))


def slope(model: nn.Module, images: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """The logits, and the gradient of each image's cross-entropy with respect to that image."""
    with torch.inference_mode(False), torch.enable_grad():
        images = (images.clone() if images.is_inference() else images.detach()).requires_grad_()
        logits = model(images).float()
    if not logits.requires_grad:
        raise InputError("the model passes no gradient to its input, so a gradient attack would find nothing")
    error = logits.detach().softmax(1) - as_probabilities(targets, logits.shape[1])
    return logits.detach(), torch.autograd.grad(logits, images, error)[0]


def hardest(model: nn.Module, candidates: Tensor, targets: Tensor) -> Tensor:
    """From (k, n, channels, height, width) `candidates`, each example's worst, by `hardness`."""
    logits = model(candidates.flatten(0, 1))
    scores = hardness(logits, as_probabilities(targets, logits.shape[1]).repeat(len(candidates), 1))
    return candidates[scores.view(len(candidates), -1).argmax(0), torch.arange(len(targets), device=scores.device)]


def check_images(images: Any, targets: Any) -> None:
    """Raise unless `images` are a batch in the units that distances are given in."""
    is_batch = isinstance(images, np.ndarray | Stream | Tensor) and images.ndim == 4
    if not is_batch or not 0 < len(images) == len(targets):
        raise InputError("give a batch of images, as a uint8 NHWC array or an NCHW tensor, with one target for each")
    if not in_range(images):
        raise InputError("float images must be in the range 0 to 1; normalise inside the model, not before the attack")


def check_labels(model: nn.Module, images: Any, labels: Tensor) -> None:
    with frozen(model), torch.no_grad():
        classes = model(as_input(images[:1], device_of(model)).float()).shape[1]
    if labels.ndim != 1 or labels.is_floating_point() or not 0 <= labels.min() <= labels.max() < classes:
        raise InputError(f"labels must be class indices from 0 to {classes - 1}, one for each image")


def _check_epsilon(epsilon: Any, norm: str) -> None:
    if not isinstance(epsilon, Real) or not 0 <= float(epsilon) < math.inf:
        raise InputError(f"epsilon must be a finite number of 0 or more, such as 2/255; got {epsilon!r}")
    if norm == "linf" and float(epsilon) >= 1:
        raise InputError(f"epsilon is in units where pixels run from 0 to 1; did you mean {epsilon:g}/255?")


def _uniform(images: Tensor, generator: torch.Generator) -> Tensor:
    return images.new_empty(images.shape).uniform_(-1, 1, generator=generator)


def _unit(vectors: Tensor) -> Tensor:
    vectors = vectors / vectors.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-37)  # Squares of 1e-30 would be 0.
    return nn.functional.normalize(vectors, dim=(1, 2, 3))  # type: ignore[arg-type]
