"""The primitives for uint8 images, compiled by Numba.

An image is a flat array of interleaved channels; each kernel reads `src` and writes all of `dst`. They share one file
because Numba's cache misses edits in other files. They are serial and release the GIL, since Numba's own parallel
kernels kill forked DataLoader workers under GNU OpenMP.

The loops are shaped for LLVM's vectoriser: long, free of branches, indexed from zero, and with every intermediate
cast, because Numba widens integers to 64 bits and floats to double.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy import float32, int16, int32, uint8, uint16, uint32, uint64

from safeaug.image.primitives import Primitive

Array = np.ndarray
Scalar = Any  # A number of fixed width, which Numba infers.

_UNWRAPPED: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # Only `run` is called from Python.
_kernel = njit(error_model="numpy", fastmath={"nnan", "ninf", "nsz", "contract"}, **_UNWRAPPED)
_BLOCK = 1024  # Pixels warped at a time: their coordinates and neighbours stay in the L1 cache.
_LANES = 768
_EVEN_BYTES = 0x00FF00FF


@_kernel
def _level(value: Scalar) -> Scalar:
    return uint8(int32(min(max(value + float32(0.5), float32(0)), float32(255))))


@_kernel
def _copy(src: Array, dst: Array) -> None:
    for i in range(len(dst)):  # Several times faster than Numba's `dst[:] = src`.
        dst[i] = src[i]


@_kernel
def _paint(dst: Array, fill: Array) -> None:
    red, green, blue = fill[0], fill[len(fill) // 2], fill[len(fill) - 1]
    if red == green == blue:
        for i in range(len(dst)):
            dst[i] = red
    else:
        for i in range(len(dst) // 3):
            dst[3 * i], dst[3 * i + 1], dst[3 * i + 2] = red, green, blue


@_kernel
def _interleave(src: Array, dst: Array) -> None:
    size = len(src) // 3
    red, green, blue = src[:size], src[size:], src[2 * size :]
    for i in range(size):
        dst[3 * i], dst[3 * i + 1], dst[3 * i + 2] = red[i], green[i], blue[i]


@_kernel
def _separate(src: Array, dst: Array) -> None:
    size = len(src) // 3
    red, green, blue = dst[:size], dst[size:], dst[2 * size :]
    for i in range(size):
        red[i], green[i], blue[i] = src[3 * i], src[3 * i + 1], src[3 * i + 2]


@_kernel
def _reverse(src: Array, dst: Array, channels: int) -> None:
    last = len(dst) - channels
    if channels == 1:
        for i in range(len(dst)):
            dst[i] = src[uint64(last - i)]
    else:
        for i in range(len(dst) // 3):
            at = last - 3 * i
            dst[3 * i], dst[3 * i + 1], dst[3 * i + 2] = src[uint64(at)], src[uint64(at + 1)], src[uint64(at + 2)]


@_kernel
def _move(src: Array, dst: Array, height: int, width: int, matrix: Array, fill: Array) -> None:
    """A warp made of flips and whole-pixel shifts, which needs no interpolation."""
    channels, dx, down, dy = len(fill), int(matrix[2]), int(matrix[4]), int(matrix[5])
    mirrored = matrix[0] < 0
    first = dx - width + 1 if mirrored else -dx
    left, right = max(first, 0), min(first + width, width)
    start, length = (dx - right + 1 if mirrored else dx + left) * channels, (right - left) * channels
    if first != 0 or dy != (0 if down > 0 else height - 1):
        _paint(dst, fill)
    for y in range(height if length > 0 else 0):
        row = down * y + dy
        if 0 <= row < height:
            read, write = row * width * channels + start, (y * width + left) * channels
            if mirrored:
                _reverse(src[read : read + length], dst[write : write + length], channels)
            else:
                _copy(src[read : read + length], dst[write : write + length])


@_kernel
def _lerp(first: Scalar, second: Scalar, weight: Scalar) -> Scalar:
    """Blend bytes 0 and 2 of two words with one multiply each; `weight` is out of 256."""
    mask = uint32(_EVEN_BYTES)
    total = uint32(uint32(first & mask) * uint32(uint32(256) - weight)) + uint32(uint32(second & mask) * weight)
    return uint32(uint32(uint32(total + uint32(0x00800080)) >> uint32(8)) & mask)


@_kernel
def _bilinear(upper: Scalar, lower: Scalar, shift: Scalar, across: Scalar, down: Scalar) -> Scalar:
    """Blend four pixels. `upper` and `lower` each hold one, and `shift` bits further on its right-hand neighbour."""
    top = _lerp(uint32(upper), uint32(upper >> shift), across)
    return _lerp(top, _lerp(uint32(lower), uint32(lower >> shift), across), down)


@_kernel
def _warp(src: Array, dst: Array, height: int, width: int, matrix: Array, channels: int, scratch: tuple) -> None:
    """Bilinear warp. Within a border of fill no read needs a test, and one unaligned load fetches two pixels."""
    padded, words, grid, places, neighbours = scratch
    line, stride = width * channels, (width + 3) * channels
    for y in range(height):
        at = (y + 1) * stride + channels
        _copy(src[y * line : (y + 1) * line], padded[at : at + line])
    xs, ys, offsets, weights, upper, lower = grid[0], grid[1], places[0], places[1], neighbours[0], neighbours[1]
    a, b, d, e = matrix[0] * float32(256), matrix[1] * float32(256), matrix[3] * float32(256), matrix[4] * float32(256)
    right, bottom, rows = float32(256 * (width + 1)), float32(256 * (height + 1)), len(xs) // width
    for top in range(0, height, rows):
        count = min(rows, height - top) * width
        x0 = float32((matrix[1] * top + matrix[2] + 1) * 256 + 0.5)
        y0 = float32((matrix[4] * top + matrix[5] + 1) * 256 + 0.5)
        for i in range(count):
            u = uint32(int32(min(max(a * xs[i] + b * ys[i] + x0, float32(0)), right)))
            v = uint32(int32(min(max(d * xs[i] + e * ys[i] + y0, float32(0)), bottom)))
            offsets[i] = uint32(uint32(v >> 8) * uint32(stride)) + uint32(uint32(u >> 8) * uint32(channels))
            weights[i] = uint32(u & 255) | uint32(uint32(v & 255) << 8)
        for i in range(count):
            offset = uint64(offsets[i])
            upper[i], lower[i] = words[offset], words[offset + uint64(stride)]
        out = dst[top * line :]
        if channels == 1:
            for i in range(count):
                out[i] = _bilinear(upper[i], lower[i], uint64(8), uint32(weights[i] & 255), uint32(weights[i] >> 8))
        else:
            for i in range(count):
                across, down = uint32(weights[i] & 255), uint32(weights[i] >> 8)
                red_blue = _bilinear(upper[i], lower[i], uint64(24), across, down)
                green = _bilinear(upper[i] >> uint64(8), lower[i] >> uint64(8), uint64(24), across, down)
                out[3 * i], out[3 * i + 1], out[3 * i + 2] = red_blue, green, red_blue >> uint32(16)


@_kernel
def _warp_scratch(padded: Array, words: Array, height: int, width: int, fill: Array) -> tuple:
    _paint(padded, fill)
    rows = min(height, max(1, _BLOCK // width))
    grid = np.empty((2, rows * width), dtype=np.float32)
    for y in range(rows):
        for x in range(width):
            grid[0, y * width + x], grid[1, y * width + x] = x, y
    return padded, words, grid, np.empty(grid.shape, dtype=np.uint32), np.empty(grid.shape, dtype=np.uint64)


@_kernel
def _mean_grey(src: Array, channels: int) -> float:
    """Sums in lanes, a multiple of the channel count, so that each lane sees one channel and the loop is flat."""
    lanes = np.zeros(_LANES, dtype=np.uint32)
    for start in range(0, len(src), _LANES):
        part = src[start : start + _LANES]
        for i in range(len(part)):
            lanes[i] = uint32(lanes[i] + uint32(part[i]))
    red = green = blue = 0
    for i in range(_LANES // 3):
        red, green, blue = red + lanes[3 * i], green + lanes[3 * i + 1], blue + lanes[3 * i + 2]
    return (red + green + blue if channels == 1 else 3 * (0.299 * red + 0.587 * green + 0.114 * blue)) / len(src)


@_kernel
def _fixed(weight: float) -> Scalar:
    """A weight between -4 and 4, as `_sixteenths` takes it."""
    return int16(np.rint(weight * 8192))


@_kernel
def _sixteenths(level: Scalar, weight: Scalar) -> Scalar:
    """Sixteen times level × weight: the high half of a 16-bit product, which is one instruction for 32 lanes."""
    return int16(int32(int32(int16(level << 7)) * int32(weight)) >> 16)


@_kernel
def _whole(first: Scalar, second: Scalar) -> Scalar:
    """The sum of two values in sixteenths, as a level."""
    return uint8(min(max(int16(int16(first + second) >> 4), int16(0)), int16(255)))


@_kernel
def _blend(src: Array, dst: Array, channels: int, weights: Array) -> None:
    grey, shift = weights[1], weights[3] + (weights[2] * _mean_grey(src, channels) if weights[2] != 0 else 0)
    if channels == 1 or grey == 0:
        own, offset = _fixed(weights[0] + grey), int16(np.rint(16 * shift + 8))
        for i in range(len(src)):
            dst[i] = _whole(_sixteenths(src[i], own), offset)
        return
    own, offset = _fixed(weights[0]), int16(np.rint(16 * shift + 10))  # Four products each round down.
    of_red, of_green, of_blue = _fixed(0.299 * grey), _fixed(0.587 * grey), _fixed(0.114 * grey)
    for i in range(len(src) // 3):
        red, green, blue = src[3 * i], src[3 * i + 1], src[3 * i + 2]
        base = int16(_sixteenths(red, of_red) + _sixteenths(green, of_green) + _sixteenths(blue, of_blue) + offset)
        dst[3 * i], dst[3 * i + 1] = _whole(_sixteenths(red, own), base), _whole(_sixteenths(green, own), base)
        dst[3 * i + 2] = _whole(_sixteenths(blue, own), base)


@_kernel
def _hue_level(high: Scalar, chroma: Scalar, place: Scalar) -> Scalar:
    """HSV to one channel. `place` is the hue's distance past the channel's own, in units where a turn is 6 * chroma."""
    place = abs(place)
    place = abs(min(place, float32(6) * chroma - place))
    return uint8(int32(high - min(max(place - chroma, float32(0)), chroma) + float32(0.5)))


@_kernel
def _hue(src: Array, dst: Array, turns: float) -> None:
    """Hue is kept multiplied by chroma, which spares the division and its special case for grey."""
    sixths = float32(6 * turns)
    for i in range(len(src) // 3):
        red, green, blue = float32(src[3 * i]), float32(src[3 * i + 1]), float32(src[3 * i + 2])
        high = max(red, max(green, blue))
        chroma = high - min(red, min(green, blue))
        third = chroma + chroma
        place = blue - red + third if high == green else red - green + third + third
        place = (green - blue if high == red else place) + sixths * chroma
        dst[3 * i], dst[3 * i + 1] = _hue_level(high, chroma, place), _hue_level(high, chroma, place - third)
        dst[3 * i + 2] = _hue_level(high, chroma, place - third - third)


@_kernel
def _gamma(src: Array, dst: Array, exponent: float, tables: Array) -> None:
    table = tables[0]
    for level in range(256):
        table[level] = _level(float32(255) * (float32(level) / float32(255)) ** exponent)
    for i in range(len(src)):
        dst[i] = table[src[i]]


@_kernel
def _solarize(src: Array, dst: Array, threshold: int) -> None:
    for i in range(len(src)):
        dst[i] = uint8(~src[i]) if uint16(src[i]) >= uint16(threshold) else src[i]


@_kernel
def _posterize(src: Array, dst: Array, step: int) -> None:
    for i in range(len(src)):
        dst[i] = src[i] & uint8(256 - step)


@_kernel
def _stretch(src: Array, dst: Array, channels: int) -> None:
    """Works in lanes, as `_mean_grey` does."""
    lanes = min(_LANES // 2, len(src))
    low, high = np.empty(lanes, dtype=np.uint8), np.empty(lanes, dtype=np.uint8)
    _copy(src, low)
    _copy(src, high)
    for start in range(lanes, len(src), lanes):
        part = src[start : start + lanes]
        for i in range(len(part)):
            low[i], high[i] = min(low[i], part[i]), max(high[i], part[i])
    gain, offset = np.empty(lanes, dtype=np.float32), np.empty(lanes, dtype=np.float32)
    for channel in range(channels):
        darkest, brightest = 255, 0
        for i in range(channel, lanes, channels):
            darkest, brightest = min(darkest, low[i]), max(brightest, high[i])
        slope = 255 / (brightest - darkest) if brightest > darkest else 1.0
        for i in range(channel, lanes, channels):
            gain[i], offset[i] = slope, -darkest * slope if brightest > darkest else 0.0
    for start in range(0, len(src), lanes):
        part, out = src[start : start + lanes], dst[start:]
        for i in range(len(part)):
            out[i] = _level(gain[i] * float32(part[i]) + offset[i])


@_kernel
def _equalize(src: Array, dst: Array, channels: int, tables: Array) -> None:
    """Pillow's rule. Grey images are counted in three histograms too, so that runs of one level do not stall."""
    counts = np.zeros((3, 256), dtype=np.uint32)
    whole = len(src) // 3
    for i in range(whole):
        counts[0, src[3 * i]] += uint32(1)
        counts[1, src[3 * i + 1]] += uint32(1)
        counts[2, src[3 * i + 2]] += uint32(1)
    for i in range(3 * whole, len(src)):
        counts[0, src[i]] += uint32(1)
    for level in range(256 if channels == 1 else 0):
        counts[0, level] += counts[1, level] + counts[2, level]
    for channel in range(channels):
        brightest = 255
        while counts[channel, brightest] == 0:
            brightest -= 1
        step = (len(src) // channels - counts[channel, brightest]) // 255
        below, per_step = step // 2, 1 / max(step, 1)
        for level in range(256):
            tables[channel, level] = min(int((below + 0.5) * per_step), 255) if step else level
            below += counts[channel, level]
    red, green, blue = tables[0], tables[channels // 2], tables[channels - 1]
    for i in range(whole):
        dst[3 * i], dst[3 * i + 1], dst[3 * i + 2] = red[src[3 * i]], green[src[3 * i + 1]], blue[src[3 * i + 2]]
    for i in range(3 * whole, len(src)):
        dst[i] = red[src[i]]


@_kernel
def _three(row: Array, at: Scalar, channels: Scalar) -> Scalar:
    return uint16(uint16(row[at]) + uint16(row[uint64(at + channels)]) + uint16(row[uint64(at + 2 * channels)]))


@_kernel
def _sharpen(src: Array, dst: Array, height: int, width: int, channels: int, factor: float) -> None:
    """Filters the image as one long row, then mends the border, where that row wraps around."""
    line = width * channels
    if height < 3 or width < 3:
        _copy(src, dst)
        return
    around = (float32(1) - factor) / float32(13)
    own = factor + float32(4) * around
    middle, below, centre, out = src[line:], src[2 * line :], src[line + channels :], dst[line + channels :]
    for i in range((height - 2) * line - 2 * channels):
        total = uint16(_three(src, i, channels) + _three(middle, i, channels) + _three(below, i, channels))
        out[i] = _level(around * float32(total) + own * float32(centre[i]))
    _copy(src, dst[:line])
    _copy(src[len(src) - line :], dst[len(src) - line :])
    for edge in range(line, len(src), line):
        for i in range(edge - channels, edge + channels):
            dst[i] = src[i]


@_kernel
def _reflect(position: int, size: int) -> int:
    if 0 <= position < size:
        return position
    position %= max(2 * size - 2, 1)
    return min(position, max(2 * size - 2, 0) - position)


@_kernel
def _blur(src: Array, dst: Array, height: int, width: int, channels: int, sigma: float) -> None:
    radius, line = int(np.ceil(float32(3) * sigma)), width * channels
    taps, total = np.empty(2 * radius + 1, dtype=np.float32), 0.0
    for tap in range(len(taps)):
        taps[tap] = np.exp(-0.5 * ((tap - radius) / sigma) ** 2)
        total += taps[tap]
    padded, result = np.empty(line + 2 * radius * channels, dtype=np.float32), np.empty(line, dtype=np.float32)
    inner, normaliser = padded[radius * channels :], float32(total**-2)
    for y in range(height):
        for i in range(line):
            inner[i] = result[i] = 0
        for tap in range(len(taps)):
            row, weight = src[_reflect(y + tap - radius, height) * line :], taps[tap]
            for i in range(line):
                inner[i] += weight * float32(row[i])
        for step in range(1, radius + 1):
            for x in (-step, width - 1 + step):
                for channel in range(channels):
                    padded[(x + radius) * channels + channel] = inner[_reflect(x, width) * channels + channel]
        for tap in range(len(taps)):
            shifted, weight = padded[tap * channels :], taps[tap]
            for i in range(line):
                result[i] += weight * shifted[i]
        out = dst[y * line :]
        for i in range(line):
            out[i] = _level(result[i] * normaliser)


@_kernel
def _hash(word: Scalar) -> Scalar:
    """Wellons' lowbias32."""
    word = uint32(uint32(word ^ uint32(word >> 16)) * uint32(0x7FEB352D))
    word = uint32(uint32(word ^ uint32(word >> 15)) * uint32(0x846CA68B))
    return uint32(word ^ uint32(word >> 16))


@_kernel
def _noise(src: Array, dst: Array, sigma: Scalar, key: Scalar) -> None:
    """The sum of a hash's four bytes is near enough Gaussian, with mean 510 and standard deviation 147.8."""
    start, gain = _hash(uint32(key)), sigma / float32(147.8)
    for i in range(len(src)):
        word = _hash(uint32(start + uint32(i)))
        pairs = uint32(uint32(word & _EVEN_BYTES) + uint32(uint32(word >> 8) & _EVEN_BYTES))
        total = int32(uint32(pairs & 0xFFFF) + uint32(pairs >> 16))
        dst[i] = _level(float32(src[i]) + gain * (float32(total) - float32(510)))


@_kernel
def _rectangle(src: Array, dst: Array, height: int, width: int, box: Array, fill: Array) -> None:
    _copy(src, dst)
    left, right = max(int(box[0]), 0), min(int(box[2]), width)
    for y in range(max(int(box[1]), 0), min(int(box[3]), height) if left < right else 0):
        _paint(dst[(y * width + left) * len(fill) : (y * width + right) * len(fill)], fill)


@njit(nogil=True, cache=True)
def run(
    images: Array,
    out: Array,
    shape: tuple[int, int],
    planar: bool,
    primitives: Array,
    parameters: Array,
    fill: Array,
    padded: Array,
    words: Array,
) -> None:
    """Run each image through its primitives while it is in cache.

    `images` and `out` are (n, bytes per image), with channels first if `planar`. `padded` is room for one image with
    three more rows and columns, and `words` views it as a uint64 starting at every byte.
    """
    (height, width), channels = shape, len(fill)
    buffers, tables = np.empty((2, images.shape[1]), dtype=np.uint8), np.empty((3, 256), dtype=np.uint8)
    scratch, warm = _warp_scratch(padded[:0], words, 0, width, fill), False
    for n in range(len(images)):
        src, turn, left = images[n], 0, 0
        for primitive in primitives[n]:
            left += primitive != Primitive.SKIP
        if left == 0:
            _copy(src, out[n])
            continue
        if planar:
            _interleave(src, buffers[1])
            src = buffers[1]
        for position in range(primitives.shape[1]):
            primitive, p = primitives[n, position], parameters[n, position]
            if primitive == Primitive.SKIP:
                continue
            left -= 1
            dst = out[n] if left == 0 and not planar else buffers[turn]
            if primitive == Primitive.WARP:
                if p[1] == 0 == p[3] and abs(p[0]) == 1 == abs(p[4]) and p[2] == int(p[2]) and p[5] == int(p[5]):
                    _move(src, dst, height, width, p, fill)
                else:
                    if not warm:
                        scratch, warm = _warp_scratch(padded, words, height, width, fill), True
                    _warp(src, dst, height, width, p, channels, scratch)
            elif primitive == Primitive.BLEND:
                _blend(src, dst, channels, p)
            elif primitive == Primitive.HUE and channels == 3:
                _hue(src, dst, p[0])
            elif primitive == Primitive.GAMMA:
                _gamma(src, dst, p[0], tables)
            elif primitive == Primitive.SOLARIZE:
                _solarize(src, dst, int(p[0]))
            elif primitive == Primitive.POSTERIZE:
                _posterize(src, dst, int(p[0]))
            elif primitive == Primitive.STRETCH:
                _stretch(src, dst, channels)
            elif primitive == Primitive.EQUALIZE:
                _equalize(src, dst, channels, tables)
            elif primitive == Primitive.SHARPEN:
                _sharpen(src, dst, height, width, channels, p[0])
            elif primitive == Primitive.BLUR:
                _blur(src, dst, height, width, channels, p[0])
            elif primitive == Primitive.NOISE:
                _noise(src, dst, p[0], int(p[1]))
            elif primitive == Primitive.RECTANGLE:
                _rectangle(src, dst, height, width, p, fill)
            else:  # Grey images have no hue.
                _copy(src, dst)
            src, turn = dst, 1 - turn
        if planar:
            _separate(src, out[n])
