"""A journal in one file that is replaced atomically, so that a job which was stopped can go on."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from safeaug.core.atomic import remove_file, replace_files
from safeaug.core.budget import Clock, Journal
from safeaug.core.errors import InputError, listing
from safeaug.core.team import team

_FORMAT_VERSION = 1
_SAVING_SHARE = 0.005  # Of the time, at most.
_LEAST_INTERVAL = 1.0


class Checkpoint(Journal):
    """Starts from what `path` holds. The file is safetensors, with all but the arrays as JSON in its metadata.

    A resumed job runs from its start. Whenever it reaches something recorded, `clock` skips to the time at which it
    first got there; so every share of the budget, however it was worked out, has just what was left of it.
    """

    def __init__(self, path: Path, clock: Clock, recorded: dict[str, Any] | None = None) -> None:
        super().__init__(recorded)
        self.path, self._clock, self._due = path, clock, Clock(0)
        self._facts: dict[str, Any] = {"format_version": _FORMAT_VERSION, "times": {}, "given": {}}
        self._writes = team().rank == 0
        if path.exists():
            self._read()

    @property
    def holds_work(self) -> bool:
        """Whether it has any arm of an audit, or any training."""
        return bool(self._arrays)

    def expect(self, given: dict[str, Any]) -> None:
        earlier = self._facts["given"]
        if changed := [name for name, value in given.items() if earlier.setdefault(name, value) != value]:
            raise InputError(
                f"the work in {self.path.parent} differs in its {listing(changed)}, so it cannot go on; "
                "give what it was given, or choose another --out"
            )

    def reach(self, name: str) -> None:
        self._clock.skip_to(self._facts["times"].setdefault(name, self._clock.used))
        self.save_if_due()

    def store(self, name: str, state: Callable[[], dict[str, np.ndarray]], *, finished: bool = True) -> None:
        if self._writes and (finished or self._due.left <= 0):
            stopwatch = Clock(0)
            self._put(name, state())
            self._facts["times"][name] = self._clock.used
            self.save_if_due(stopwatch.used)

    def save_if_due(self, preparing: float = 0.0) -> None:
        """Save so seldom that it takes little of the time, with the seconds spent `preparing`."""
        if self._due.left <= 0:
            stopwatch = Clock(0)
            self.save()
            self._due = Clock(max(_LEAST_INTERVAL, (preparing + stopwatch.used) / _SAVING_SHARE))

    def save(self) -> None:
        if self._writes:
            facts = json.dumps({**self._facts, "entries": self.entries})
            replace_files({self.path: save(self._arrays, {self.path.stem: facts})})

    def remove(self) -> None:
        if self._writes:
            remove_file(self.path)

    def _put(self, name: str, state: dict[str, np.ndarray]) -> None:
        others = {key: one for key, one in self._arrays.items() if not key.startswith(f"{name}/")}
        self._arrays = others | {f"{name}/{key}": one for key, one in state.items()}

    def _read(self) -> None:
        try:
            with safe_open(self.path, "np") as file:
                self._facts |= json.loads(file.metadata()[self.path.stem])
                self._arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
            self.entries |= self._facts.pop("entries")
        except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self.path} is damaged, so the work cannot go on; choose another --out") from error
        if (version := self._facts["format_version"]) != _FORMAT_VERSION:
            raise InputError(f"this release cannot resume {self.path.stem} format {version!r}; upgrade safeaug")
