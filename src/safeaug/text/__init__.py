"""Text: ops that keep the meaning, the engine that applies them, and recombination.

Importing this package loads neither torch, pandas nor Numba.
"""

from safeaug.text.containers import apply
from safeaug.text.ops import OPS
from safeaug.text.presets import PRESETS, chain, eda, trivial_augment, with_words
from safeaug.text.recombination import geca
from safeaug.text.sources import check

__all__ = ["OPS", "PRESETS", "apply", "chain", "check", "eda", "geca", "trivial_augment", "with_words"]
