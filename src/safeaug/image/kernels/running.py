"""Takes each image through all its primitives while it is in cache."""

from collections.abc import Callable
from functools import cache

import numba
import numpy as np
from numba import types

from safeaug.image.kernels import colours, filters, geometry
from safeaug.image.kernels.compiling import entry, inlined, kernel
from safeaug.image.kernels.geometry import Shape
from safeaug.image.kernels.pixels import Array
from safeaug.image.primitives import OVERSHOOT, Primitive

_TABLES = 3 * 256


@kernel
def _apply(
    primitive: int, p: Array, src: Array, dst: Array, shape: Shape, fill: Array, padded: Array, tables: Array
) -> None:
    channels = shape[2]
    if primitive == Primitive.WARP:
        geometry.warp(src, dst, shape, p, fill, padded)
    elif primitive == Primitive.BLEND:
        colours.blend(src, dst, channels, p, tables)
    elif primitive == Primitive.HUE and channels == 3:
        colours.hue(src, dst, p[0])
    elif primitive == Primitive.GAMMA:
        colours.gamma(src, dst, p[0], tables)
    elif primitive == Primitive.SOLARIZE:
        colours.solarize(src, dst, int(p[0]), tables)
    elif primitive == Primitive.POSTERIZE:
        colours.posterize(src, dst, int(p[0]))
    elif primitive == Primitive.STRETCH:
        colours.stretch(src, dst, channels)
    elif primitive == Primitive.EQUALIZE:
        colours.equalize(src, dst, channels, tables)
    elif primitive == Primitive.SHARPEN:
        filters.sharpen(src, dst, shape, p[0])
    elif primitive == Primitive.BLUR:
        filters.blur(src, dst, shape, p[0], padded)
    elif primitive == Primitive.NOISE:
        filters.noise(src, dst, p[0], int(p[1]))
    elif primitive == Primitive.RECTANGLE:
        geometry.rectangle(src, dst, shape, p, fill)
    else:  # Grey images have no hue.
        geometry.copy(src, 0, dst, 0, len(src))


@inlined
def _needs_pixels(primitive: int, p: Array) -> bool:
    """Whether a step cannot treat three planes as three grey images, or is faster if it does not."""
    if primitive == Primitive.WARP:
        return not geometry.is_move(p)
    if primitive == Primitive.BLEND:
        return p[1] != 0 or p[2] != 0
    return primitive in (Primitive.HUE, Primitive.NOISE)


@kernel
def _each(images: Array, out: Array, shape: Shape, planar: bool, plan: tuple, room: Array, tables: Array) -> bool:
    """`room` holds two images, which the steps pass back and forth, and a padded one."""
    (height, width, channels), (primitives, parameters, fill) = shape, plan
    size = height * width * channels
    for n in range(len(primitives)):
        last, interleaved = -1, not planar
        for step, primitive in enumerate(primitives[n]):
            if primitive != Primitive.SKIP:
                last, interleaved = step, interleaved or _needs_pixels(primitive, parameters[n, step])
        together, converted = channels if interleaved else 1, planar and interleaved
        for channel in range(0, channels, together):
            at, length, turn = n * size + channel * height * width, together * height * width, 0
            src, result, colour = images[at : at + length], out[at : at + length], fill[channel : channel + together]
            if src.itemsize > 1 and not colours.in_range(src, OVERSHOOT):
                return False
            if last < 0:
                geometry.copy(src, 0, result, 0, length)
            if converted:
                geometry.from_planes(src, room[size : 2 * size])
                src = room[size : 2 * size]
            for step, primitive in enumerate(primitives[n]):
                if primitive != Primitive.SKIP:
                    dst = result if step == last and not converted else room[turn : turn + length]
                    part = height, width, together
                    _apply(primitive, parameters[n, step], src, dst, part, colour, room[2 * size :], tables)
                    src, turn = dst, size - turn
            if converted:
                geometry.to_planes(src, result)
    return True


def _run(
    images: Array, out: Array, planar: bool, primitives: Array, parameters: Array, fill: Array, kept: Array
) -> bool:
    """Write (n, height, width, channels) `images` to `out`, or stop with False at floats outside the range 0 to 1.

    If `planar`, both are (n, channels, height, width). The bytes `kept` serve as working memory, if they are enough.
    """
    shape = (images.shape[2], images.shape[3], images.shape[1]) if planar else images.shape[1:]
    needed = _TABLES + images.itemsize * (2 * shape[0] * shape[1] * shape[2] + geometry.padded_size(shape))
    memory = kept[:needed] if needed <= len(kept) else np.empty(needed, np.uint8)
    plan, tables, room = (primitives, parameters, fill), memory[:_TABLES], memory[_TABLES:].view(images.dtype)
    return _each(images.reshape(images.size), out.reshape(out.size), shape, planar, plan, room, tables)


@cache
def runner(dtype: np.dtype) -> Callable[..., bool]:
    """`_run` for images of uint8, float32 or float64, each compiled when it is first needed."""
    batch = types.Array(numba.from_dtype(dtype), 4, "C")
    plan = types.uint8[:, ::1], types.float32[:, :, ::1], types.uint8[::1]
    signature = batch.copy(readonly=True), batch, types.boolean, *plan, types.uint8[::1]
    return entry(_run, signature, "image/kernels/*.py", "image/primitives.py")
