"""Pictures of what augmentation does."""

import base64
import io

import numpy as np
from PIL import Image

_GAP = 4
_SMALLEST_TILE = 64


def as_picture(image: np.ndarray) -> Image.Image:
    """An (H, W, 1 or 3) uint8 array as a PIL image."""
    return Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)


def spread_over_classes(labels: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Up to `count` random rows, with no class taken again before all have had a turn."""
    order = np.random.default_rng(seed).permutation(len(labels))
    by_class = order[np.argsort(labels[order], kind="stable")]
    turn = np.empty(len(labels), dtype=np.int64)
    turn[by_class] = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return order[np.argsort(turn[order], kind="stable")[:count]]


def sheet(images: np.ndarray) -> Image.Image:
    """A grid of (rows, columns, H, W, C) images on white. Small ones are enlarged without smoothing."""
    zoom = -(-_SMALLEST_TILE // max(images.shape[2:4]))
    tiles = images.repeat(zoom, axis=2).repeat(zoom, axis=3)
    tiles = np.pad(tiles, ((0, 0), (0, 0), (0, _GAP), (0, _GAP), (0, 0)), constant_values=255)
    rows, columns, height, width, channels = tiles.shape
    return as_picture(tiles.swapaxes(1, 2).reshape(rows * height, columns * width, channels)[:-_GAP, :-_GAP])


def data_uri(picture: Image.Image) -> str:
    """The picture as text for an `img` tag, no wider than a report shows it."""
    picture, buffer = picture.copy(), io.BytesIO()
    picture.thumbnail((640, 640))
    picture.save(buffer, "PNG", compress_level=3)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
