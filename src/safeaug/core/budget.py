"""Keeping to a time budget, and recording what the clock decided so that a run can be repeated without it."""

import math
import re
import time
from collections.abc import Callable
from typing import Any, TypeVar

from safeaug.core.errors import InputError

T = TypeVar("T")

_UNITS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
_LONGEST = 366 * 24 * 3600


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
        self.seconds = seconds
        self._start = time.monotonic()

    @property
    def used(self) -> float:
        return time.monotonic() - self._start

    @property
    def left(self) -> float:
        return self.seconds - self.used

    def share(self, share: float) -> "Clock":
        """A new clock for a share of the time that is left."""
        return Clock(share * max(self.left, 0))


class Journal:
    """Every choice that depended on the clock, by name. Given an earlier run's entries, it makes the same choices."""

    def __init__(self, recorded: dict[str, Any] | None = None) -> None:
        self.repeating = recorded is not None
        self.entries = dict(recorded or {})

    def decide(self, name: str, choose: Callable[[], T]) -> T:
        """The recorded choice if repeating, else `choose()`, which must be fit for JSON."""
        if not self.repeating:
            self.entries[name] = choose()
        return self.recall(name)

    def recall(self, name: str) -> Any:
        """A recorded choice."""
        if name not in self.entries:
            raise InputError(
                f"the run took another course here (it has no record of {name!r}), so it cannot be repeated; "
                "use the machine and the library versions that made it"
            )
        return self.entries[name]
