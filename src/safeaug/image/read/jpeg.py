"""A short cut for plain JPEG files, since Pillow takes longer to parse a small one's header than to decode it."""

import io
import struct

from PIL import Image

_FRAMES = {0xC0, 0xC2}  # Baseline and progressive.
_HARMLESS = {0xC4, 0xDB, 0xDD, 0xE0, 0xFE}  # Tables, restart interval, JFIF and comment: none turns or recolours.
_SCAN = 0xDA
_MODES = {1: "L", 3: "RGB"}
_MAX_PIXELS = 256 * 256
_MAX_BYTES = 2**16


def decode_plain(path: str) -> Image.Image | None:
    """Decode a small grey or colour JPEG that has no metadata. None means that `Image.open` must judge the file."""
    with io.FileIO(path) as file:
        data = file.read(_MAX_BYTES)
    if len(data) == _MAX_BYTES or not data.startswith(b"\xff\xd8"):
        return None
    position, frames = 2, []
    try:
        while True:
            lead, marker, length = struct.unpack_from(">BBH", data, position)
            if lead != 0xFF or length < 2:
                return None
            if marker in _FRAMES:
                frames.append(struct.unpack_from(">BHHB", data, position + 4))
            elif marker not in _HARMLESS:
                break
            position += 2 + length
        [(bits, height, width, channels)] = frames
        if marker != _SCAN or bits != 8 or channels not in _MODES or not 0 < height * width <= _MAX_PIXELS:
            return None
        return Image.frombytes(_MODES[channels], (width, height), data, "jpeg", _MODES[channels], "")
    except (struct.error, ValueError):
        return None
