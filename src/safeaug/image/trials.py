"""Which image ops an audit tries, at what magnitudes, and with what fill."""

from collections.abc import Sequence

import numpy as np

from safeaug.core.errors import InputError, unknown
from safeaug.core.trial import Role, Trial
from safeaug.image.ops import OPS

# In order of how much the answer usually matters, since a short budget reaches only the first few.
_DEFAULT: tuple[tuple[str, float, Role], ...] = (
    ("hflip", 1, "symmetry"),
    ("crop", 0.35, "base"),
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
)


def trials(ops: str | Sequence[str] | None = None) -> list[Trial]:
    """The default trials, or those for `ops`: each "name" for its default magnitudes, or "name:magnitude".

    >>> [(trial.op.name, trial.magnitude) for trial in trials("rotate, noise:0.02")]
    [('rotate', 0.1), ('rotate', 1.0), ('noise', 0.02)]
    """
    defaults = [Trial(OPS[name], float(magnitude), role) for name, magnitude, role in _DEFAULT]
    if ops is None:
        return defaults
    chosen = []
    for entry in filter(str.strip, ops.split(",") if isinstance(ops, str) else map(str, ops)):
        name, _, size = (part.strip() for part in entry.lower().partition(":"))
        if name not in OPS:
            raise unknown("op", name, OPS)
        own = [trial for trial in defaults if trial.op.name == name] or [Trial(OPS[name], 0.2)]
        chosen += [_resized(own, _magnitude(name, size))] if size else own
    if not chosen:
        raise InputError("name at least one op, as in 'hflip,rotate:0.1'")
    return list({(trial.op.name, trial.magnitude): trial for trial in chosen}.values())


def _resized(defaults: list[Trial], magnitude: float) -> Trial:
    """The op at another magnitude. Well beyond its mild default, it is bold."""
    mild = defaults[0]
    return Trial(mild.op, magnitude, mild.role if magnitude <= 1.5 * mild.magnitude else "bold")


def _magnitude(name: str, text: str) -> float:
    try:
        if 0 <= float(text) <= 1:
            return float(text)
    except ValueError:
        pass
    raise InputError(f"the magnitude of {name} must be from 0 to 1 (1 is {OPS[name].describe(1)}), got {text!r}")


def background(images: np.ndarray) -> int | tuple[int, int, int]:
    """The median colour of the borders of NHWC `images`: black for MNIST, white for scans, grey for photographs."""
    sample = images[:: max(1, len(images) // 256)]
    border = np.concatenate([sample[:, 0], sample[:, -1], sample[:, :, 0], sample[:, :, -1]], axis=1)
    levels = np.median(border, axis=(0, 1)).round().astype(int).tolist()
    return levels[0] if len(set(levels)) == 1 else tuple(levels)
