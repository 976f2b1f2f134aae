"""The few things that a back end can do to an image. Ops emit these; back ends know no op.

Levels are on the 0 to 255 scale and positions are in pixels, whatever the images' type. The compiled kernels use
these numbers, and Numba's cache does not notice edits to this file: add at the end and never renumber.
"""

from enum import IntEnum

PARAMETERS = 6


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
