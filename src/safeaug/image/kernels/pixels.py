"""What lets one kernel serve bytes and floats. A vector of integers holds levels; one of floats, the image's units."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from safeaug.image.kernels.compiling import inlined
from safeaug.image.kernels.memory import load, prefetch, store
from safeaug.image.kernels.vectors import WIDE, cast, interleave, where

Array = np.ndarray
Lanes = Any  # A vector, whose type Numba infers.

AHEAD = 2048


@inlined
def white(image: Array) -> int:
    return 255 if image.itemsize == 1 else 1


@inlined
def least(first: Lanes, second: Lanes) -> Lanes:
    return where(first < second, first, second)


@inlined
def most(first: Lanes, second: Lanes) -> Lanes:
    return where(first > second, first, second)


@inlined
def each_pixel(values: Array, channels: int) -> Lanes:
    """A vector of pixels that all have the first `channels` of `values`."""
    return interleave(values[0], values[channels // 2], values[channels - 1])


def levels(values: Lanes) -> Lanes:
    """Values that were read from an image, as bytes."""


@overload(levels, jit_options={"forceinline": True})
def _levels(values):  # type: ignore[no-untyped-def]
    return (lambda values: values) if values.dtype == types.uint8 else lambda values: cast(values * 255 + 0.5, np.uint8)


def summable(values: Lanes) -> Lanes:
    """Values that were read from an image, in the narrowest type that can add up a few of them."""


@overload(summable, jit_options={"forceinline": True})
def _summable(values):  # type: ignore[no-untyped-def]
    kind = np.uint16 if values.dtype == types.uint8 else np.float32
    return lambda values: cast(values, kind)


def fitted(image: Array, values: Lanes) -> Lanes:
    """`values` as `image` would hold them: floats are clipped to its range, and rounded for bytes."""


@overload(fitted, jit_options={"forceinline": True})
def _fitted(image, values):  # type: ignore[no-untyped-def]
    if isinstance(values.dtype, types.Integer):
        return (lambda image, values: values) if image.dtype == types.uint8 else lambda image, values: values / 255.0
    if image.dtype == types.uint8:
        return lambda image, values: cast(least(most(cast(values + 0.5, np.int32), 0), 255), np.uint8)
    return lambda image, values: least(most(values, 0), 1)


@inlined
def read(src: Array, at: int) -> Lanes:
    """A `WIDE` vector, for a loop through the whole image. Asking ahead saves a third of the time of a simple one."""
    prefetch(src, at + AHEAD)
    return load(src, at, WIDE)


@inlined
def write(dst: Array, at: int, values: Lanes) -> None:
    store(dst, at, fitted(dst, values))


@inlined
def write_pixels(dst: Array, at: int, red: Lanes, green: Lanes, blue: Lanes) -> None:
    store(dst, at, interleave(fitted(dst, red), fitted(dst, green), fitted(dst, blue)))
