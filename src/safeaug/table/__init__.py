"""Tables of numbers and categories: reading them, their ops, and the engine that applies those.

Importing this package loads neither pandas nor SciPy.
"""

from typing import Any

from safeaug.core.policy import Policy
from safeaug.table.ops import OPS
from safeaug.table.presets import PRESETS, chain, trivial_augment

__all__ = ["OPS", "PRESETS", "apply", "chain", "trivial_augment"]


def apply(policy: Policy, rows: Any, *labels: Any, **key: Any) -> Any:
    """What calling a table policy does; see `Policy.__call__`."""
    from safeaug.table.frames import augment_rows

    return augment_rows(policy, rows, *labels, **key)
