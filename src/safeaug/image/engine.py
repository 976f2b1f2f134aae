"""Applies a policy to whatever holds the images, and hands back the same kind of thing.

This is the engine's public boundary: inputs are checked here, and the back ends trust them.
"""

import sys
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from numbers import Real
from typing import Any

import numpy as np
from PIL import Image

from safeaug.core.errors import InputError
from safeaug.core.plan import examples
from safeaug.core.policy import Policy
from safeaug.image import sparing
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
    *labels: Any,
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
    call = _Call(policy, seed, epoch, index, view, threads, check_range)
    if not labels:
        return _augment(images, call)
    _check_labels(labels)
    return _labeled(images, labels[0], call), *labels


@cache
def _module(name: str) -> Any:
    """Numba and torch load when they are first needed. An import statement here would cost a microsecond an image."""
    return import_module(f"safeaug.image.{name}")


def _check_labels(labels: Any) -> None:
    """Each is one label, or one for each image. A list of numbers could be a box."""
    for value in labels:
        names = isinstance(value, list | tuple) and all(isinstance(one, str) for one in value)
        if not (names or isinstance(value, str | Real) or getattr(value, "ndim", 2) < 2):
            raise InputError(
                "a policy passes class labels along, but it cannot move masks or boxes with the image; "
                f"give labels as a number, names or a 1-D array, not as {value!r:.60}"
            )


def _labeled(images: Any, labels: Any, call: _Call) -> Any:
    if not call.policy.spared:
        return _augment(images, call)

    def augment(some: Any, policy: Policy, index: Any) -> Any:
        return _augment(some, replace(call, policy=policy, index=index))

    return sparing.by_class(augment, images, labels, call.policy, call.index)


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
    policy = call.policy.for_class(None) if call.policy.spared else call.policy  # It came without labels.
    return _module("plan").make_plan(policy, shape, call.seed, call.epoch, call.index, call.view)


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
    if type(images).__name__ == "Mask":  # torchvision's, known by name so that it need not be imported.
        raise InputError("a policy cannot augment a mask, or keep one in line with its image")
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
    return np.frombuffer(image.tobytes(), np.uint8).reshape(image.height, image.width, 1 if image.mode == "L" else 3)


def _picture(image: Image.Image, call: _Call) -> Image.Image:
    return Image.frombytes(image.mode, image.size, _compiled(_pixels(image)[None], call).data)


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

    _check_labels(samples[0][1:])
    images = [_pixels(image) if isinstance(image, Image.Image) else image for image, *_ in samples]
    if len(set(map(np.shape, images))) > 1 or getattr(images[0], "ndim", 0) not in (2, 3):
        raise InputError("(image, label) pairs need images of one size and mode; resize and convert in the Dataset")
    labels, arrays = default_collate([sample[1:] for sample in samples]), isinstance(images[0], np.ndarray)
    stacked = np.stack(images) if arrays else default_collate(images)
    batch = stacked if stacked.ndim == 4 else stacked[..., None] if arrays else stacked[:, None]
    out = torch.as_tensor(_labeled(batch, labels[0] if labels else None, call).reshape(stacked.shape))
    return [out.permute(0, 3, 1, 2) if isinstance(samples[0][0], Image.Image) else out, *labels]


def _wrong_type(dtype: object) -> InputError:
    return InputError(f"images must be uint8, or floats from 0 to 1; got {dtype}")
