"""Text: ops that keep the meaning, the engine that applies them, and recombination.

Importing this package loads neither torch, pandas nor Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from safeaug.text.containers import apply
from safeaug.text.ops import OPS
from safeaug.text.presets import PRESETS, chain, eda, trivial_augment, with_words
from safeaug.text.sources import check

if TYPE_CHECKING:
    from safeaug.text.recombination import geca

__all__ = ["OPS", "PRESETS", "apply", "chain", "check", "eda", "geca", "trivial_augment", "with_words"]


def __getattr__(name: str) -> Any:
    if name != "geca":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.recombination").geca
