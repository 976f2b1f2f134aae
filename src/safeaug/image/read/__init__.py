"""Reading images in two steps: `locate` finds them and their labels, then `decode` turns them into one array."""

from safeaug.image.read.decoding import ImageFormat, choose_format, decode, decode_originals
from safeaug.image.read.locating import locate, locate_inputs
from safeaug.image.read.source import Catalogue, Source

__all__ = [
    "Catalogue",
    "ImageFormat",
    "Source",
    "choose_format",
    "decode",
    "decode_originals",
    "locate",
    "locate_inputs",
]
