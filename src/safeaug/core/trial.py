"""The question that a verdict answers: one op at one magnitude."""

from dataclasses import dataclass
from typing import Literal

from safeaug.core.op import Op
from safeaug.core.policy import Step

Role = Literal["base", "usual", "symmetry", "bold"]


@dataclass(frozen=True)
class Trial:
    """An op at a magnitude. `role` is its place in the default policy; see `verdicts.choose`."""

    op: Op
    magnitude: float
    role: Role = "bold"

    @property
    def step(self) -> Step:
        """How it is tried. A signed op's range includes the identity; others are applied to half of the examples."""
        return Step.up_to(self.op, self.magnitude, 1.0 if self.op.kind == "signed" or self.role == "base" else 0.5)
