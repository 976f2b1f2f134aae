"""The kernels that move pixels."""

import numpy as np
from numpy import float32, int32, uint16

from safeaug.image.kernels.compiling import allocating, inlined, kernel
from safeaug.image.kernels.memory import FAST_LOOK_UP, gather, load, look_up, peek, prefetch, store
from safeaug.image.kernels.pixels import AHEAD, Array, Lanes, each_pixel, fitted, least, most, write, write_pixels
from safeaug.image.kernels.vectors import LANES, PIXELS, WIDE, cast, interleave, lane, mirror, ramp, separate

Shape = tuple[int, int, int]


@inlined
def copy(src: Array, read: int, dst: Array, at: int, count: int) -> None:
    for i in range(0, count, WIDE):
        store(dst, at + i, load(src, read + i, WIDE))


@inlined
def _paint(dst: Array, at: int, count: int, fill: Array) -> None:
    colour = fitted(dst, each_pixel(fill, len(fill)))
    for i in range(0, count, PIXELS):
        store(dst, at + i, colour)


@kernel
def from_planes(src: Array, dst: Array) -> None:
    size = len(src) // 3
    for i in range(0, size, LANES):
        store(dst, 3 * i, interleave(load(src, i, LANES), load(src, size + i, LANES), load(src, 2 * size + i, LANES)))


@kernel
def to_planes(src: Array, dst: Array) -> None:
    size = len(src) // 3
    first, second = dst[:size], dst[: 2 * size]
    for i in range(0, size, LANES):
        red, green, blue = separate(load(src, 3 * i, WIDE))
        store(first, i, red)
        store(second, size + i, green)
        store(dst, 2 * size + i, blue)


@kernel
def rectangle(src: Array, dst: Array, shape: Shape, box: Array, fill: Array) -> None:
    (height, width, channels), done = shape, 0
    left, right = max(int(box[0]), 0), min(int(box[2]), width)
    for y in range(max(int(box[1]), 0), min(int(box[3]), height) if left < right else 0):
        start = (y * width + left) * channels
        copy(src, done, dst, done, start - done)
        done = (y * width + right) * channels
        _paint(dst, start, done - start, fill)
    copy(src, done, dst, done, len(src) - done)


@inlined
def _reverse(src: Array, read: int, dst: Array, at: int, count: int, channels: int, ahead: int) -> None:
    if channels == 3 and count >= PIXELS:
        for i in range(0, count, PIXELS):
            done = min(i, count - PIXELS)
            prefetch(src, read + ahead + i)
            store(dst, at + done, mirror(load(src, read + count - PIXELS - done, WIDE), LANES, 3))
    elif channels == 1 and count >= WIDE:
        for i in range(0, count, WIDE):
            done = min(i, count - WIDE)
            prefetch(src, read + ahead + i)
            store(dst, at + done, mirror(load(src, read + count - WIDE - done, WIDE), WIDE, 1))
    elif channels == 1 and count >= LANES:
        for i in range(0, count, LANES):
            done = min(i, count - LANES)
            store(dst, at + done, mirror(load(src, read + count - LANES - done, LANES), LANES, 1))
    else:
        for i in range(count):
            dst[at + i] = src[read + count - channels - i + 2 * (i % channels)]


@inlined
def _covered(direction: int, shift: int, size: int) -> tuple[int, int]:
    """The range of places in the result that have a source, at `direction * place + shift`."""
    first = -shift if direction > 0 else shift - size + 1
    return max(first, 0), min(first + size, size)


@kernel
def _move(src: Array, dst: Array, shape: Shape, matrix: Array, fill: Array) -> None:
    """A processor foresees only reads that run forwards, so the rows of a flip are fetched ahead."""
    height, width, channels = shape
    across, dx, down, dy = int(matrix[0]), int(matrix[2]), int(matrix[4]), int(matrix[5])
    (left, right), (top, bottom) = _covered(across, dx, width), _covered(down, dy, height)
    if left >= right or top >= bottom:
        _paint(dst, 0, len(dst), fill)
        return
    line, count = width * channels, (right - left) * channels
    read = (down * top + dy) * line + (dx + left if across > 0 else dx - right + 1) * channels
    at, ahead = top * line + left * channels, 4 * down * line
    _paint(dst, 0, at, fill)
    for _ in range(top, bottom):
        if across < 0:
            _reverse(src, read, dst, at, count, channels, ahead)
        else:
            for i in range(0, count, WIDE):
                prefetch(src, read + ahead + i)
                store(dst, at + i, load(src, read + i, WIDE))
        if count < line:
            _paint(dst, at + count, line - count, fill)
        read, at = read + down * line, at + line
    _paint(dst, at, len(dst) - at, fill)


@inlined
def padded_size(shape: Shape) -> int:
    height, width, channels = shape
    return (height + 3) * (width + 1) * channels + WIDE


@kernel
def _pad(src: Array, padded: Array, shape: Shape, fill: Array) -> None:
    """Frame the image with fill. The pixel between two rows is the right border of one and the left of the next."""
    (height, width, channels), done = shape, 0
    for y in range(height):
        at = ((y + 1) * (width + 1) + 1) * channels
        _paint(padded, done, at - done, fill)
        copy(src, y * width * channels, padded, at, width * channels)
        done = at + width * channels
    _paint(padded, done, len(padded) - done, fill)


@inlined
def _between(first: Lanes, second: Lanes, share: Lanes) -> Lanes:
    start = cast(first, float32)
    return start + (cast(second, float32) - start) * share


@inlined
def _framed(place: Lanes, size: int) -> Lanes:
    """A coordinate of the image as one of the frame, which is all that lies outside."""
    return least(most(place + 1, 0), size + 1)


@inlined
def _is_whole(matrix: Array) -> bool:
    """Whether a warp takes pixels to pixels, and so needs no interpolation."""
    a, b, c, d, e, f = matrix
    return a == int(a) and b == int(b) and c == int(c) and d == int(d) and e == int(e) and f == int(f)


@allocating
def _resample(padded: Array, dst: Array, shape: Shape, matrix: Array) -> None:
    """Within the frame no read needs a test, and one load fetches a pixel and its right-hand neighbour."""
    (height, width, channels), (a, b, c, d, e, f) = shape, matrix
    stride, whole = (width + 1) * channels, _is_whole(matrix)
    below, places, shares = padded[stride:], np.empty(width + LANES, np.uint32), np.empty(2 * (width + LANES), float32)
    for y in range(height):
        for x in range(0, width, LANES):
            xs = ramp(LANES) + x
            u, v = _framed(a * xs + (b * y + c), width), _framed(d * xs + (e * y + f), height)
            column, row = cast(u, int32), cast(v, int32)
            store(places, x, row * stride + column * channels)
            store(shares, 2 * x, u - column)
            store(shares, 2 * x + LANES, v - row)
        for x in range(0, width, LANES):
            across, down = load(shares, 2 * x, LANES), load(shares, 2 * x + LANES, LANES)
            at = (y * width + x) * channels
            if whole and channels == 1:
                store(dst, at, gather(padded, places, x, 1)[0])
            elif whole:
                store(dst, at, interleave(*gather(padded, places, x, 3)))
            elif channels == 1:
                p, q = gather(padded, places, x, 2), gather(below, places, x, 2)
                write(dst, at, _between(_between(p[0], p[1], across), _between(q[0], q[1], across), down))
            else:
                s, t = gather(padded, places, x, 6), gather(below, places, x, 6)
                red = _between(_between(s[0], s[3], across), _between(t[0], t[3], across), down)
                green = _between(_between(s[1], s[4], across), _between(t[1], t[4], across), down)
                blue = _between(_between(s[2], s[5], across), _between(t[2], t[5], across), down)
                write_pixels(dst, at, red, green, blue)


@inlined
def _between_bytes(first: Lanes, second: Lanes, share: Lanes) -> Lanes:
    """`share` is out of 256."""
    start = cast(first, uint16)
    return ((start << 8) + (second - start) * share + 128) >> 8


@allocating
def _resize(padded: Array, dst: Array, shape: Shape, matrix: Array) -> None:
    """A warp that keeps the axes, for bytes. Two rows are blended, and that is a table in which to look up columns."""
    (height, width, channels), (a, _, c, _, e, f) = shape, matrix
    line, stride = width * channels, (width + 1) * channels
    starts, places = np.empty(line // WIDE + 1, np.uint32), np.empty(line + WIDE, np.uint8)
    shares, table = np.empty(line + WIDE, uint16), np.empty(stride + 512, np.uint8)
    for i in range(0, line, WIDE):
        x = cast((ramp(WIDE) + i + 0.5) / channels, int32)
        u = _framed(a * x + c, width)
        column = cast(u, int32)
        start = starts[i // WIDE] = lane(column, 0) * channels
        store(places, i, (column - x) * channels + ramp(WIDE) + (i - start))
        store(shares, i, cast((u - column) * 256 + 0.5, int32))
    for y in range(height):
        v = min(max(e * y + f + 1, 0), height + 1)
        above, down = int(v) * stride, int((v - int(v)) * 256 + 0.5)
        for i in range(starts[0], min(starts[(line - 1) // WIDE] + 256, stride + channels), WIDE):
            store(table, i, _between_bytes(load(padded, above + i, WIDE), load(padded, above + stride + i, WIDE), down))
        for i in range(0, line, WIDE):
            start, place = starts[np.uint64(i) // np.uint64(WIDE)], peek(places, i)
            left, right = look_up(table, start, place), look_up(table, start, cast(place + channels, np.uint8))
            prefetch(dst, y * line + i + AHEAD)  # A store that missed the cache would hold up the next `table`.
            write(dst, y * line + i, _between_bytes(left, right, peek(shares, i)))


@inlined
def is_move(matrix: Array) -> bool:
    """Whether a warp is made of flips and whole-pixel shifts."""
    return matrix[1] == 0 == matrix[3] and abs(matrix[0]) == 1 == abs(matrix[4]) and _is_whole(matrix)


@kernel
def warp(src: Array, dst: Array, shape: Shape, matrix: Array, fill: Array, padded: Array) -> None:
    if is_move(matrix):
        _move(src, dst, shape, matrix, fill)
        return
    _pad(src, padded, shape, fill)
    # A table of 256 bytes must reach as far as `WIDE` bytes of the result do.
    if FAST_LOOK_UP and src.itemsize == 1 and matrix[1] == 0 == matrix[3] and 0 < matrix[0] <= 3:
        _resize(padded.view(np.uint8), dst.view(np.uint8), shape, matrix)
    else:
        _resample(padded, dst, shape, matrix)
