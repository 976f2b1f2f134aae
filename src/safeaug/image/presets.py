"""Published policies, and a chain of your own choosing."""

from collections.abc import Callable
from numbers import Integral

from safeaug.core.errors import InputError
from safeaug.core.policy import MAX_DEPTH, Policy, Stage, Step, chained

Fill = int | tuple[int, int, int]

# Each published range table, as the magnitude of our op that reaches the table's top level.
_WHOLE_RANGE = {"autocontrast": 1.0, "equalize": 1.0, "solarize": 1.0}
_FACTORS = ("brightness", "saturation", "contrast", "sharpness")
_STANDARD = {
    **_WHOLE_RANGE,
    **dict.fromkeys(_FACTORS, 0.9),
    "rotate": 30 / 180,
    "shear_x": 0.3,
    "shear_y": 0.3,
    "posterize": 4 / 7,
    "translate_x": 10 / 16,
    "translate_y": 10 / 16,
}
_WIDE = {
    **_WHOLE_RANGE,
    **dict.fromkeys(_FACTORS, 0.99),
    "rotate": 135 / 180,
    "shear_x": 0.99,
    "shear_y": 0.99,
    "posterize": 6 / 7,
    "shift_x": 1.0,
    "shift_y": 1.0,
}
_AUTO = {**_STANDARD, "invert": 1.0, "translate_x": 300 / 331, "translate_y": 300 / 331}
_SAMPLED = {**_STANDARD, "invert": 1.0, "cutout": 0.5}

# Cubuk et al. 2018: 25 pairs of (op, probability, level out of 9). Ops that take no level are written with 9.
_CIFAR_POLICY = (
    (("invert", 0.1, 9), ("contrast", 0.2, 6)),
    (("rotate", 0.7, 2), ("translate_x", 0.3, 9)),
    (("sharpness", 0.8, 1), ("sharpness", 0.9, 3)),
    (("shear_y", 0.5, 8), ("translate_y", 0.7, 9)),
    (("autocontrast", 0.5, 9), ("equalize", 0.9, 9)),
    (("shear_y", 0.2, 7), ("posterize", 0.3, 7)),
    (("saturation", 0.4, 3), ("brightness", 0.6, 7)),
    (("sharpness", 0.3, 9), ("brightness", 0.7, 9)),
    (("equalize", 0.6, 9), ("equalize", 0.5, 9)),
    (("contrast", 0.6, 7), ("sharpness", 0.6, 5)),
    (("saturation", 0.7, 7), ("translate_x", 0.5, 8)),
    (("equalize", 0.3, 9), ("autocontrast", 0.4, 9)),
    (("translate_y", 0.4, 3), ("sharpness", 0.2, 6)),
    (("brightness", 0.9, 6), ("saturation", 0.2, 8)),
    (("solarize", 0.5, 2), ("invert", 0.0, 9)),
    (("equalize", 0.2, 9), ("autocontrast", 0.6, 9)),
    (("equalize", 0.2, 9), ("equalize", 0.6, 9)),
    (("saturation", 0.9, 9), ("equalize", 0.6, 9)),
    (("autocontrast", 0.8, 9), ("solarize", 0.2, 8)),
    (("brightness", 0.1, 3), ("saturation", 0.7, 0)),
    (("solarize", 0.4, 5), ("autocontrast", 0.9, 9)),
    (("translate_y", 0.9, 9), ("translate_y", 0.7, 9)),
    (("autocontrast", 0.9, 9), ("solarize", 0.8, 3)),
    (("equalize", 0.8, 9), ("invert", 0.1, 9)),
    (("translate_y", 0.7, 9), ("autocontrast", 0.9, 9)),
)


def chain(*ops: str, magnitude: float | tuple[float, float] = 0.5, probability: float = 1.0, fill: Fill = 0) -> Policy:
    """Apply each op, in order; always, unless `probability` (drawn for each op) is below 1.

    An op with a direction, such as `rotate`, draws anywhere up to `magnitude` either way; others use `magnitude`
    itself. A pair (low, high) sets the range for every op.

    >>> print(chain("rotate", "cutout", magnitude=0.25))
    chain (rotate, cutout)
    """
    return chained(ops, magnitude, probability, "image", fill)


def crop_flip(*, flip: bool = True, fill: Fill = 0) -> Policy:
    """Pad by an eighth of the side (4 of 32 pixels) and crop back; then mirror half of the images if `flip`."""
    steps = [Step("crop", (0.5, 0.5)), Step("hflip", probability=0.5)]
    return Policy((Stage.of(*steps[: 1 + flip]),), "crop_flip", fill=fill)


def rand_augment(n: int = 2, magnitude: float = 0.3, *, fill: Fill = 0) -> Policy:
    """RandAugment (Cubuk et al. 2019): `n` of 14 ops, with replacement, all at one `magnitude` (the paper's M / 30)."""
    if not isinstance(n, Integral) or not 0 <= n <= MAX_DEPTH:
        raise InputError(f"n must be a whole number from 0 to {MAX_DEPTH}, got {n!r}")
    level = Step("rand_augment", (magnitude, magnitude)).magnitude
    return Policy((_one_of(_STANDARD, *level),) * n, "rand_augment", fill=fill)


def trivial_augment(*, wide: bool = False, fill: Fill = 0) -> Policy:
    """TrivialAugment (Müller and Hutter 2021): one of 14 ops at a uniform level. `wide` suits large models."""
    return Policy((_one_of(_WIDE if wide else _STANDARD, 0, 1),), "trivial_wide" if wide else "trivial", fill=fill)


def random_ops(*ops: str, length: int = 2, fill: Fill = 0) -> Policy:
    """The candidates of uncertainty-based sampling (Wu et al. 2020): `length` of its 15 `ops`, with replacement.

    Each fires half of the time, at a uniform level up to the paper's, or for another op up to half of its range.
    """
    if not isinstance(length, Integral) or not 1 <= length <= MAX_DEPTH:
        raise InputError(f"length must be a whole number from 1 to {MAX_DEPTH}, got {length!r}")
    choices = tuple((Step(op, (0, _SAMPLED.get(op, 0.5)), 0.5),) for op in ops or _SAMPLED)
    return Policy((Stage(choices),) * length, "random_ops", fill=fill)


def auto_augment(*, fill: Fill = 0) -> Policy:
    """The policy that AutoAugment (Cubuk et al. 2018) learned on CIFAR-10."""
    choices = tuple(
        tuple(Step(op, (_AUTO[op] * level / 9,) * 2, probability) for op, probability, level in pair)
        for pair in _CIFAR_POLICY
    )
    return Policy((Stage(choices),), "auto_augment", fill=fill)


def _one_of(table: dict[str, float], low: float, high: float) -> Stage:
    """The identity or one op of `table`, between the shares `low` and `high` of its range."""
    return Stage(((), *((Step(op, (low * top, high * top)),) for op, top in table.items())))


PRESETS: dict[str, Callable[..., Policy]] = {
    "none": lambda fill=0: Policy(name="none", fill=fill),
    "trivial": trivial_augment,
    "trivial_wide": lambda fill=0: trivial_augment(wide=True, fill=fill),
    "rand_augment": rand_augment,
    "auto_augment": auto_augment,
    "random_ops": random_ops,
    "crop_flip": crop_flip,
}
