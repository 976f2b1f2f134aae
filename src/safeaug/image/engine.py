"""Applies a policy to whatever holds the images, and hands back the same kind of thing.

This is the engine's public boundary: inputs are checked here, and the back ends trust them.
"""

import sys
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from PIL import Image

from safeaug.core.errors import InputError
from safeaug.core.plan import examples
from safeaug.core.policy import Policy
from safeaug.image.primitives import OVERSHOOT, out_of_range

MAX_SIDE = 32_000  # The warp addresses an image with 32 bits.

_COMPILED = frozenset(map(np.dtype, ("uint8", "float32", "float64")))


@dataclass(slots=True)
class _Call:
    policy: Policy
    seed: int | None
    epoch: int
    index: Any
    view: int
    threads: int | None
    check_range: bool
    item: int | None = None
    """The place in a list of the one image that this call is for."""


def apply(
    policy: Policy,
    images: Any,
    *,
    seed: int | None = None,
    epoch: int = 0,
    index: Any = 0,
    view: int = 0,
    threads: int | None = None,
    check_range: bool = True,
) -> Any:
    """What calling an image policy does; see `Policy.__call__`.

    Checking the range of floats on a GPU waits for the device, so a caller who knows it can turn off `check_range`.
    """
    return _augment(images, _Call(policy, seed, epoch, index, view, threads, check_range))


@cache
def _module(name: str) -> Any:
    """Numba and torch load when they are first needed. An import statement here would cost a microsecond an image."""
    return import_module(f"safeaug.image.{name}")


def _augment(images: Any, call: _Call) -> Any:
    if isinstance(images, np.ndarray):
        return _array(images, call)
    if isinstance(images, Image.Image):
        return _picture(images, call)
    # A tensor can only arrive if the caller has imported torch, so others never wait for that import.
    if "torch" in sys.modules and isinstance(images, sys.modules["torch"].Tensor):
        return _tensor(images, call)
    if isinstance(images, list | tuple):
        return _sequence(images, call)
    raise InputError(f"images must be a NumPy array, a tensor, a PIL image or a list of them, got {type(images)}")


def _plan(shape: tuple[int, ...], call: _Call) -> Any:
    count, height, width, _ = shape
    if not (0 < height <= MAX_SIDE and 0 < width <= MAX_SIDE):
        raise InputError(f"an image's sides must be from 1 to {MAX_SIDE:,} pixels, got {height} × {width}")
    if count != 1 and call.item is not None:
        raise InputError(f"a list must hold single images, but item {call.item} is a batch of {count}")
    return _module("plan").make_plan(call.policy, shape, call.seed, call.epoch, call.index, call.view)


def _compiled(batch: np.ndarray, call: _Call) -> np.ndarray:
    return _module("cpu").run(batch, _plan(batch.shape, call), call.threads)


def _with_torch(batch: Any, call: _Call) -> Any:
    count, channels, height, width = batch.shape
    plan = _plan((count, height, width, channels), call)
    if call.check_range and batch.is_floating_point() and count:
        low, high = map(float, batch.detach().aminmax())
        if not -OVERSHOOT <= low <= high <= 1 + OVERSHOOT:
            raise out_of_range(low, high)
    return _module("tensors").run(batch, plan)


def _array(images: np.ndarray, call: _Call) -> np.ndarray:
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
    if images.dtype in _COMPILED:
        return _compiled(batch, call).reshape(images.shape)
    if images.dtype.kind != "f":
        raise _wrong_type(images.dtype)
    native = np.float32 if images.itemsize <= 4 else np.float64
    return _compiled(batch.astype(native), call).astype(images.dtype).reshape(images.shape)


def _tensor(images: Any, call: _Call) -> Any:
    torch = sys.modules["torch"]
    if not 2 <= images.ndim <= 4 or (images.ndim > 2 and images.shape[-3] not in (1, 3)):
        raise InputError(
            f"a tensor image is (C, H, W) and a batch is (N, C, H, W), with C = 1 or 3; got {tuple(images.shape)}"
        )
    if images.dtype != torch.uint8 and not images.is_floating_point():
        raise _wrong_type(images.dtype)
    plain = images if type(images) is torch.Tensor else images.as_subclass(torch.Tensor)
    added = 4 - plain.ndim
    if plain.is_cpu and plain.dtype in (torch.uint8, torch.float32, torch.float64) and not plain.requires_grad:
        pixels = _compiled(plain.numpy()[(None,) * added].transpose(0, 2, 3, 1), call)
        out = torch.from_numpy(pixels.transpose(0, 3, 1, 2)[(0,) * added])
    else:
        out = _with_torch(plain[(None,) * added], call)[(0,) * added]
    return out if plain is images else out.as_subclass(type(images))


def _pixels(image: Image.Image) -> np.ndarray:
    if image.mode not in ("L", "RGB"):
        raise InputError(f"a PIL image must have mode 'L' or 'RGB', got {image.mode!r}; call .convert('RGB') first")
    return np.atleast_3d(np.asarray(image))


def _picture(image: Image.Image, call: _Call) -> Image.Image:
    out = _compiled(_pixels(image)[None], call)[0]
    return Image.fromarray(out if image.mode == "RGB" else out[..., 0])


def _sequence(items: Any, call: _Call) -> Any:
    """A list of images of any sizes gives a list. A DataLoader's list of (image, label) pairs gives its batch."""
    if items and isinstance(items[0], list | tuple):
        return _collate(items, call)
    numbers = examples(call.index, len(items)).tolist()
    out = [_augment(image, replace(call, index=numbers[row], item=row)) for row, image in enumerate(items)]
    return tuple(out) if isinstance(items, tuple) else out


def _collate(samples: Any, call: _Call) -> list[Any]:
    import torch
    from torch.utils.data import default_collate

    images = [sample[0] for sample in samples]
    if len({image.size if isinstance(image, Image.Image) else np.shape(image) for image in images}) > 1:
        raise InputError("a batch of (image, label) pairs needs images of one size; resize them in the Dataset")
    if isinstance(images[0], Image.Image):
        pixels = np.stack([_pixels(image) for image in images])
        batch = torch.from_numpy(_array(pixels, call)).permute(0, 3, 1, 2)
    elif isinstance(images[0], np.ndarray):
        batch = torch.from_numpy(_array(np.stack(images), call))
    else:
        batch = _augment(default_collate(images), call)
    return [batch, *default_collate([sample[1:] for sample in samples])]


def _wrong_type(dtype: object) -> InputError:
    return InputError(f"images must be uint8, or floats from 0 to 1; got {dtype}")
