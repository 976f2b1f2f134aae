"""Keeping to a time budget, and recording what the clock decided so that a run can be repeated without it."""

import math
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
from safetensors.numpy import load, save

from safeaug.core.errors import InputError
from safeaug.core.team import ALONE, team, working

T = TypeVar("T")

_UNITS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
_LONGEST = 366 * 24 * 3600
_SKIPPED: defaultdict[int, float] = defaultdict(float)  # Seconds, for each thread.


def parse_budget(budget: str | float) -> float:
    """Seconds, from a number or from text.

    >>> [parse_budget(text) for text in ("90s", "5m", "1h 30m", 45)]
    [90.0, 300.0, 5400.0, 45.0]
    """
    text, part = str(budget).lower(), r"\s*(\d+(?:\.\d*)?|\.\d+)\s*"
    seconds = 0.0
    if len(text) < 40 and re.fullmatch(rf"{part}|({part}(sec|min|[smh])\s*)+", text):
        seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(rf"{part}([a-z]*)", text))
    if not 0 < seconds <= _LONGEST:
        raise InputError(f"the budget must be a time such as 90s, 5m or 2h, above 0 and within a year; got {budget!r}")
    return seconds


def format_budget(seconds: float) -> str:
    """A time that `parse_budget` reads, rounded up.

    >>> [format_budget(seconds) for seconds in (41.2, 200, 9000)]
    ['42s', '4m', '3h']
    """
    unit = "s" if seconds <= 119 else "m" if seconds <= 7200 else "h"
    return f"{math.ceil(seconds / _UNITS[unit])}{unit}"


class Clock:
    """Counts down from `seconds`, starting now."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self._thread = seconds, threading.get_ident()
        self._start = self._now()

    @property
    def used(self) -> float:
        return self._now() - self._start

    @property
    def left(self) -> float:
        return self.seconds - self.used

    def share(self, share: float) -> "Clock":
        """A new clock for a share of the time that is left."""
        return Clock(share * max(self.left, 0))

    def skip_to(self, used: float) -> None:
        """Move time on, for this clock and for all that its thread has started, until that much is used."""
        _SKIPPED[self._thread] += max(used - self.used, 0)

    def _now(self) -> float:
        return time.monotonic() + _SKIPPED[self._thread]


class Journal:
    """Every choice that depended on the clock, and every finished piece of work, each under a name of its own.

    It hands back what it holds, and goes on from there. Given an earlier run's entries, it makes no choice of its own.
    This one lives in memory; a `Checkpoint` outlives the program.
    """

    def __init__(self, recorded: dict[str, Any] | None = None) -> None:
        self.repeating = recorded is not None
        self.entries = dict(recorded or {})
        self._arrays: dict[str, np.ndarray] = {}

    def decide(self, name: str, choose: Callable[[], T]) -> T:
        """The recorded choice, or else `choose()`, which must be fit for JSON. A team takes its first member's."""
        if name not in self.entries and not self.repeating:
            self.entries[name] = team().agree(choose())
        self.reach(name)
        return self.recall(name)

    def recall(self, name: str) -> Any:
        """A recorded choice."""
        if name not in self.entries:
            raise InputError(
                f"the run took another course here (it has no record of {name!r}), so it cannot be repeated; "
                "use the machine and the library versions that made it"
            )
        return self.entries[name]

    def keep(self, name: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """The numbers kept under `name`, or else `compute()`."""
        return next(self.keep_each({name: compute}))

    def keep_each(self, work: Mapping[str, Callable[[], np.ndarray]]) -> Iterator[np.ndarray]:
        """`keep` for independent pieces of work, in order, and only as far as they are asked for.

        A team takes a piece each. So a piece must not use the journal, and all that it finds must be in its result.
        """
        crew = team()
        for name in work:
            if name not in self._arrays:
                mine = [one for one in work if one not in self._arrays][crew.rank : crew.rank + 1]
                with working(ALONE):
                    done = {one: np.array(work[one](), order="C") for one in mine}
                for part in crew.gather(save(done)):
                    self._arrays |= load(part)
            self.reach(name)
            yield self._arrays[name].copy()

    def state(self, name: str) -> dict[str, np.ndarray]:
        """What `store` was last given under `name`, if anything."""
        return {key.removeprefix(f"{name}/"): one for key, one in self._arrays.items() if key.startswith(f"{name}/")}

    # A journal that dies with the program has no use for these three.

    def store(self, name: str, state: Callable[[], dict[str, np.ndarray]], *, finished: bool = True) -> None:
        """Record the `state()` of some work. If that is not `finished`, once in a while is enough."""

    def reach(self, name: str) -> None:
        """Note that the job has got as far as `name`."""

    def expect(self, given: dict[str, Any]) -> None:
        """Raise unless any earlier sittings were `given` the same."""
