"""Public image sets, and class-balanced draws of labels from them."""

from functools import cache

import numpy as np

from safeaug import InputError
from safeaug.image import read
from safeaug.train import Examples

_GREY, _COLOUR = read.ImageFormat(28, 28, 1), read.ImageFormat(32, 32, 3)
FORMATS = {
    "mnist": _GREY,
    "fashion-mnist": _GREY,
    "cifar10": _COLOUR,
    "cifar100": _COLOUR,
    "imagenet": read.ImageFormat(224, 224, 3),
}


@cache
def load(root, name, smoke=False):
    """The train and test splits of `root/name` or `root/name.npz`, each as uint8 images and class indices."""
    found = read.locate(root / name if (root / name).exists() else root / f"{name}.npz")
    parts = found.train, found.test or found.val
    if None in parts:
        raise InputError(f"{name} needs a train and a test split")
    if smoke:
        parts = [part.take(np.arange(0, len(part), -(-len(part) // 100))) for part in parts]
    classes = sorted({*parts[0].labels, *parts[1].labels})
    return [(read.decode(part, FORMATS[name]), np.searchsorted(classes, part.labels)) for part in parts]


def split(data, count, seed, validation=0):
    """`count` labelled examples, equally many of each class; the other training images; and what is scored.

    That is the test split, or else `validation` training images which nothing trains on. A `count` of 0 takes all.
    """
    (images, labels), test = data
    if not count:
        return Examples(images, labels), images[:0], test
    if count + validation >= len(labels):
        raise InputError(f"there are too few training images for this size: {len(labels):,}")
    rows = _balanced(np.arange(len(labels)), labels, np.random.default_rng(12345))
    held, rows = np.sort(rows[:validation]), rows[validation:]
    own, rest = np.split(_balanced(rows, labels, np.random.default_rng(seed)), [count])
    return Examples(images[own], labels[own]), images[rest], (images[held], labels[held]) if validation else test


def spaced(scored, count):
    """`count` of the images and labels, evenly spaced."""
    rows = np.linspace(0, len(scored[1]), min(count, len(scored[1])), endpoint=False, dtype=int)
    return scored[0][rows], scored[1][rows]


def _balanced(rows, labels, rng):
    """`rows` shuffled so that the classes take turns."""
    rows, turns = rng.permutation(rows), np.empty(len(rows), int)
    for members in (labels[rows] == label for label in np.unique(labels)):
        turns[members] = np.arange(members.sum())
    return rows[np.argsort(turns, kind="stable")]
