"""The image ops. Each turns a magnitude into the parameters of one primitive.

An op receives `m`, its magnitude (with a random sign if it is signed); `u`, five uniform numbers for its own use; and
the image's height and width. Numba compiles the ops into the planner, so they keep to arithmetic on numbers.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from safeaug.core.op import Kind, Op
from safeaug.image.primitives import Primitive

Uniforms = tuple[float, float, float, float, float]
Emitted = tuple[Any, ...]
Emit = Callable[[float, Uniforms, int, int], Emitted]

OPS: dict[str, Op] = {}


def _op(kind: Kind, describe: Callable[[float], str] | str) -> Callable[[Emit], Emit]:
    def register(emit: Emit) -> Emit:
        words = describe if callable(describe) else lambda _: describe
        OPS[emit.__name__] = Op(emit.__name__, kind, words, emit)
        return emit

    return register


def centred(
    height: int, width: int, a: float = 1, b: float = 0, d: float = 0, e: float = 1, dx: float = 0, dy: float = 0
) -> Emitted:
    """Each output pixel reads from [[a, b], [d, e]] times its offset from the centre, less (dx, dy)."""
    x, y = (width - 1) / 2, (height - 1) / 2
    return Primitive.WARP, a, b, x - a * x - b * y - dx, d, e, y - d * x - e * y - dy


def _factor(m: float) -> str:
    return f"factor {1 - m:.2g} to {1 + m:.3g}"


@_op("switch", "mirror left to right")
def hflip(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return centred(height, width, a=-1)


@_op("switch", "mirror top to bottom")
def vflip(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return centred(height, width, e=-1)


@_op("signed", lambda m: f"±{180 * m:.3g}°")
def rotate(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    cos, sin = np.cos(np.pi * m), np.sin(np.pi * m)
    return centred(height, width, cos, -sin, sin, cos)


@_op("switch", "one, two or three quarter turns")
def rotate90(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    angle = (1 + np.floor(3 * u[0])) * np.pi / 2
    cos, sin = np.rint(np.cos(angle)), np.rint(np.sin(angle))
    return centred(height, width, cos, -sin, sin, cos)


@_op("signed", lambda m: f"±{50 * m:.3g}% of the side, any direction")
def translate(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    heading = np.pi * u[0]
    return centred(height, width, dx=m * np.cos(heading) * (width / 2), dy=m * np.sin(heading) * (height / 2))


@_op("signed", lambda m: f"±{50 * m:.3g}% of the width")
def translate_x(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return centred(height, width, dx=np.rint(m * (width / 2)))


@_op("signed", lambda m: f"±{50 * m:.3g}% of the height")
def translate_y(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return centred(height, width, dy=np.rint(m * (height / 2)))


@_op("signed", lambda m: f"±{32 * m:.3g} px sideways")
def shift_x(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return centred(height, width, dx=np.rint(32 * m))


@_op("signed", lambda m: f"±{32 * m:.3g} px up or down")
def shift_y(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return centred(height, width, dy=np.rint(32 * m))


@_op("signed", lambda m: f"slope ±{m:.2g}, either axis")
def shear(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    sideways = m * (u[0] < 0.5)
    return centred(height, width, b=sideways, d=m - sideways)


@_op("signed", lambda m: f"slope ±{m:.2g}, sideways")
def shear_x(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return centred(height, width, b=m)


@_op("signed", lambda m: f"slope ±{m:.2g}, up or down")
def shear_y(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return centred(height, width, d=m)


@_op("signed", lambda m: f"zoom {2**-m:.2g} to {2**m:.3g}")
def scale(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    shrink = np.exp2(-m)
    return centred(height, width, a=shrink, e=shrink)


@_op("graded", lambda m: f"±{90 * m:.3g}°, ±{30 * m:.3g}% shift, zoom to {2**m:.3g} and slope ±{m / 2:.2g} at once")
def affine(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    turn, zoom, slope = m * (2 * u[0] - 1), m * (2 * u[1] - 1), m * (2 * u[2] - 1)
    dx, dy = m * (2 * u[3] - 1), m * (2 * u[4] - 1)
    cos, sin = np.exp2(-zoom) * np.cos(turn * (np.pi / 2)), np.exp2(-zoom) * np.sin(turn * (np.pi / 2))
    b, e = cos * slope / 2 - sin, sin * slope / 2 + cos
    return centred(height, width, cos, b, sin, e, dx * (0.3 * width), dy * (0.3 * height))


@_op("graded", lambda m: f"pad by {25 * m:.3g}% of the side, crop back")
def crop(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    across, down = np.rint(m * (width / 4)), np.rint(m * (height / 4))
    dx, dy = np.floor(u[0] * (2 * across + 1)) - across, np.floor(u[1] * (2 * down + 1)) - down
    return centred(height, width, dx=dx, dy=dy)


@_op("graded", lambda m: f"keep {100 - 92 * m:.3g}% to 100% of the area")
def resized_crop(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    side, stretch = np.sqrt(1 - 0.92 * m * u[0]), (4 / 3) ** (m * (u[1] - 0.5))
    across, down = min(side * stretch, 1), min(side / stretch, 1)
    return Primitive.WARP, across, 0, u[2] * (width - 1) * (1 - across), 0, down, u[3] * (height - 1) * (1 - down)


@_op("graded", lambda m: f"a square of {100 * m:.3g}% of the shorter side")
def cutout(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    side = np.rint(m * min(height, width))
    left, top = np.floor(u[0] * width) - side // 2, np.floor(u[1] * height) - side // 2
    return Primitive.RECTANGLE, left, top, left + side, top + side


@_op("signed", _factor)
def brightness(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return Primitive.BLEND, 1 + m


@_op("signed", _factor)
def contrast(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return Primitive.BLEND, 1 + m, 0, -m


@_op("signed", _factor)
def saturation(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return Primitive.BLEND, 1 + m, -m


@_op("signed", lambda m: f"±{180 * m:.3g}° of hue")
def hue(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return Primitive.HUE, m / 2


@_op("switch", "remove colour")
def grayscale(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return Primitive.BLEND, 0, 1


@_op("signed", lambda m: f"exponent {3**-m:.2g} to {3**m:.3g}")
def gamma(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return Primitive.GAMMA, 3**m


@_op("signed", _factor)
def sharpness(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return Primitive.SHARPEN, 1 + m


@_op("graded", lambda m: f"Gaussian, sigma {3 * m:.2g} px")
def blur(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return Primitive.BLUR, max(3 * m, 1e-3)  # A sigma that rounds to 0 would divide by it.


@_op("graded", lambda m: f"sigma {64 * m:.3g} of 255 levels")
def noise(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return Primitive.NOISE, 64 * m, np.floor(u[0] * 2**24)  # float32 holds 24 bits exactly.


@_op("graded", lambda m: f"keep {8 - round(7 * m)} of 8 bits")
def posterize(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return Primitive.POSTERIZE, np.exp2(np.rint(7 * m))


@_op("graded", lambda m: f"invert levels from {round(256 * (1 - m))} up")
def solarize(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return Primitive.SOLARIZE, np.rint(256 * (1 - m))


@_op("switch", "the negative")
def invert(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return Primitive.SOLARIZE, 0


@_op("switch", "stretch each channel to the full range")
def autocontrast(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return (Primitive.STRETCH,)


@_op("switch", "flatten each channel's histogram")
def equalize(m: float, u: Uniforms, height: int, width: int) -> Emitted:
    return (Primitive.EQUALIZE,)
