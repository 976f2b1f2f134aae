"""The kernels that change each pixel by itself, or by statistics of its image."""

import numpy as np
from numpy import float32, int32

from safeaug.image.kernels.compiling import allocating, inlined, kernel
from safeaug.image.kernels.memory import FAST_LOOK_UP, load, look_up, store
from safeaug.image.kernels.pixels import (
    Array,
    Lanes,
    each_pixel,
    least,
    levels,
    most,
    read,
    summable,
    white,
    write,
    write_pixels,
)
from safeaug.image.kernels.vectors import LANES, PIXELS, WIDE, cast, lane, ramp, separate, view, where

_GREY = (0.299, 0.587, 0.114)
_RUN = 256 * PIXELS  # So many bytes can be summed in 16 bits.
_LEVELS = np.arange(256, dtype=np.uint8)


@kernel
def in_range(src: Array, tolerance: float) -> bool:
    """Whether floats lie from 0 to 1, which NaN does not."""
    outside = ramp(LANES) * 0
    for i in range(0, len(src), LANES):
        values = load(src, i, LANES)
        outside = where(values > -tolerance, where(values < 1 + tolerance, outside, 1), 1)
    count = 0
    for number in range(LANES):
        count += lane(outside, number)
    return count == 0


@kernel
def _mean_grey(src: Array, channels: int) -> float:
    total = 0.0
    for start in range(0, len(src), _RUN):
        sums = summable(load(src, start, WIDE))
        for i in range(start + PIXELS, min(start + _RUN, len(src)), PIXELS):
            sums += read(src, i)
        red, green, blue = separate(sums * 1.0)
        grey = red + green + blue if channels == 1 else 3 * (_GREY[0] * red + _GREY[1] * green + _GREY[2] * blue)
        for number in range(LANES):
            total += lane(grey, number)
    return total / len(src)


@kernel
def _through(src: Array, dst: Array, table: Array) -> None:
    for i in range(0, len(src), WIDE):
        write(dst, i, look_up(table, 0, levels(read(src, i))))


@kernel
def _linear(src: Array, dst: Array, gain: float, shift: float) -> None:
    for i in range(0, len(src), WIDE):
        write(dst, i, gain * read(src, i) + shift)


@kernel
def blend(src: Array, dst: Array, channels: int, weights: Array, tables: Array) -> None:
    own, of_grey, of_mean = weights[0], weights[1], weights[2]
    shift = weights[3] * white(src) / 255 + (of_mean * _mean_grey(src, channels) if of_mean else 0)
    if channels == 1 or of_grey == 0:
        if FAST_LOOK_UP and src.itemsize == 1:
            _linear(_LEVELS, tables, own + of_grey, shift)
            _through(src, dst, tables)
        else:
            _linear(src, dst, own + of_grey, shift)
        return
    for i in range(0, len(src), PIXELS):
        red, green, blue = separate(read(src, i))
        base = shift + of_grey * _GREY[0] * red + of_grey * _GREY[1] * green + of_grey * _GREY[2] * blue
        if own:
            write_pixels(dst, i, own * red + base, own * green + base, own * blue + base)
        else:
            write_pixels(dst, i, base, base, base)


@inlined
def _size(values: Lanes) -> Lanes:
    return view(view(values, int32) & 0x7FFFFFFF, float32)


@inlined
def _channel(high: Lanes, chroma: Lanes, place: Lanes) -> Lanes:
    """HSV to one channel. `place` is the hue's distance past the channel's own, in units where a turn is 6 * chroma."""
    away = _size(least(_size(place), 6 * chroma - _size(place)))
    return high - least(most(away - chroma, 0), chroma)


@kernel
def hue(src: Array, dst: Array, turns: float) -> None:
    """Hue is kept multiplied by chroma, which spares the division and its special case for grey."""
    for i in range(0, len(src), PIXELS):
        stored = separate(read(src, i))
        red, green, blue = cast(stored[0], float32), cast(stored[1], float32), cast(stored[2], float32)
        high = most(red, most(green, blue))
        chroma = high - least(red, least(green, blue))
        place = where(high == green, blue - red + 2 * chroma, red - green + 4 * chroma)
        place = where(high == red, green - blue, place) + 6 * turns * chroma
        first, second = _channel(high, chroma, place), _channel(high, chroma, place - 2 * chroma)
        write_pixels(dst, i, first, second, _channel(high, chroma, place - 4 * chroma))


@inlined
def _log2(x: Lanes) -> Lanes:
    """The float's exponent, and the series of 2 artanh for what is left, which lies between √½ and √2."""
    whole = (view(x * np.sqrt(2), int32) >> 23) - 127
    rest = view(view(x, int32) - (whole << 23), float32)
    t = (rest - 1) / (rest + 1)
    square = t * t
    return whole + 2 / np.log(2) * t * (1 + square * (1 / 3 + square * (1 / 5 + square * (1 / 7))))


@inlined
def _exp2(x: Lanes) -> Lanes:
    """A power of two, made from its bits, times Taylor's series for what is left. It is 0 below 2 ** -126.5."""
    biased = cast(most(x + 127.5, 0), int32)
    t = (x - (biased - 127)) * np.log(2)
    series = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720))))))
    return view(biased << 23, float32) * series


@kernel
def _power(src: Array, dst: Array, exponent: float) -> None:
    for i in range(0, len(src), LANES):
        x = load(src, i, LANES) * (1 / white(src))
        write(dst, i, where(x > 0, _exp2(exponent * _log2(x)) * white(src), 0))


@kernel
def gamma(src: Array, dst: Array, exponent: float, tables: Array) -> None:
    if src.itemsize == 1:
        _power(_LEVELS, tables, exponent)
        _through(src, dst, tables)
    else:
        _power(src, dst, exponent)


@kernel
def _invert_from(src: Array, dst: Array, threshold: int) -> None:
    for i in range(0, len(src), WIDE):
        values = read(src, i)
        write(dst, i, where(levels(values) < threshold, values, white(src) - values))


@kernel
def solarize(src: Array, dst: Array, threshold: int, tables: Array) -> None:
    if FAST_LOOK_UP and src.itemsize == 1:
        _invert_from(_LEVELS, tables, threshold)
        _through(src, dst, tables)
    else:
        _invert_from(src, dst, threshold)


@kernel
def posterize(src: Array, dst: Array, step: int) -> None:
    for i in range(0, len(src), WIDE):
        write(dst, i, levels(read(src, i)) & (256 - step))


@allocating
def stretch(src: Array, dst: Array, channels: int) -> None:
    low = high = summable(each_pixel(src, channels))
    for i in range(0, len(src), PIXELS):
        values = summable(read(src, i))
        high = most(high, values)
        low = least(low, values if i + WIDE <= len(src) else where(ramp(WIDE) < len(src) - i, values, low))
    lows, highs = np.empty(PIXELS, float32), np.empty(PIXELS, float32)
    store(lows, 0, low)
    store(highs, 0, high)
    for i in range(PIXELS - channels - 1, -1, -1):
        lows[i], highs[i] = min(lows[i], lows[i + channels]), max(highs[i], highs[i + channels])
    black = each_pixel(lows, channels)
    span = each_pixel(highs, channels) - black
    varied = span > 1e-5  # Rounding in a flat image of floats is not contrast.
    black, gain = where(varied, black, 0), where(varied, white(src) / span, 1)
    for i in range(0, len(src), PIXELS):
        write(dst, i, (read(src, i) - black) * gain)


@inlined
def _level(src: Array, at: int) -> np.uint8:
    value = src[np.uint64(at)]
    return np.uint8(value) if src.itemsize == 1 else np.uint8(value * 255 + 0.5)


@allocating
def equalize(src: Array, dst: Array, channels: int, tables: Array) -> None:
    """Pillow's rule. Grey images are counted in three histograms too, so that runs of one level do not stall."""
    counts, whole = np.zeros(3 * 256, np.uint32), len(src) // 3
    for i in range(whole):
        counts[_level(src, 3 * i)] += np.uint32(1)
        counts[256 + _level(src, 3 * i + 1)] += np.uint32(1)
        counts[512 + _level(src, 3 * i + 2)] += np.uint32(1)
    for i in range(3 * whole, len(src)):
        counts[_level(src, i)] += np.uint32(1)
    for level in range(256 if channels == 1 else 0):
        counts[level] += counts[256 + level] + counts[512 + level]
    for first in range(0, 256 * channels, 256):
        brightest = first + 255
        while counts[brightest] == 0:
            brightest -= 1
        step = (len(src) // channels - counts[brightest]) // 255
        below, per_step = step // 2, 1 / max(step, 1)
        for level in range(256):
            tables[first + level] = min(int((below + 0.5) * per_step), 255) if step else level
            below += counts[first + level]
    if channels == 1:
        _through(src, dst, tables)
        return
    for i in range(0, len(src), PIXELS):
        red, green, blue = separate(levels(read(src, i)))
        write_pixels(dst, i, look_up(tables, 0, red), look_up(tables, 256, green), look_up(tables, 512, blue))
