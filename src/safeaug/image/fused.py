"""The Triton back end: one launch runs a whole plan on a CUDA batch, with one program for each image.

A program sweeps its image once for each step, from one buffer to another. It works on BLOCK pixels at a time, as
float32 in the images' own units. The code is written for one channel, and the compiler shares what the three have in
common. Sizes and strides are not compiled in, so a new size of image or batch costs no compilation.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from safeaug.image.devices import upload
from safeaug.image.plan import Plan
from safeaug.image.primitives import PARAMETERS, Primitive

Value: TypeAlias = tl.tensor  # A scalar, a pointer or a tile.

_BLOCK, _WARPS = 2048, 16
_STEP = tl.constexpr(1 + PARAMETERS)
_PRIMITIVES = tl.constexpr(len(Primitive))
_SKIP = tl.constexpr(Primitive.SKIP.value)
_WARP = tl.constexpr(Primitive.WARP.value)
_BLEND = tl.constexpr(Primitive.BLEND.value)
_HUE = tl.constexpr(Primitive.HUE.value)
_GAMMA = tl.constexpr(Primitive.GAMMA.value)
_SOLARIZE = tl.constexpr(Primitive.SOLARIZE.value)
_POSTERIZE = tl.constexpr(Primitive.POSTERIZE.value)
_STRETCH = tl.constexpr(Primitive.STRETCH.value)
_EQUALIZE = tl.constexpr(Primitive.EQUALIZE.value)
_SHARPEN = tl.constexpr(Primitive.SHARPEN.value)
_BLUR = tl.constexpr(Primitive.BLUR.value)
_NOISE = tl.constexpr(Primitive.NOISE.value)
_RECTANGLE = tl.constexpr(Primitive.RECTANGLE.value)


def run(images: Tensor, plan: Plan) -> Tensor:
    """Apply `plan` to NCHW images, uint8 or float32 from 0 to 1. Images that are stored channels last stay so."""
    count, channels, height, width = images.shape
    if images.is_contiguous(memory_format=torch.channels_last):
        strides = channels // 3, channels
    else:
        images, strides = images.contiguous(), (channels // 3 * height * width, 1)
    white = 255.0 if images.dtype == torch.uint8 else 1.0
    fill = [level * white / 255 for level in plan.fill.tolist() * (3 // channels)]
    steps = upload(np.concatenate([plan.primitives[..., None], plan.parameters], axis=2), images.device)
    out, spare = torch.empty_like(images), torch.empty_like(images)
    sizes = steps.shape[1], height, width, *strides
    with torch.cuda.device_of(images):
        _augment[(count,)](images, out, spare, steps, *sizes, white, *fill, channels, _BLOCK, num_warps=_WARPS)
    return out


class _Frame(NamedTuple):
    """What the images of a batch have in common."""

    height: Value
    width: Value
    area: Value
    channel_stride: Value  # 0 for grey images, whose red, green and blue are then the same.
    pixel_stride: Value
    white: Value


@triton.jit
def _read(plane: Value, frame: _Frame, pixel: Value) -> Value:
    """One channel of each `pixel`, and 0 past the end."""
    return tl.load(plane + pixel * frame.pixel_stride, pixel < frame.area, 0).to(tl.float32)


@triton.jit
def _read_at(plane: Value, frame: _Frame, column: Value, row: Value, fill: Value) -> Value:
    inside = (column >= 0) & (column < frame.width) & (row >= 0) & (row < frame.height)
    return tl.load(plane + (row * frame.width + column) * frame.pixel_stride, inside, fill).to(tl.float32)


@triton.jit
def _levels(x: Value, frame: _Frame) -> Value:
    """Always from 0 to 255, since they index tables."""
    return (x * (255 / frame.white) + 0.5).to(tl.int32) & 255


@triton.jit
def _colours(src: Value, frame: _Frame, pixel: Value) -> list:
    return [_read(src + channel * frame.channel_stride, frame, pixel) for channel in (0, 1, 2)]


@triton.jit
def _grey(src: Value, frame: _Frame, pixel: Value) -> Value:
    red, green, blue = _colours(src, frame, pixel)
    return 0.299 * red + 0.587 * green + 0.114 * blue


@triton.jit
def _mean_grey(src: Value, frame: _Frame, BLOCK: tl.constexpr) -> Value:
    total = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, frame.area, BLOCK):
        total += _grey(src, frame, start + tl.arange(0, BLOCK))
    return tl.sum(total) / frame.area


@triton.jit
def _stretching(plane: Value, frame: _Frame, BLOCK: tl.constexpr) -> tuple:
    """What to take from the channel's values, and what to multiply them by."""
    lows, highs = tl.full((BLOCK,), 255, tl.float32), tl.zeros((BLOCK,), tl.float32)
    for start in range(0, frame.area, BLOCK):
        x = _read(plane, frame, tl.minimum(start + tl.arange(0, BLOCK), frame.area - 1))
        lows, highs = tl.minimum(lows, x), tl.maximum(highs, x)
    low = tl.min(lows)
    span = tl.max(highs) - low
    flat = span <= 1e-5  # Rounding in a flat image is not contrast.
    return tl.where(flat, 0.0, low), frame.white / tl.where(flat, frame.white, span)


@triton.jit
def _equalizing(plane: Value, frame: _Frame, BLOCK: tl.constexpr) -> tuple:
    """Whether Pillow's rule changes the channel, and the new value of each level."""
    counts = tl.where(tl.arange(0, 256) == 0, frame.area - tl.cdiv(frame.area, BLOCK) * BLOCK, 0)  # Past the end.
    for start in range(0, frame.area, BLOCK):
        counts += tl.histogram(_levels(_read(plane, frame, start + tl.arange(0, BLOCK)), frame), 256)
    below = tl.cumsum(counts, 0) - counts
    step = tl.max(tl.where(counts > 0, below, 0)) // 255
    return step > 0, (below + step // 2) // tl.maximum(step, 1) * (frame.white / 255)


@triton.jit
def _warp(plane: Value, frame: _Frame, column: Value, row: Value, p: list, fill: Value) -> Value:
    across, down = p[0] * column + (p[1] * row + p[2]), p[3] * column + (p[4] * row + p[5])
    left, top = tl.floor(across).to(tl.int32), tl.floor(down).to(tl.int32)
    upper, lower = _read_at(plane, frame, left, top, fill), _read_at(plane, frame, left, top + 1, fill)
    upper += (across - left) * (_read_at(plane, frame, left + 1, top, fill) - upper)
    lower += (across - left) * (_read_at(plane, frame, left + 1, top + 1, fill) - lower)
    return upper + (down - top) * (lower - upper)


@triton.jit
def _hue(src: Value, frame: _Frame, pixel: Value, sixths: Value) -> Value:
    """The red channel, after turning the hue by `sixths` of a turn."""
    red, green, blue = _colours(src, frame, pixel)
    high = tl.maximum(red, tl.maximum(green, blue))
    chroma = high - tl.minimum(red, tl.minimum(green, blue))
    place = tl.where(high == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    away = tl.abs(tl.where(high == red, green - blue, place) + sixths * chroma)
    return high - tl.clamp(tl.abs(tl.minimum(away, 6 * chroma - away)) - chroma, 0.0, chroma)


@triton.jit
def _sharpen(plane: Value, frame: _Frame, column: Value, row: Value, x: Value, factor: Value) -> Value:
    total = 4 * x
    for down in range(-1, 2):
        for across in tl.static_range(-1, 2):
            total += _read_at(plane, frame, column + across, row + down, 0)
    inner = (column > 0) & (column < frame.width - 1) & (row > 0) & (row < frame.height - 1)
    return tl.where(inner, x + (factor - 1) * (x - total * (1 / 13)), x)


@triton.jit
def _blur(plane: Value, frame: _Frame, pixel: Value, own: Value, last: Value, stride: Value, sigma: Value) -> Value:
    """Along one axis, on which each `pixel` has its `own` place from 0 to `last`."""
    radius, period = tl.ceil(3 * sigma).to(tl.int32), tl.maximum(2 * last, 1)
    total, weights = tl.zeros(pixel.shape, tl.float32), 0.0
    for offset in range(-radius, radius + 1):
        place = own + (offset + radius * period) % period  # The reflected line repeats with this period.
        place = tl.abs(last - tl.abs(last - place))
        weight = tl.exp(-0.5 * offset * offset / (sigma * sigma))
        total += weight * _read(plane, frame, pixel + (place - own) * stride)
        weights += weight
    return total / weights


@triton.jit
def _hash(word: Value) -> Value:
    word = (word ^ (word >> 16)) * 0x7FEB352D
    word = (word ^ (word >> 15)) * 0x846CA68B
    return word ^ (word >> 16)


@triton.jit
def _noise(place: Value, key: Value) -> Value:
    """Near-Gaussian, with a standard deviation of 1."""
    word = _hash(_hash(key.to(tl.uint32)) + place.to(tl.uint32))
    total = (word & 255) + (word >> 8 & 255) + (word >> 16 & 255) + (word >> 24)
    return (total.to(tl.float32) - 510) * (1 / 147.8)


@triton.jit
def _sweep(
    src: Value,
    dst: Value,
    frame: _Frame,
    fill: list,
    p: list,
    sideways: Value,
    PRIMITIVE: tl.constexpr,
    CHANNELS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """One image through one primitive. SKIP copies it, and BLUR goes `sideways` or down."""
    unit, mean, found = frame.white / 255, 0.0, []
    if PRIMITIVE == _BLEND and p[2] != 0:
        mean = _mean_grey(src, frame, BLOCK)
    for channel in tl.static_range(CHANNELS):
        if PRIMITIVE == _STRETCH:
            found += [_stretching(src + channel * frame.channel_stride, frame, BLOCK)]
        if PRIMITIVE == _EQUALIZE:
            found += [_equalizing(src + channel * frame.channel_stride, frame, BLOCK)]
    for start in range(0, frame.area, BLOCK):
        pixel, values = start + tl.arange(0, BLOCK), []
        column, row = pixel % frame.width, pixel // frame.width
        for channel in tl.static_range(CHANNELS):
            plane = src + channel * frame.channel_stride
            x = _read(plane, frame, pixel)
            if PRIMITIVE == _WARP:
                x = _warp(plane, frame, column, row, p, fill[channel])
            elif PRIMITIVE == _BLEND:
                x = p[0] * x + (p[1] * _grey(src, frame, pixel) + (p[2] * mean + p[3] * unit))
            elif PRIMITIVE == _HUE:
                x = _hue(src, frame, pixel, 6 * p[0] - 2 * channel)
            elif PRIMITIVE == _GAMMA:
                x = tl.where(x > 0, frame.white * tl.exp2(p[0] * tl.log2(tl.maximum(x / frame.white, 1e-20))), x)
            elif PRIMITIVE == _SOLARIZE:
                x = tl.where(_levels(x, frame) >= p[0], frame.white - x, x)
            elif PRIMITIVE == _POSTERIZE:
                x = (_levels(x, frame) & -p[0].to(tl.int32)) * unit
            elif PRIMITIVE == _STRETCH:
                x = (x - found[channel][0]) * found[channel][1]
            elif PRIMITIVE == _EQUALIZE:
                x = tl.where(found[channel][0], tl.gather(found[channel][1], _levels(x, frame), 0), x)
            elif PRIMITIVE == _SHARPEN:
                x = _sharpen(plane, frame, column, row, x, p[0])
            elif PRIMITIVE == _BLUR:
                own, last = tl.where(sideways, column, row), tl.where(sideways, frame.width, frame.height) - 1
                x = _blur(plane, frame, pixel, own, last, tl.where(sideways, 1, frame.width), p[0])
            elif PRIMITIVE == _NOISE:
                x += p[0] * unit * _noise(pixel * CHANNELS + channel, p[1])
            elif PRIMITIVE == _RECTANGLE:
                x = tl.where((column >= p[0]) & (column < p[2]) & (row >= p[1]) & (row < p[3]), fill[channel], x)
            values += [tl.clamp(x, 0.0, frame.white) + 0.5 * (dst.dtype.element_ty == tl.uint8)]
        for channel in tl.static_range(CHANNELS):  # Only now, since no read can overtake a write.
            tl.store(
                dst + channel * frame.channel_stride + pixel * frame.pixel_stride, values[channel], pixel < frame.area
            )


@triton.jit
def _sweeps(primitive: Value) -> Value:
    return (primitive != _SKIP).to(tl.int32) + (primitive == _BLUR).to(tl.int32)


@triton.jit(do_not_specialize=range(9))
def _augment(
    images: Value,
    out: Value,
    spare: Value,
    steps: Value,
    depth: Value,
    height: Value,
    width: Value,
    channel_stride: Value,
    pixel_stride: Value,
    white: Value,
    red: Value,
    green: Value,
    blue: Value,
    CHANNELS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """`steps` is (n, depth, 1 + PARAMETERS): a primitive and then its parameters. The colour is the fill."""
    frame = _Frame(height, width, height * width, channel_stride, pixel_stride, white)
    image = tl.program_id(0).to(tl.int64)
    first = image * frame.area * CHANNELS
    src, out, spare, steps = images + first, out + first, spare + first, steps + image * depth * _STEP
    left = 0
    for position in range(depth):
        left += _sweeps(tl.load(steps + position * _STEP))
    untouched = tl.cast(left == 0, tl.int32)  # Such an image is copied, by a sweep for its first SKIP.
    left += untouched
    for position in range(depth):
        primitive = tl.load(steps + position * _STEP)
        p = [tl.load(steps + position * _STEP + at) for at in (1, 2, 3, 4, 5, 6)]
        for turn in range(_sweeps(primitive) + untouched * (position == 0)):
            dst = out if left % 2 == 1 else spare  # The last sweep lands in `out`.
            for known in tl.static_range(_PRIMITIVES):  # Each gets a loop of its own, free of branches.
                if primitive == known:
                    _sweep(src, dst, frame, [red, green, blue], p, turn == 0, known, CHANNELS, BLOCK)
            tl.debug_barrier()  # The next sweep reads what other threads wrote.
            src, left = dst, left - 1
