"""Counter-based random numbers.

A draw is a hash of (seed, epoch, example, view, slot), so it does not depend on the batch that the example is in,
on the worker that handles it, or on the device.
"""

import operator
from typing import Any

import numpy as np

_MASK = (1 << 64) - 1
_GOLDEN = 0x9E3779B97F4A7C15
_FIRST, _SECOND = 0xBF58476D1CE4E5B9, 0x94D049BB133111EB


def mix(state: Any) -> Any:
    """SplitMix64's finaliser (Steele et al. 2014), for a Python integer or a uint64 array."""
    state = (state ^ (state >> 30)) * _FIRST & _MASK
    state = (state ^ (state >> 27)) * _SECOND & _MASK
    return state ^ (state >> 31)


def derive(*parts: int) -> int:
    """A 63-bit seed that depends on every part and on their order."""
    state = 0
    for part in parts:
        state = mix((state + _GOLDEN + operator.index(part)) & _MASK)
    return state >> 1


def uniforms(key: int, examples: np.ndarray, slots: int) -> np.ndarray:
    """Return (len(examples), slots) numbers, uniform on [0, 1). A row depends on `key` and its example alone."""
    return uniform(key, examples.astype(np.uint64)[:, None] * slots + np.arange(slots, dtype=np.uint64))


def uniform(key: int, counter: Any) -> Any:
    """The number for a `counter`, which is a Python integer or a uint64 array."""
    return (mix((counter * _GOLDEN + key) & _MASK) >> 11) * 2.0**-53
