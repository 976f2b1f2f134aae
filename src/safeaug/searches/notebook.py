"""Everything that a search must remember in order to go on."""

from pathlib import Path
from typing import Any

from torch import nn
from torch.optim import Optimizer

from safeaug.core.budget import Clock
from safeaug.core.checkpoint import Checkpoint
from safeaug.train.hardware import device_of
from safeaug.train.state import capture, restore


class Notebook(Checkpoint):
    """A checkpoint with the trials so far, and the models that learn through them. `clock` is this sitting's."""

    def __init__(self, path: Path, clock: Clock) -> None:
        super().__init__(path, clock)
        self._facts["given"] |= self.entries.pop("given", {})  # Where release 0.3 had it.
        self.trials: list[dict[str, Any]] = self._facts.setdefault("trials", [])
        self.earlier: float = self._facts.get("spent", 0.0)
        """The seconds that earlier sittings took, up to their last save."""
        self._tracked: dict[str, list[Any]] = {}

    @property
    def spent(self) -> float:
        return self.earlier + self._clock.used

    def reach(self, name: str) -> None:
        """A search is not run again from its start, and is saved only between trials."""

    def track(self, name: str, model: nn.Module, *optimizers: Optimizer) -> None:
        """Save these from now on, and first give them any state that an earlier sitting left."""
        self._tracked[name] = [model, *optimizers]
        restore(self._tracked[name], self.state(name), device_of(model))

    def save(self) -> None:
        for name, parts in self._tracked.items():
            self._put(name, capture(parts))
        self._facts["spent"] = self.spent
        super().save()
