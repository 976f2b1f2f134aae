"""Stopping single-step training when it overfits catastrophically."""

import copy
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from torch import nn

from safeaug.core.errors import check_counts
from safeaug.train.attacks import NFGSM
from safeaug.train.robustness import robust_error

_RISE = 0.2
_GAP, _WIDE_GAP = 0.1, 0.5


class CollapseGuard:
    """Watches for a model that learns to defeat one gradient step and loses its robustness to many.

    Give it a few hundred training `images`. As in Wong et al. 2020, the sign is that their error under PGD has risen 20
    points above its best. It must also be 10 points above their error under one step, so that a model that merely
    stumbles at a high learning rate trains on. A gap of 50 points is a collapse whatever came before.
    """

    remembered = ("errors", "stopped_at", "_best", "_steps")

    def __init__(
        self, model: nn.Module, images: Any, labels: Any, epsilon: float, *, every: int = 100, warn: bool = True
    ) -> None:
        check_counts(every=every)
        self.model, self.images, self.labels, self.every = model, images, labels, every
        self._warn = warn
        self.one_step = NFGSM(epsilon, noise=0)
        self.errors: list[float] = []
        """The error under PGD at each check."""
        self.stopped_at: int | None = None
        """The step at which `watch` stopped training, if it did."""
        self._best: dict[str, Any] = {}
        self._steps = 0

    def collapsed(self) -> bool:
        """Check the model now. If it has collapsed, its most robust weights so far are put back."""
        error = self._measure()
        stepped = self.one_step.perturb(self.model, self.images, self.labels)
        allowed = _GAP if error - min(self.errors) > _RISE else _WIDE_GAP
        if error - robust_error(self.model, stepped, self.labels, 0) <= allowed:
            return False
        self.model.load_state_dict(self._best)
        return True

    def watch(self, rates: Iterable[float]) -> Iterator[float]:
        """`rates`, for `loop.train`, with a check `every` so many steps and after the last. A collapse ends them."""
        if not self._steps:
            self._measure()
        for rate in rates:
            self._steps += 1
            yield rate
            if self._steps % self.every == 0 and self._stops(self._steps):
                return
        if self._steps % self.every:
            self._stops(self._steps)

    def _measure(self) -> float:
        error = robust_error(self.model, self.images, self.labels, self.one_step.epsilon, steps=10, restarts=1)
        if error <= min(self.errors, default=1):
            self._best = copy.deepcopy(self.model.state_dict())
        self.errors.append(error)
        return error

    def _stops(self, step: int) -> bool:
        if collapsed := self.collapsed():
            self.stopped_at = step
        if collapsed and self._warn:
            advice = "its most robust weights were put back; use more noise, a smaller epsilon or PGD"
            warnings.warn(f"the model overfitted catastrophically by step {step}, and {advice}", stacklevel=3)
        return collapsed
