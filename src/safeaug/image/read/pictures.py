"""One image at a time: open it, turn it upright, and bring it to 8-bit grey or RGB."""

import io
import struct
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from safeaug.image.read.arrays import as_levels
from safeaug.image.read.jpeg import decode_plain
from safeaug.image.read.source import Item
from safeaug.table.roles import FOREIGN_SUFFIXES, JPEG_SUFFIXES

_GREY_MODES = {"1", "L", "LA", "F"}
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

CLIPPED, FLATTENED, DISCOLOURED = "clipped", "flattened", "discoloured"
"""What an image can lose on the way to a format: its highlights, most of its levels, or its colour."""


class Header(NamedTuple):
    """An image's upright size, whether it is stored grey, and its brightest value if it has 16 bits (else -1)."""

    height: int
    width: int
    grey: bool
    brightest: int


def header(item: Item) -> Header:
    """Describe an image. Only a 16-bit one is decoded for that."""
    if isinstance(item, np.ndarray):
        return Header(len(item), item.shape[1], item.shape[2] == 1, int(item.max()) if item.itemsize == 2 else -1)
    with _opened(item) as image:
        width, height = image.size[::-1] if _orientation(image) >= 5 else image.size
        deep = image.mode.startswith("I")
        return Header(height, width, deep or image.mode in _GREY_MODES, int(_deep(image).max()) if deep else -1)


def picture(item: Item, white: int, losses: set[str], at_least: int | None = None) -> Image.Image:
    """The upright image in mode L or RGB, with transparency blended onto white and the 16-bit value `white` at 255.

    Adds to `losses` what that cost. A big JPEG is decoded at a reduced scale, with sides of `at_least` or more.
    """
    if isinstance(item, np.ndarray):
        return _from_pixels(item, white, losses)
    if isinstance(item, str) and item.lower().endswith(JPEG_SUFFIXES) and (plain := decode_plain(item)):
        return plain
    with _opened(item) as image:
        if image.format == "EPS" and image is not item:  # Whatever its name, Pillow would have Ghostscript run it.
            raise ValueError("PostScript, to be converted to JPEG or PNG")
        if at_least and image is not item:
            image.draft(None, (at_least, at_least))
        image.load()
        turn = _TURNS.get(_orientation(image))
        upright = image if turn is None else image.transpose(turn)
    if upright.mode.startswith("I"):
        return _from_pixels(_deep(upright), white, losses)
    if upright.mode == "F":
        return _from_pixels(as_levels(np.asarray(upright)), white, losses)
    return _opaque(upright)


def reason(error: Exception) -> str:
    """Why an image could not be read, in a few words that are the same for files with the same fault."""
    if isinstance(error, UnidentifiedImageError):
        return "empty or not an image"
    if isinstance(error, Image.DecompressionBombError):
        return f"over the limit of {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels"
    if isinstance(error, OSError):
        return (error.strerror or "cut short or damaged").lower()
    return str(error) or type(error).__name__


def _opened(item: str | memoryview | Image.Image) -> AbstractContextManager[Image.Image]:
    """A file is closed afterwards, and the caller's own image is left open."""
    if isinstance(item, memoryview):
        return Image.open(io.BytesIO(item))
    if not isinstance(item, str):
        return nullcontext(item)
    if item.lower().endswith(FOREIGN_SUFFIXES) and Path(item).suffix.lower() not in Image.registered_extensions():
        raise ValueError("a kind of image that Pillow cannot open, to be converted to JPEG or PNG")
    return Image.open(item)


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation still to be applied, from 1 (none) to 8. Damaged metadata does not spoil the pixels."""
    if image.format == "TIFF":  # Pillow turns these itself.
        return 1
    try:
        # A PNG's own getexif decodes the pixels to look behind them; the base class reads what is known already.
        value = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, OSError, struct.error):
        return 1
    return int(value) if value in _TURNS else 1


def _deep(image: Image.Image) -> np.ndarray:
    pixels = np.asarray(image)
    if pixels.min() < 0 or pixels.max() > 65535:
        raise ValueError("integer pixels outside 0-65535")
    return pixels.astype(np.uint16)


def _from_pixels(pixels: np.ndarray, white: int, losses: set[str]) -> Image.Image:
    if pixels.dtype == np.uint16:
        low, high = int(pixels.min()), int(pixels.max())
        if high > white:
            losses.add(CLIPPED)
        elif (high - low) * 255 / white < min(32, (high - low) / 2):
            losses.add(FLATTENED)
        pixels = np.rint(np.minimum(pixels, white) * np.float32(255 / white)).astype(np.uint8)
    return _opaque(Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels))


def _opaque(image: Image.Image) -> Image.Image:
    mode = "L" if image.mode in _GREY_MODES else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)
