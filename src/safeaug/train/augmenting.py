"""Methods that change how any objective augments its labelled examples. They come before any attack."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from safeaug.core.errors import InputError
from safeaug.image.mixing import Mixing
from safeaug.train.attacks import Attack, Paired
from safeaug.train.objective import Objective, Stage, Term
from safeaug.train.sampling import KeepHardest, Usage
from safeaug.train.stages import Apply, Mix

Stages = tuple[Stage, ...]


def mixed(objective: Objective, mixing: Mixing) -> Objective:
    """`objective` with mixup or CutMix. An example and its partner are each augmented first."""
    return _rewritten(objective, lambda term, stages: (*stages, Mix(mixing, term.source, stages)))


def applying(objective: Objective, functions: Sequence[Callable[[Any], Any]], *, length: int = 2) -> Objective:
    """`objective` with `length` of your own `functions` on each image, before its policy."""
    return _rewritten(objective, lambda _, stages: (Apply(functions, length), *stages))


def uncertainty_sampling(
    objective: Objective, *, candidates: int = 4, kept: int = 1, rule: str = "highest", usage: Usage | None = None
) -> Objective:
    """`objective`, training on `kept` of `candidates` draws of its augmentation; see `KeepHardest`."""
    usages = [usage or Usage()]  # It follows the first term, so that it counts each step once.

    def sample(_: Term, stages: Stages) -> Stages:
        return (KeepHardest(stages, candidates, kept, rule=rule, usage=usages.pop() if usages else Usage()),)

    if any(isinstance(stage, KeepHardest) for term in objective.terms for stage in term.stages):
        raise InputError("the objective samples by uncertainty already")
    return _rewritten(objective, sample)


def _rewritten(objective: Objective, change: Callable[[Term, Stages], Stages]) -> Objective:
    def rewrite(term: Term) -> Term:
        if isinstance(first := term.stages[0], KeepHardest):  # The change is to its candidates.
            return replace(term, stages=(replace(first, stages=change(term, first.stages)), *term.stages[1:]))
        leading = tuple(takewhile(lambda stage: not isinstance(stage, Attack | Paired), term.stages))
        return replace(term, stages=(*change(term, leading), *term.stages[len(leading) :]))

    if not any(term.labeled and term.stages for term in objective.terms):
        raise InputError("the objective has no augmented term to change; give it a clean weight below 1")
    return Objective(tuple(rewrite(term) if term.labeled and term.stages else term for term in objective.terms))
