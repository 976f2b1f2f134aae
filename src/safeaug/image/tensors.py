"""The torch back end: runs a plan on a batch on any device, in floating point. Gradients pass through it.

Where `fused.py` can do the same work in one launch, it is handed over.

Each primitive takes images `x`, (n, channels, height, width) from 0 to 1; its parameters `p`, each (n, 1, 1, 1); and
the fill, (1, channels, 1, 1).
"""

import math
import warnings
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from safeaug.image.devices import has_triton, upload
from safeaug.image.plan import Plan
from safeaug.image.primitives import PARAMETERS, Primitive

_MAX_BLUR_RADIUS = 9
_MAX_FUSED_PIXELS = 1 << 21  # The fused kernel gives an image to one multiprocessor, which is slow for larger ones.
_MOVE = 255  # A warp by whole pixels, which copies values exactly.
_TRIAL = {
    Primitive.WARP: (0.9, 0.3, -4.2, -0.2, 1.1, 2.6),
    Primitive.BLEND: (1.3, -0.2, -0.3, 9),
    Primitive.HUE: (0.3,),
    Primitive.GAMMA: (1.5,),
    Primitive.SOLARIZE: (100,),
    Primitive.POSTERIZE: (32,),
    Primitive.SHARPEN: (1.7,),
    Primitive.BLUR: (1.2,),
    Primitive.NOISE: (20, 7),
    Primitive.RECTANGLE: (5, 9, 30, 20),
}


def run(images: Tensor, plan: Plan) -> Tensor:
    """Apply `plan` to uint8 images, or floats from 0 to 1. The plan stays on the host, so nothing is read back."""
    learning = images.requires_grad and torch.is_grad_enabled()
    suited = plan.primitives.size and images.dtype != torch.float64 and math.prod(images.shape[2:]) <= _MAX_FUSED_PIXELS
    dtype = torch.float32 if images.is_floating_point() else torch.uint8
    if learning or not suited or not has_triton(images.device) or not _trusted(images.device, dtype, images.shape[1]):
        return run_unfused(images, plan)
    from safeaug.image import fused

    return fused.run(images.to(dtype), plan).to(images.dtype)


@cache
def _trusted(device: torch.device, dtype: torch.dtype, channels: int) -> bool:
    """Whether the fused kernel, as this Triton compiles it for this GPU, agrees with torch on the CPU.

    A wrong kernel would spoil training without any error. Each image of the trial is moved, then takes one primitive.
    """
    primitives = np.array([(Primitive.WARP, primitive) for primitive in Primitive], np.uint8)
    parameters = np.zeros((*primitives.shape, PARAMETERS), np.float32)
    parameters[:, 0] = -1, 0, 50, 0, -1, 47
    for primitive, values in _TRIAL.items():
        parameters[primitive, 1, : len(values)] = values
    plan = Plan(primitives, parameters, np.array([40, 99, 200][:channels], np.uint8))
    pixels = torch.from_numpy(np.random.default_rng(0).integers(30, 220, (len(primitives), channels, 47, 53), np.uint8))
    images, level = (pixels, 1) if dtype == torch.uint8 else (pixels.to(dtype) / 255, 1 / 255)
    try:
        from safeaug.image import fused

        found = fused.run(images.to(device), plan).cpu()
        torch.testing.assert_close(found.float(), run_unfused(images, plan).float(), atol=2 * level, rtol=0)
    except Exception as error:  # Triton's compiler, the driver and the comparison each have their own kinds.
        warnings.warn(f"the Triton kernel failed its trial, so torch will augment, more slowly: {error}", stacklevel=1)
        return False
    return True


def run_unfused(images: Tensor, plan: Plan) -> Tensor:
    """`run`, by torch's own operations: each primitive in turn, on all the images that drew it."""
    whole = images.dtype == torch.uint8
    x = images.to(torch.promote_types(images.dtype, torch.float32), copy=True)
    if whole:
        x /= 255
    fill = upload(plan.fill, x.device).to(x).view(1, -1, 1, 1) / 255
    parameters = upload(plan.parameters, x.device).to(x)
    exact = (plan.primitives == Primitive.WARP) & (plan.parameters % 1 == 0).all(2)
    with torch.autocast(x.device.type, enabled=False):
        for position, primitives in enumerate(np.where(exact, _MOVE, plan.primitives).T):
            for primitive in np.unique(primitives[primitives != Primitive.SKIP]):
                rows = upload(np.flatnonzero(primitives == primitive), x.device)
                p = parameters[rows, position].T[..., None, None, None]
                changed = _PRIMITIVES[primitive](x[rows], p, fill).clamp(0, 1)
                x[rows] = _levels(changed) / 255 if whole else changed
    return (_levels(x) if whole else x).to(images.dtype)


def _levels(x: Tensor) -> Tensor:
    return (x * 255 + 0.5).floor()


def _grid(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each pixel's column, (width,), and row, (height, 1)."""
    height, width = x.shape[2:]
    return torch.arange(width, device=x.device), torch.arange(height, device=x.device)[:, None]


def _grey(x: Tensor) -> Tensor:
    return x if x.shape[1] == 1 else 0.299 * x[:, :1] + 0.587 * x[:, 1:2] + 0.114 * x[:, 2:]


def _warp(x: Tensor, p: Tensor, fill: Tensor) -> Tensor:
    (column, row), (height, width) = _grid(x), x.shape[2:]
    across = (2 * (p[0] * column + (p[1] * row + p[2])) + 1) / width - 1
    down = (2 * (p[3] * column + (p[4] * row + p[5])) + 1) / height - 1
    return functional.grid_sample(x - fill, torch.stack([across[:, 0], down[:, 0]], -1), align_corners=False) + fill


def _move(x: Tensor, p: Tensor, fill: Tensor) -> Tensor:
    (column, row), (height, width), p = _grid(x), x.shape[2:], p.long()
    across, down = p[0] * column + (p[1] * row + p[2]), p[3] * column + (p[4] * row + p[5])
    inside = (across >= 0) & (across < width) & (down >= 0) & (down < height)
    places = ((down * width + across) * inside).flatten(2).expand(-1, x.shape[1], -1)
    return torch.where(inside, x.flatten(2).gather(2, places).view(x.shape), fill)


def _blend(x: Tensor, p: Tensor, fill: Tensor) -> Tensor:
    grey = _grey(x)
    return p[0] * x + (p[1] * grey + (p[2] * grey.mean((2, 3), keepdim=True) + p[3] / 255))


def _hue(x: Tensor, p: Tensor, fill: Tensor) -> Tensor:
    if x.shape[1] == 1:
        return x
    red, green, blue = x.split(1, dim=1)
    high = x.amax(1, keepdim=True)
    chroma = high - x.amin(1, keepdim=True)
    place = torch.where(high == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    place = torch.where(high == red, green - blue, place) + 6 * p[0] * chroma
    away = (place - chroma * torch.arange(0, 6, 2, device=x.device).view(3, 1, 1)).abs()
    return high - (away.minimum(6 * chroma - away).abs() - chroma).clamp(min=0).minimum(chroma)


def _gamma(x: Tensor, p: Tensor, fill: Tensor) -> Tensor:
    return torch.where(x > 0, x.clamp(min=1e-20) ** p[0], x)  # The slope at 0 is infinite for exponents below 1.


def _solarize(x: Tensor, p: Tensor, fill: Tensor) -> Tensor:
    return torch.where(_levels(x) >= p[0], 1 - x, x)


def _posterize(x: Tensor, p: Tensor, fill: Tensor) -> Tensor:
    return (_levels(x) / p[0]).floor() * p[0] / 255


def _stretch(x: Tensor, p: Tensor, fill: Tensor) -> Tensor:
    low = x.amin((2, 3), keepdim=True)
    span = x.amax((2, 3), keepdim=True) - low
    return torch.where(span > 1e-5, (x - low) / span.clamp(min=1e-5), x)  # Rounding in a flat image is not contrast.


def _equalize(x: Tensor, p: Tensor, fill: Tensor) -> Tensor:
    levels = _levels(x).long().flatten(2)
    counts = levels.new_zeros(*x.shape[:2], 256).scatter_add_(2, levels, torch.ones_like(levels))
    step = (levels.shape[2] - counts.gather(2, levels.amax(2, keepdim=True))) // 255
    table = (counts.cumsum(2) - counts + step // 2) // step.clamp(min=1)
    return torch.where(step[..., None] > 0, table.gather(2, levels).view(x.shape).to(x) / 255, x)


def _sharpen(x: Tensor, p: Tensor, fill: Tensor) -> Tensor:
    if min(x.shape[2:]) < 3:
        return x
    inner = x[..., 1:-1, 1:-1]
    smooth = (9 * functional.avg_pool2d(x, 3, stride=1) + 4 * inner) / 13
    return x + functional.pad((p[0] - 1) * (inner - smooth), (1, 1, 1, 1))


def _blur(x: Tensor, p: Tensor, fill: Tensor) -> Tensor:
    offsets = torch.arange(-_MAX_BLUR_RADIUS, _MAX_BLUR_RADIUS + 1, device=x.device)
    taps = torch.exp(-0.5 * (offsets / p[0]) ** 2) * (offsets.abs() <= (3 * p[0]).ceil())
    taps = (taps / taps.sum(-1, keepdim=True)).repeat_interleave(x.shape[1], dim=0)
    planes = x.reshape(1, -1, *x.shape[2:])
    for axis, kernel in ((3, taps), (2, taps.transpose(2, 3))):
        reflected = np.pad(np.arange(x.shape[axis]), _MAX_BLUR_RADIUS, mode="reflect")
        padded = planes.index_select(axis, upload(reflected, x.device))
        planes = functional.conv2d(padded, kernel, groups=len(kernel))
    return planes.reshape(x.shape)


def _hash(word: Tensor) -> Tensor:
    word = (word ^ (word >> 16)) * 0x7FEB352D & 0xFFFFFFFF
    word = (word ^ (word >> 15)) * 0x846CA68B & 0xFFFFFFFF
    return word ^ (word >> 16)


def _noise(x: Tensor, p: Tensor, fill: Tensor) -> Tensor:
    _, channels, height, width = x.shape
    places = torch.arange(math.prod(x.shape[1:]), device=x.device).view(height, width, channels).permute(2, 0, 1)
    word = _hash((_hash(p[1].long()) + places) & 0xFFFFFFFF)
    total = (word & 255) + (word >> 8 & 255) + (word >> 16 & 255) + (word >> 24)
    return x + p[0] / (147.8 * 255) * (total - 510)


def _rectangle(x: Tensor, p: Tensor, fill: Tensor) -> Tensor:
    column, row = _grid(x)
    return torch.where((column >= p[0]) & (column < p[2]) & ((row >= p[1]) & (row < p[3])), fill, x)


_PRIMITIVES = {
    _MOVE: _move,
    Primitive.WARP: _warp,
    Primitive.BLEND: _blend,
    Primitive.HUE: _hue,
    Primitive.GAMMA: _gamma,
    Primitive.SOLARIZE: _solarize,
    Primitive.POSTERIZE: _posterize,
    Primitive.STRETCH: _stretch,
    Primitive.EQUALIZE: _equalize,
    Primitive.SHARPEN: _sharpen,
    Primitive.BLUR: _blur,
    Primitive.NOISE: _noise,
    Primitive.RECTANGLE: _rectangle,
}
