"""The few things that a back end can do to an image. Ops emit these; back ends know no op.

Levels are on the 0 to 255 scale and positions are in pixels, whatever the images' type.
"""

from enum import IntEnum

from safeaug.core.errors import InputError

PARAMETERS = 6
OVERSHOOT = 1e-4  # How far floats may lie outside the range 0 to 1, as they do after resizing.


class Primitive(IntEnum):
    """Each comment gives the parameters, then the effect."""

    SKIP = 0
    WARP = 1  # a, b, c, d, e, f: output (x, y) is input (ax + by + c, dx + ey + f), bilinear, with fill outside
    BLEND = 2  # p, q, r, s: p * level + q * the pixel's grey + r * the image's mean grey + s
    HUE = 3  # turns: rotate the HSV hue
    GAMMA = 4  # exponent
    SOLARIZE = 5  # threshold: invert levels at or above it
    POSTERIZE = 6  # step: round levels down to a multiple of this power of two
    STRETCH = 7  # stretch each channel to the full range
    EQUALIZE = 8  # flatten each channel's histogram
    SHARPEN = 9  # factor: smooth + factor * (image - smooth), with Pillow's 3 × 3 smoothing; the border is kept
    BLUR = 10  # sigma: a Gaussian cut at three sigma, with reflected borders
    NOISE = 11  # sigma, key: add near-Gaussian noise, a hash of the key and the position
    RECTANGLE = 12  # left, top, right, bottom: paint with the fill


def out_of_range(low: float, high: float) -> InputError:
    return InputError(
        f"float images must be in the range 0 to 1, but these run from {low:.4g} to {high:.4g}; "
        "divide 0-255 values by 255, and normalise after augmenting"
    )
