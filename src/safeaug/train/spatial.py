"""Rotations and shifts as an attack (Engstrom et al. 2019)."""

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from safeaug.core.errors import InputError, check_counts
from safeaug.train.attacks import Attack, hardest
from safeaug.train.hardware import upload


@dataclass(frozen=True)
class WorstOf(Attack):
    """The worst of `k` random poses of each image: the mistake of highest loss, or else the highest loss."""

    k: int = 10
    _: KW_ONLY
    max_degrees: float = 30.0
    max_pixels: float = 3.0

    def __post_init__(self) -> None:
        check_counts(k=self.k)
        check_limits(self.max_degrees, self.max_pixels)

    def _search(self, model: nn.Module, images: Tensor, targets: Tensor, seed: int) -> Tensor:
        limits = np.array([self.max_degrees, self.max_pixels, self.max_pixels])
        poses = np.random.default_rng(seed).uniform(-limits, limits, (self.k * len(images), 3))
        candidates = pose(images.repeat(self.k, 1, 1, 1), poses)
        return hardest(model, candidates.unflatten(0, (self.k, -1)), targets) if self.k > 1 else candidates


def pose(images: Tensor, poses: np.ndarray) -> Tensor:
    """Turn and then shift NCHW floats in one resampling, with zero fill.

    `poses` is (n, 3): degrees anticlockwise, pixels to the right, and pixels down.
    """
    height, width = images.shape[2:]
    degrees, right, down = poses.T
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    # Where each output pixel comes from, in a grid that spans 2 along each side.
    across = (cos, -sin * height / width, (sin * down - cos * right) * 2 / width)
    along = (sin * width / height, cos, -(sin * right + cos * down) * 2 / height)
    matrices = upload(np.stack([*across, *along], 1, dtype=np.float32).reshape(-1, 2, 3), images.device)
    with torch.autocast(images.device.type, enabled=False):
        grid = functional.affine_grid(matrices, list(images.shape), align_corners=False)
        return functional.grid_sample(images, grid, align_corners=False).clamp_(0, 1)


def check_limits(max_degrees: float, max_pixels: float) -> None:
    if not (0 <= max_degrees <= 180 and 0 <= max_pixels < math.inf):
        raise InputError(f"max_degrees must be from 0 to 180 and max_pixels 0 or more, got {max_degrees}, {max_pixels}")
