"""Applies a policy to whatever holds the images, and hands back the same kind of thing.

This is the engine's public boundary: inputs are checked here, and the back ends trust them.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from safeaug.core.errors import InputError
from safeaug.core.plan import Draws
from safeaug.core.policy import Policy
from safeaug.image.plan import make_plan

MAX_SIDE = 32_000  # The warp addresses an image with 32 bits.

Draw = Callable[[int], Draws]


def apply(policy: Policy, images: Any, *, threads: int | None = None, **key: Any) -> Any:
    """What calling an image policy does; see `Policy.__call__`."""
    return _augment(policy, images, lambda count: policy.sampler.draw(count, **key), threads)


def _augment(policy: Policy, images: Any, draw: Draw, threads: int | None) -> Any:
    if isinstance(images, np.ndarray):
        return _array(policy, images, draw, threads)
    if isinstance(images, Image.Image):
        return _picture(policy, images, draw, threads)
    # A tensor can only arrive if the caller has imported torch, so others never wait for that import.
    if "torch" in sys.modules and isinstance(images, sys.modules["torch"].Tensor):
        return _tensor(policy, images, draw, threads)
    if isinstance(images, list | tuple):
        return _sequence(policy, images, draw, threads)
    raise InputError(f"images must be a NumPy array, a tensor, a PIL image or a list of them, got {type(images)}")


def _run(policy: Policy, batch: Any, draw: Draw, threads: int | None) -> Any:
    """Augment a uint8 NHWC array with the kernels, or an NCHW tensor with torch."""
    compiled = isinstance(batch, np.ndarray)
    height, width, channels = batch.shape[1:] if compiled else (*batch.shape[2:], batch.shape[1])
    if not 0 < min(height, width) <= max(height, width) <= MAX_SIDE:
        raise InputError(f"an image's sides must be from 1 to {MAX_SIDE:,} pixels, got {height} × {width}")
    plan = make_plan(policy, draw(len(batch)), height, width, channels)
    if compiled:
        from safeaug.image import cpu

        return cpu.run(batch, plan, threads)

    from safeaug.image import tensors

    if batch.is_floating_point() and len(batch):
        low, high = map(float, batch.detach().aminmax())
        if not (low >= -1e-4 and high <= 1 + 1e-4):  # Resizing overshoots by a rounding error. NaN fails too.
            raise InputError(
                f"float images must be in the range 0 to 1, but these run from {low:.4g} to {high:.4g}; "
                "divide 0-255 values by 255, and normalise after augmenting"
            )
    return tensors.run(batch, plan)


def _array(policy: Policy, images: np.ndarray, draw: Draw, threads: int | None) -> np.ndarray:
    if images.ndim == 2:
        batch = images[None, ..., None]
    elif images.ndim == 3 and images.shape[2] > 4:
        batch = images[..., None]
    else:
        batch = images[None] if images.ndim == 3 else images
    if batch.ndim != 4 or batch.shape[3] not in (1, 3):
        raise InputError(
            f"a NumPy image is (H, W) or (H, W, C) and a batch is (N, H, W) or (N, H, W, C), with C = 1 or 3; "
            f"got {images.shape}"
        )
    if images.dtype == np.uint8:
        return _run(policy, batch, draw, threads).reshape(images.shape)
    if images.dtype.kind != "f":
        raise _wrong_type(images.dtype)
    import torch

    tensor = torch.from_numpy(batch.copy()).permute(0, 3, 1, 2)
    return _run(policy, tensor, draw, threads).permute(0, 2, 3, 1).numpy().reshape(images.shape)


def _tensor(policy: Policy, images: Any, draw: Draw, threads: int | None) -> Any:
    import torch

    batch = images.as_subclass(torch.Tensor)[(None,) * (4 - images.ndim)]
    if not 2 <= images.ndim <= 4 or batch.shape[1] not in (1, 3):
        raise InputError(
            f"a tensor image is (C, H, W) and a batch is (N, C, H, W), with C = 1 or 3; got {tuple(images.shape)}"
        )
    if images.dtype == torch.uint8 and images.is_cpu:
        pixels = _run(policy, batch.numpy().transpose(0, 2, 3, 1), draw, threads)
        out = torch.from_numpy(pixels.transpose(0, 3, 1, 2))
    elif images.dtype == torch.uint8 or images.is_floating_point():
        out = _run(policy, batch, draw, threads)
    else:
        raise _wrong_type(images.dtype)
    return out[(0,) * (4 - images.ndim)].as_subclass(type(images))


def _pixels(image: Image.Image) -> np.ndarray:
    if image.mode not in ("L", "RGB"):
        raise InputError(f"a PIL image must have mode 'L' or 'RGB', got {image.mode!r}; call .convert('RGB') first")
    return np.atleast_3d(np.asarray(image))


def _picture(policy: Policy, image: Image.Image, draw: Draw, threads: int | None) -> Image.Image:
    out = _run(policy, _pixels(image)[None], draw, threads)[0]
    return Image.fromarray(out if image.mode == "RGB" else out[..., 0])


def _sequence(policy: Policy, items: Any, draw: Draw, threads: int | None) -> Any:
    """A list of images of any sizes gives a list. A DataLoader's list of (image, label) pairs gives its batch."""
    if items and isinstance(items[0], list | tuple):
        return _collate(policy, items, draw, threads)
    draws = draw(len(items))

    def own(row: int) -> Draw:
        def one(count: int) -> Draws:
            if count != 1:
                raise InputError(f"a list must hold single images, but item {row} is a batch of {count}")
            return Draws(*(part[row : row + 1] for part in draws))

        return one

    out = [_augment(policy, image, own(row), threads) for row, image in enumerate(items)]
    return tuple(out) if isinstance(items, tuple) else out


def _collate(policy: Policy, samples: Any, draw: Draw, threads: int | None) -> list[Any]:
    import torch
    from torch.utils.data import default_collate

    images = [sample[0] for sample in samples]
    if len({image.size if isinstance(image, Image.Image) else np.shape(image) for image in images}) > 1:
        raise InputError("a batch of (image, label) pairs needs images of one size; resize them in the Dataset")
    if isinstance(images[0], Image.Image):
        pixels = np.stack([_pixels(image) for image in images])
        batch = torch.from_numpy(_array(policy, pixels, draw, threads)).permute(0, 3, 1, 2)
    elif isinstance(images[0], np.ndarray):
        batch = torch.from_numpy(_array(policy, np.stack(images), draw, threads))
    else:
        batch = _augment(policy, default_collate(images), draw, threads)
    return [batch, *default_collate([sample[1:] for sample in samples])]


def _wrong_type(dtype: object) -> InputError:
    return InputError(f"images must be uint8, or floats from 0 to 1; got {dtype}")
