"""Which image ops an audit tries, at what magnitudes, and with what fill."""

from collections.abc import Sequence

import numpy as np

from safeaug.core.trial import Role, Trial, select
from safeaug.image.mixing import MIXES
from safeaug.image.ops import OPS

# In order of how much the answer usually matters, since a short budget reaches only the first few.
_DEFAULT: tuple[tuple[str, float, Role], ...] = (
    ("hflip", 1, "symmetry"),
    ("crop", 0.3, "base"),
    ("rotate", 0.1, "usual"),
    ("vflip", 1, "bold"),
    ("affine", 0.2, "usual"),
    ("scale", 0.3, "usual"),
    ("translate", 0.2, "usual"),
    ("cutout", 0.4, "usual"),
    ("brightness", 0.4, "usual"),
    ("shear", 0.3, "usual"),
    ("resized_crop", 0.5, "usual"),
    ("contrast", 0.4, "usual"),
    ("saturation", 0.5, "usual"),
    ("rotate", 1, "bold"),
    ("hue", 0.1, "usual"),
    ("noise", 0.2, "usual"),
    ("blur", 0.3, "bold"),
    ("rotate90", 1, "bold"),
    ("grayscale", 1, "bold"),
    ("gamma", 0.4, "usual"),
    ("sharpness", 0.9, "usual"),
    ("autocontrast", 1, "usual"),
    ("equalize", 1, "usual"),
    ("posterize", 0.57, "usual"),
    ("solarize", 0.5, "bold"),
    ("invert", 1, "bold"),
    ("mixup", 1, "bold"),
    ("cutmix", 1, "bold"),
)
# TrivialAugment's ops and ranges, and cutout. Each stands for the first trial of its name.
_BROAD = {
    **dict.fromkeys(("brightness", "contrast", "saturation", "sharpness"), 0.9),
    **dict.fromkeys(("autocontrast", "equalize", "solarize"), 1.0),
    "rotate": 1 / 6,
    "scale": 0.4,
    "translate": 0.5,
    "shear": 0.3,
    "cutout": 0.6,
    "posterize": 4 / 7,
}


def trials(ops: str | Sequence[str] | None = None) -> list[Trial]:
    """The default trials, or those for `ops`: each "name" for its default magnitudes, or "name:magnitude".

    >>> [(trial.op.name, trial.magnitude) for trial in trials("rotate, noise:0.02")]
    [('rotate', 0.1), ('rotate', 1.0), ('noise', 0.02)]
    """
    known, broad = OPS | MIXES, dict(_BROAD)
    defaults = [Trial(known[name], float(magnitude), role, broad.pop(name, 0)) for name, magnitude, role in _DEFAULT]
    return select(ops, defaults, known, "hflip,rotate:0.1")


def background(images: np.ndarray) -> int | tuple[int, int, int]:
    """The median colour of the borders of NHWC `images`: black for MNIST, white for scans, grey for photographs."""
    sample = images[:: max(1, len(images) // 256)]
    border = np.concatenate([sample[:, 0], sample[:, -1], sample[:, :, 0], sample[:, :, -1]], axis=1)
    levels = np.median(border, axis=(0, 1)).round().astype(int).tolist()
    return levels[0] if len(set(levels)) == 1 else tuple(levels)
