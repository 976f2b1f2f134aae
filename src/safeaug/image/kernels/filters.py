"""The kernels that read a pixel's neighbours, and noise."""

import numpy as np

from safeaug.image.kernels.compiling import allocating, inlined, kernel
from safeaug.image.kernels.geometry import Shape, copy
from safeaug.image.kernels.memory import load, peek, store
from safeaug.image.kernels.pixels import Array, Lanes, read, summable, white, write
from safeaug.image.kernels.vectors import WIDE, lane, ramp, weigh

_EVEN_BYTES = 0x00FF00FF


@inlined
def _three(src: Array, at: int, step: int) -> Lanes:
    return summable(load(src, at - step, WIDE)) + load(src, at, WIDE) + load(src, at + step, WIDE)


@kernel
def sharpen(src: Array, dst: Array, shape: Shape, factor: float) -> None:
    """Filters the image as one long row, then mends the border, where that row wraps around."""
    _, width, channels = shape
    line, around = width * channels, (1 - factor) / 13
    copy(src, 0, dst, 0, line)
    for i in range(line + channels, len(src) - line - channels, WIDE):
        total = _three(src, i - line, channels) + _three(src, i, channels) + _three(src, i + line, channels)
        write(dst, i, around * total + (factor + 4 * around) * load(src, i, WIDE))
    for edge in range(line, len(src), line):
        for i in range(edge - channels, edge + channels):
            dst[i] = src[i]
    copy(src, len(src) - line, dst, len(src) - line, line)


@inlined
def _reflect(position: int, size: int) -> int:
    period = max(2 * size - 2, 1)
    position = abs(position) if abs(position) < period else abs(position) % period
    return min(position, period - position)


@inlined
def _bell(tap: int, sigma: float) -> float:
    """A Gaussian's weight for two opposite taps. The centre is its own opposite."""
    return np.exp(-0.5 * (tap / sigma) ** 2) if tap else 0.5


@allocating
def blur(src: Array, dst: Array, shape: Shape, sigma: float, padded: Array) -> None:
    """Each row is blurred downwards into `row`, in 128ths of the image's unit, and from there across."""
    (height, width, channels), radius = shape, int(np.ceil(np.float32(3) * sigma))
    line, margin, kind = width * channels, radius * channels, type(lane(summable(load(src, 0, WIDE)), 0))
    weights, row, total = np.empty(radius + 1, kind), np.zeros(line + 2 * margin + WIDE, kind), 0.0
    for tap in range(radius + 1):
        total += 2 * _bell(tap, sigma)
    for tap in range(radius + 1):
        weights[tap] = _bell(tap, sigma) / total * (1 << 16 if src.itemsize == 1 else 1)
    starts, edges = np.empty(height + 2 * radius, np.int64), np.empty((2 * margin, 2), np.uint64)
    for y in range(len(starts)):
        starts[y] = _reflect(y - radius, height) * line
    for i in range(len(edges)):
        at = i if i < margin else line + i
        edges[i, 0], edges[i, 1] = at, margin + _reflect(at // channels - radius, width) * channels + at % channels
    copy(src, 0, padded, 0, len(src))  # With room after it, no read needs a test.
    for y in range(height):
        for i in range(0, line, WIDE):
            sums = weigh(summable(peek(padded, y * line + i)) * 256, weights[0])
            for tap in range(1, radius + 1):
                above, below = starts[np.uint64(y + radius - tap)], starts[np.uint64(y + radius + tap)]
                pair = summable(peek(padded, above + i)) + peek(padded, below + i)
                sums += weigh(pair * 128, weights[np.uint64(tap)])
            store(row, margin + i, sums)
        for i in range(len(edges)):
            row[edges[i, 0]] = row[edges[i, 1]]
        for i in range(margin, margin + line, WIDE):
            sums = weigh(peek(row, i) * 2, weights[0])
            for tap in range(1, radius + 1):
                sums += weigh(peek(row, i - tap * channels) + peek(row, i + tap * channels), weights[np.uint64(tap)])
            write(dst, y * line + i - margin, sums * (1 / 128))


@inlined
def _hash(word: Lanes) -> Lanes:
    """Wellons' lowbias32."""
    word = (word ^ (word >> 16)) * 0x7FEB352D
    word = (word ^ (word >> 15)) * 0x846CA68B
    return word ^ (word >> 16)


@kernel
def noise(src: Array, dst: Array, sigma: float, key: int) -> None:
    """The sum of a hash's four bytes is near enough Gaussian, with mean 510 and standard deviation 147.8."""
    start, gain = _hash(ramp(WIDE) * 0 + key) + ramp(WIDE), sigma / 147.8 * white(src) / 255
    for i in range(0, len(src), WIDE):
        word = _hash(start + i)
        pairs = (word & _EVEN_BYTES) + (word >> 8 & _EVEN_BYTES)
        write(dst, i, read(src, i) + gain * ((pairs & 0xFFFF) + (pairs >> 16) - 510))
