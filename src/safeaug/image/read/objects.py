"""Images that are already in Python: arrays, tensors, PIL images and lists."""

import os
from typing import Any

import numpy as np
from PIL import Image

from safeaug.core.errors import InputError
from safeaug.image.read.arrays import CHANNELS, as_array, as_batch, as_image, is_tensor
from safeaug.image.read.labels import class_names
from safeaug.image.read.source import Item, Source, source_of


def read_objects(data: Any, *, labeled: bool) -> Source:
    """An `(images, labels)` pair or images alone; without `labeled`, labels are not read and one image will do."""
    images, labels = data if _is_pair(data) else ([data] if not labeled and _is_one_image(data) else data, None)
    items = _items(images)
    return source_of(items, class_names(labels, len(items)) if labeled and labels is not None else None)


def _items(images: Any) -> list[Item] | np.ndarray:
    if isinstance(images, Image.Image):
        images = [images]
    if hasattr(images, "__array__"):
        array = as_array(images, "images")
        if array.ndim != 1 or array.dtype.kind not in "OU":
            return as_batch(array)
        images = array.tolist()
    if not isinstance(images, list | tuple):
        raise InputError(
            f"cannot read images from type {type(images).__name__}; give a path, an array, a list of images, "
            "an (images, labels) pair, a DataFrame or a dataset"
        )
    if not images:
        raise InputError("the list of images is empty; give at least one image")
    return list(map(as_item, images))


def as_item(image: object) -> Item:
    """One path, PIL image, array or tensor, or a view of a file's bytes, checked."""
    if isinstance(image, memoryview):
        return image
    if isinstance(image, str | os.PathLike):
        return os.fsdecode(image)
    return image if isinstance(image, Image.Image) and all(image.size) else as_image(image)


def _is_pair(data: Any) -> bool:
    """Whether `data` is (images, labels), and not a list of two images."""
    if not isinstance(data, list | tuple) or len(data) != 2:
        return False
    images, labels = data
    if isinstance(images, str | os.PathLike | Image.Image) or isinstance(labels, Image.Image):
        return False
    if isinstance(images, list | tuple) or getattr(labels, "ndim", 1) < 2:
        return True
    return labels.ndim == 2 and getattr(images, "ndim", 0) != 2 and (isinstance(data, tuple) or images.ndim == 4)


def _is_one_image(data: Any) -> bool:
    """(3, H, W) is one colour image as a tensor and three grey ones as an array, by each library's convention."""
    shape: tuple[int, ...] = getattr(data, "shape", ())
    return len(shape) == 2 or (len(shape) == 3 and (shape[2] in CHANNELS or (is_tensor(data) and shape[0] == 3)))
