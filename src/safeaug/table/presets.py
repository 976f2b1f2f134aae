"""Ready-made table policies, and a chain of your own choosing."""

from collections.abc import Callable

from safeaug.core.policy import Policy, Stage, Step, chained


def chain(*ops: str, magnitude: float | tuple[float, float] = 0.5, probability: float = 1.0) -> Policy:
    """Apply each op, in order; always, unless `probability` (drawn for each op) is below 1.

    An op with a direction, such as `offset`, draws anywhere up to `magnitude` either way; others use `magnitude`
    itself. A pair (low, high) sets the range for every op.

    >>> print(chain("noise", "dropout", magnitude=0.1))
    chain (noise, dropout)
    """
    return chained(ops, magnitude, probability, "table")


def trivial_augment() -> Policy:
    """In the manner of TrivialAugment: nothing, or one op that needs no labels, at a uniform magnitude."""
    tops = {"noise": 0.5, "dropout": 0.3, "resample": 0.3}
    return Policy((Stage(((), *((Step(op, (0, top)),) for op, top in tops.items()))),), "trivial", "table")


PRESETS: dict[str, Callable[[], Policy]] = {
    "none": lambda: Policy(name="none", modality="table"),
    "trivial": trivial_augment,
}
