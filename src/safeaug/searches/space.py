"""What a search chooses among, and the way from its numbers to a policy."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from safeaug.core.policy import Policy, Stage, Step

DEPTH = 2
"""The steps in a sub-policy."""
LEVELS = np.arange(1, 11) / 10
PROBABILITIES = np.arange(11) / 10


@dataclass(frozen=True)
class Space:
    """`ops` are pairs of a name and its top magnitude. Every example first gets `base`, which also carries the fill.

    A policy is an array of *genes*, (sub-policies, `DEPTH`, 3): for each step, an index into `ops`, a probability, and
    a level from 0 to 1 as a share of the top magnitude.
    """

    ops: tuple[tuple[str, float], ...]
    base: Policy

    @classmethod
    def of(cls, policy: Policy) -> "Space":
        """The ops that `policy` chooses among, each up to its largest magnitude, on top of the rest of it."""
        fixed = tuple(stage for stage in policy.stages if len(stage.choices) == 1)
        free = replace(policy, stages=tuple(stage for stage in policy.stages if len(stage.choices) > 1))
        tops = {step.op: step.magnitude[1] for step in sorted(free.steps(), key=lambda step: step.magnitude[1])}
        return cls(tuple(sorted(tops.items())), replace(policy, stages=fixed))

    def step(self, op: float, probability: float = 1.0, level: float = 1.0) -> Step:
        name, top = self.ops[int(op)]
        return Step(name, (round(level * top, 4),) * 2, round(probability, 3))

    def stage(self, genes: np.ndarray) -> Stage:
        """One of the sub-policies, at random."""
        return Stage(tuple(tuple(self.step(*gene) for gene in steps) for steps in genes.tolist()))

    def policy(self, stages: Iterable[Stage]) -> Policy:
        """The base, and then `stages`."""
        return replace(self.base, stages=(*self.base.stages, *stages))

    def alone(self, *stages: Stage) -> Policy:
        """`stages` without the base."""
        return replace(self.base, stages=stages)

    def usage(self, genes: np.ndarray) -> np.ndarray:
        """How many times each op is applied to an example, on average."""
        op, probability, _ = genes.reshape(-1, 3).T
        return np.bincount(op.astype(int), probability, len(self.ops)) / len(genes)
