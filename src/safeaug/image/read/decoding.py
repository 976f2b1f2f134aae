"""From sources to pixels: choose one format for a data set, and decode every image into it."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import numpy as np
from PIL import Image

from safeaug.core.errors import InputError, listing
from safeaug.core.stream import allocate, concatenate, is_large
from safeaug.image.read import pictures
from safeaug.image.read.source import Item, Source, stacked
from safeaug.table.roles import JPEG_SUFFIXES

_SAMPLE = 1000
_CHUNK = 64
_THREADED_PIXELS = 96 * 96  # Smaller images spend their time in Python, where threads only contend for the lock.
_MAX_NAMED = 1000
_LOSS_NOTES = {
    pictures.CLIPPED: "Values above {white:,} were clipped to white in these 16-bit images: {names}.",
    pictures.FLATTENED: "These 16-bit images span little of 0-{white:,} and lost most of their levels: {names}.",
    pictures.DISCOLOURED: "The model reads grey images, so colour was dropped from these: {names}.",
}


@dataclass(frozen=True)
class ImageFormat:
    """How a model's images are read: their size, 1 or 3 channels, and the 16-bit value that becomes 255."""

    height: int
    width: int
    channels: int
    white: int = 65535


def choose_format(source: Source, *, longest: int, exact: bool = False) -> ImageFormat:
    """The data's median size, scaled down until no side exceeds `longest`; or, if `exact`, a square of that side.

    There is one channel only if every image is stored grey. `white` is the smallest 2^k - 1, from 255 up, that holds
    the brightest 16-bit pixel. The median is that of up to 1,000 evenly spaced images.
    """
    sampled = np.unique(np.linspace(0, len(source) - 1, min(len(source), _SAMPLE), dtype=int)).tolist()
    headers = _headers([source.items[row] for row in sampled])
    if not headers:
        decode(source, ImageFormat(1, 1, 1))  # Raises the error that names the unreadable files.
        raise InputError("there are no images to read; give at least one")
    height, width = np.median([(header.height, header.width) for header in headers], axis=0)
    grey = all(header.grey for header in headers)
    if len(sampled) < len(source) and not (stacked(source.items) and source.items.dtype == np.uint8):
        headers += _headers(item for item in source.items if _may_change_format(item, grey))
    scale = min(1, longest / max(height, width))
    size = (longest, longest) if exact else (max(1, round(height * scale)), max(1, round(width * scale)))
    brightest = max(header.brightest for header in headers)
    white = 65535 if brightest < 0 else 2 ** max(8, brightest.bit_length()) - 1
    return ImageFormat(*size, 1 if all(header.grey for header in headers) else 3, white)


def decode(source: Source, format: ImageFormat, *, notes: list[str] | None = None) -> np.ndarray:
    """Every image, upright and stretched whole to `format`, as C-contiguous (n, H, W, C) uint8.

    An array that is already so is returned without a copy. Many images go to a file that is mapped into memory, or
    if they need no decoding, come back as a `Stream`. `notes` gains a sentence for each kind of loss. One error names
    the unreadable files.
    """
    shape = (len(source), format.height, format.width, format.channels)
    if stacked(source.items) and source.items.shape == shape and source.items.dtype == np.uint8:
        return concatenate([source.items]) if is_large(source.items.nbytes) else np.ascontiguousarray(source.items)
    out = allocate(shape)
    faults: dict[int, str] = {}
    losses: dict[int, set[str]] = {}

    def fill(rows: range) -> None:
        for row in rows:
            lost: set[str] = set()
            try:
                out[row] = _pixels(_fitted(source.items[row], format, lost))
            except Exception as error:  # Pillow's decoders raise a dozen kinds for a damaged file.
                faults[row] = pictures.reason(error)
            if lost:
                losses[row] = lost

    chunks = [range(start, min(start + _CHUNK, len(source))) for start in range(0, len(source), _CHUNK)]
    with _quiet(), ThreadPoolExecutor(min(16, os.cpu_count() or 1)) as pool:
        try:
            list((pool.map if _worth_threads(source, format) else map)(fill, chunks))
        finally:
            pool.shutdown(cancel_futures=True)  # Ctrl-C should not wait for the rest.
    if faults:
        raise _unreadable(source, faults)
    for loss, note in _LOSS_NOTES.items():
        if notes is not None and (names := [source.names[row] for row in sorted(losses) if loss in losses[row]]):
            notes.append(note.format(white=format.white, names=listing(names, 3)))
    return out


def decode_originals(source: Source) -> Iterator[np.ndarray]:
    """Each image upright, at its own size and with its own channels, as (H, W, 1 or 3) uint8, one at a time.

    At the first unreadable file, the error names it and all the later ones.
    """
    white = choose_format(source, longest=1).white
    for row, item in enumerate(source.items):
        try:
            with _quiet():
                image = pictures.picture(item, white, set())
        except Exception as error:
            decode(source.take(np.arange(row, len(source))), ImageFormat(1, 1, 1))
            raise _unreadable(source, {row: pictures.reason(error)}) from error
        yield _pixels(image).copy()


def _fitted(item: Item, format: ImageFormat, losses: set[str]) -> Image.Image:
    # Decoding at twice the final size leaves the last, antialiased step enough to work with.
    image = pictures.picture(item, format.white, losses, at_least=2 * max(format.height, format.width))
    if image.size != (format.width, format.height):
        image = image.resize((format.width, format.height), Image.Resampling.BICUBIC)
    if format.channels == 1 and image.mode == "RGB":
        pixels = _pixels(image)
        if (pixels != pixels[..., :1]).any():
            losses.add(pictures.DISCOLOURED)
        return image.convert("L")
    return image


def _pixels(image: Image.Image) -> np.ndarray:
    return np.frombuffer(image.tobytes(), np.uint8).reshape(image.height, image.width, -1)


def _headers(items: Iterable[Item]) -> list[pictures.Header]:
    """The headers that can be read. The other files are left for `decode` to name all at once."""
    headers = []
    with _quiet():
        for item in items:
            with suppress(Exception):
                headers.append(pictures.header(item))
    return headers


def _may_change_format(item: Item, grey: bool) -> bool:
    """Whether an image outside the sample could bring the first colour, or a brighter 16-bit pixel."""
    return grey or not (isinstance(item, str) and item.lower().endswith(JPEG_SUFFIXES))


def _worth_threads(source: Source, format: ImageFormat) -> bool:
    headers = _headers(list(source.items[:: max(1, len(source) // 8)]))
    areas = [format.height * format.width, *(header.height * header.width for header in headers)]
    return max(areas) >= _THREADED_PIXELS


def _unreadable(source: Source, faults: dict[int, str]) -> InputError:
    names = defaultdict(list)
    for row in sorted(faults):
        names[faults[row]].append(source.names[row])
    lines = "".join(f"\n  {reason}: {listing(group, _MAX_NAMED)}" for reason, group in names.items())
    return InputError(f"cannot read {len(faults):,} of {len(source):,} images; replace or remove them:{lines}")


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence Pillow's warnings about odd metadata and big photos, neither of which harms the pixels."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield
