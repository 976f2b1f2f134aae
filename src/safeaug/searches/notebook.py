"""Everything that a search must remember in order to go on, in one file that is replaced atomically."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn
from torch.optim import Optimizer

from safeaug.core.budget import Clock, Journal
from safeaug.core.errors import InputError

T = TypeVar("T")

_FORMAT_VERSION = 1
_SAVING_SHARE = 0.01  # Of the time, at most.
_LEAST_INTERVAL = 1.0


def replace_file(path: Path, content: bytes) -> None:
    """Write `path` so that, whenever the program dies, it is either as it was or whole."""
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


class Notebook(Journal):
    """A journal that replays what `path` holds and then carries on; with the trials so far, and the models' weights.

    The file is safetensors, with the rest as JSON in its metadata. `clock` is this sitting's.
    """

    def __init__(self, path: Path, clock: Clock) -> None:
        super().__init__()
        self.trials: list[dict[str, Any]] = []
        self.earlier = 0.0
        """The seconds that earlier sittings took, up to their last save."""
        self._path, self._clock, self._due = path, clock, Clock(0)
        self._stored: dict[str, Tensor] = {}
        self._kept: dict[str, nn.Module | Optimizer] = {}
        if path.exists():
            self._read()

    @property
    def spent(self) -> float:
        return self.earlier + self._clock.used

    def decide(self, name: str, choose: Callable[[], T]) -> T:
        return self.entries[name] if name in self.entries else super().decide(name, choose)

    def holds(self, name: str) -> bool:
        return any(key.startswith(f"{name}/") for key in self._stored)

    def keep(self, name: str, model: nn.Module, *optimizers: Optimizer) -> None:
        """Save these from now on, and first give them any state that an earlier sitting left."""
        parts: list[nn.Module | Optimizer] = [model, *optimizers]
        for at, part in enumerate(parts):
            self._kept[prefix := f"{name}/{at}/"] = part
            if found := {key.removeprefix(prefix): one for key, one in self._stored.items() if key.startswith(prefix)}:
                try:
                    _restore(part, found)
                except (RuntimeError, ValueError) as error:
                    raise InputError(f"the weights in {self._path} are not those of this model") from error

    def save_if_due(self) -> None:
        if self._due.left <= 0:
            self.save()

    def save(self) -> None:
        stopwatch = Clock(0)
        fresh = {prefix + key: one for prefix, part in self._kept.items() for key, one in _tensors(part).items()}
        tensors = self._stored | {key: one.detach().cpu().contiguous().clone() for key, one in fresh.items()}
        facts = {"format_version": _FORMAT_VERSION, "spent": self.spent, "entries": self.entries, "trials": self.trials}
        replace_file(self._path, save(tensors, {"search": json.dumps(facts)}))
        self._due = Clock(max(_LEAST_INTERVAL, stopwatch.used / _SAVING_SHARE))

    def _read(self) -> None:
        try:
            with safe_open(self._path, "pt") as file:
                facts = json.loads(file.metadata()["search"])
                self._stored = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
            version, self.earlier = facts["format_version"], float(facts["spent"])
            self.entries, self.trials = dict(facts["entries"]), list(facts["trials"])
        except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self._path} is damaged, so the search cannot go on; choose another --out") from error
        if version != _FORMAT_VERSION:
            raise InputError(f"this release cannot resume search format {version!r}; upgrade safeaug")


def _tensors(part: nn.Module | Optimizer) -> dict[str, Tensor]:
    if isinstance(part, nn.Module):
        return part.state_dict()
    return {f"{at}.{key}": one for at, state in part.state_dict()["state"].items() for key, one in state.items()}


def _restore(part: nn.Module | Optimizer, tensors: dict[str, Tensor]) -> None:
    if isinstance(part, nn.Module):
        part.load_state_dict(tensors)
        return
    state: dict[int, dict[str, Tensor]] = {}
    weights = [weight for group in part.param_groups for weight in group["params"]]
    for name, tensor in tensors.items():
        at, _, key = name.partition(".")
        # A fused optimizer needs its moments laid out in memory as their weights are.
        like = weights[int(at)].detach()
        state.setdefault(int(at), {})[key] = like.clone().copy_(tensor) if tensor.shape == like.shape else tensor
    part.load_state_dict({**part.state_dict(), "state": state})
