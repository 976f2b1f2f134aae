"""The question that a verdict answers: one op at one magnitude."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from safeaug.core.errors import InputError, unknown
from safeaug.core.op import Mixer, Op
from safeaug.core.policy import Policy, Stage, Step

Role = Literal["base", "usual", "symmetry", "bold"]


@dataclass(frozen=True)
class Trial:
    """An op at a magnitude. `role` is its place in the default policy; see `verdicts.choose`.

    If it is one of the ops that the policy starts from, `broad` is the largest magnitude that it has there.
    """

    op: Op
    magnitude: float
    role: Role = "bold"
    broad: float = 0.0
    spares: tuple[str, ...] = ()

    @property
    def step(self) -> Step:
        """How it is tried. A signed op's range includes the identity; others are applied to half of the examples."""
        step = Step.up_to(self.op, self.magnitude, 1.0 if self.op.kind == "signed" or self.role == "base" else 0.5)
        return replace(step, spares=self.spares)

    @property
    def mixes(self) -> bool:
        return self.op.kind == "mixing"

    def augmentation(self, blank: Policy, *, always: bool = False) -> Policy | Mixer:
        """The op as it is tried, or `always`. `blank` is an empty policy with the modality's settings."""
        step = replace(self.step, probability=1.0) if always else self.step
        if self.mixes:
            return self.op.emit(self.magnitude, probability=step.probability)
        return replace(blank, stages=(Stage.of(step),))


def select(
    ops: str | Sequence[str] | None, defaults: list[Trial], known: Mapping[str, Op], example: str
) -> list[Trial]:
    """The `defaults`, or the trials for `ops`: each "name" for its default magnitudes, or "name:magnitude"."""
    if ops is None:
        return defaults
    chosen = []
    for entry in filter(str.strip, ops.split(",") if isinstance(ops, str) else map(str, ops)):
        name, _, size = (part.strip() for part in entry.lower().partition(":"))
        if name not in known:
            raise unknown("op", name, known)
        own = [trial for trial in defaults if trial.op.name == name] or [Trial(known[name], 0.2)]
        chosen += [_resized(own, _magnitude(known[name], size))] if size else own
    if not chosen:
        raise InputError(f"name at least one op, as in {example!r}")
    return list({(trial.op.name, trial.magnitude): trial for trial in chosen}.values())


def _resized(defaults: list[Trial], magnitude: float) -> Trial:
    """The op at another magnitude. Well beyond its mild default, it is bold."""
    mild = defaults[0]
    return Trial(mild.op, magnitude, mild.role if magnitude <= 1.5 * mild.magnitude else "bold")


def _magnitude(op: Op, text: str) -> float:
    try:
        if 0 <= float(text) <= 1:
            return float(text)
    except ValueError:
        pass
    raise InputError(f"the magnitude of {op.name} must be from 0 to 1 (1 is {op.describe(1)}), got {text!r}")
