"""Image augmentation: the ops, the published policies, and the engine that applies them."""

from safeaug.image.engine import apply
from safeaug.image.mixing import cutmix, mixup
from safeaug.image.ops import OPS
from safeaug.image.presets import PRESETS, auto_augment, chain, crop_flip, rand_augment, random_ops, trivial_augment

__all__ = [
    "OPS",
    "PRESETS",
    "apply",
    "auto_augment",
    "chain",
    "crop_flip",
    "cutmix",
    "mixup",
    "rand_augment",
    "random_ops",
    "trivial_augment",
]
