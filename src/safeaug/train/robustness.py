"""Error under attack, in evaluation mode. An image is right only if it is right as it is and at every point tried."""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from safeaug.core.keys import derive
from safeaug.train.attacks import PGD, check_images, check_labels, slope
from safeaug.train.hardware import as_input, autocast, device_of, frozen, upload
from safeaug.train.spatial import check_limits, pose

_BATCH_VALUES = 1 << 18  # Input values per batch on a CPU; a GPU takes 16 times as many.
_BLOCK_VALUES = 1 << 25  # Survivors are regrouped into full batches within blocks of this many, which bounds memory.


def robust_error(
    model: nn.Module,
    images: Any,
    labels: Any,
    epsilon: float,
    *,
    norm: str = "linf",
    steps: int = 40,
    restarts: int = 5,
    step_size: float | None = None,
    seed: int = 0,
    fast: bool = True,
) -> float:
    """The share of `images` that `PGD` gets misclassified within `epsilon`: a lower bound on the true robust error.

    An image leaves the attack at the step that breaks it. `fast` allows bfloat16 for the gradients; a mistake counts
    only once float32 confirms it. `images` are a uint8 NHWC array or an NCHW tensor, and `labels` class indices.
    """
    attack = PGD(epsilon, norm=norm, steps=steps, restarts=restarts, step_size=step_size)

    def climb(origin: Tensor, point: Tensor, truth: Tensor) -> tuple[Tensor, ...]:
        with autocast(point.device, fast):
            logits, gradient = slope(model, point, truth)
        return logits.argmax(1) == truth, attack.advance(origin, point, gradient)

    def survivors(block: int, origin: Tensor, truth: Tensor) -> int:
        for restart in range(restarts if epsilon else 0):
            point = attack.begin(origin, derive(seed, block, restart))
            for _ in range(steps):
                if not len(truth):
                    return 0
                right, onward = _in_batches(climb, origin, point, truth)
                (doubted,) = (~right).nonzero(as_tuple=True)
                right[doubted] = _right(model, point[doubted], truth[doubted])
                origin, point, truth = _keep(right, origin, onward, truth)
            origin, truth = _keep(_right(model, point, truth), origin, truth)
        return len(truth)

    return _error(model, images, labels, survivors)


def spatial_error(
    model: nn.Module, images: Any, labels: Any, *, max_degrees: float = 30.0, max_pixels: float = 3.0
) -> float:
    """The share of `images` misclassified in any of 775 poses: 31 turns, by 5 shifts along each axis."""
    check_limits(max_degrees, max_pixels)
    turns, shifts = np.unique(np.linspace(-1, 1, 31) * max_degrees), np.unique(np.linspace(-1, 1, 5) * max_pixels)
    poses = sorted(product(turns, shifts, shifts), key=lambda one: -np.abs(one).sum())  # The likeliest to break first.

    def survivors(block: int, origin: Tensor, truth: Tensor) -> int:
        for one in poses:
            if not len(truth):
                break
            origin, truth = _keep(_right(model, pose(origin, np.tile(one, (len(truth), 1))), truth), origin, truth)
        return len(truth)

    return _error(model, images, labels, survivors)


def _error(model: nn.Module, images: Any, labels: Any, survivors: Callable[[int, Tensor, Tensor], int]) -> float:
    """Give `survivors` each block's number and its rightly classified images and labels, and count the rest."""
    check_images(images, labels)
    device, size = device_of(model), max(1, _BLOCK_VALUES // math.prod(images.shape[1:]))
    labels, alive = upload(labels, device), 0
    with frozen(model), torch.no_grad(), autocast(device, False):
        check_labels(model, images, labels)
        for block, start in enumerate(range(0, len(labels), size)):
            origin, truth = as_input(images[start : start + size], device).float(), labels[start : start + size]
            alive += survivors(block, *_keep(_right(model, origin, truth), origin, truth))
    return (len(labels) - alive) / len(labels)


def _right(model: nn.Module, images: Tensor, labels: Tensor) -> Tensor:
    if not len(labels):
        return labels.bool()
    (logits,) = _in_batches(lambda batch: (model(batch),), images)
    return (logits.argmax(1) == labels) & ~logits.isnan().any(1)


def _keep(mask: Tensor, *tensors: Tensor) -> Iterator[Tensor]:
    (rows,) = mask.nonzero(as_tuple=True)
    return (tensor[rows] for tensor in tensors)


def _in_batches(function: Callable[..., tuple[Tensor, ...]], *tensors: Tensor) -> list[Tensor]:
    count, on_gpu = len(tensors[0]), tensors[0].is_cuda
    size = max(8, _BATCH_VALUES * (16 if on_gpu else 1) // tensors[0][0].numel())
    size = 1 << size.bit_length() - 1
    if on_gpu:
        # cuDNN plans each new batch size afresh, which takes longer than the pass. Repeats fill a batch to one of four.
        rows = torch.arange(count + -count % (size // 4), device=tensors[0].device) % count
        tensors = tuple(tensor[rows] for tensor in tensors)
    parts = [function(*batch) for batch in zip(*(tensor.split(size) for tensor in tensors), strict=True)]
    return [torch.cat(outputs)[:count] for outputs in zip(*parts, strict=True)]
