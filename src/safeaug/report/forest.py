"""The layout of the forest plot, as percentages of its width, so that it fits any screen."""

from dataclasses import dataclass
from math import asinh
from typing import Any

_LINEAR_WITHIN = 0.02
_TICKS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 100)


@dataclass(frozen=True)
class Axis:
    """Linear near zero and logarithmic beyond, since one ruinous op would otherwise flatten all the others."""

    low: float
    high: float

    @classmethod
    def covering(cls, verdicts: list[dict[str, Any]]) -> "Axis":
        ends = [verdict[end] for verdict in verdicts for end in ("low", "high")]
        return cls(1.15 * min([-_LINEAR_WITHIN, *ends]), 1.15 * max([_LINEAR_WITHIN, *ends]))

    def place(self, value: float) -> float:
        low, here, high = (asinh(point / _LINEAR_WITHIN) for point in (self.low, value, self.high))
        return round(100 * (here - low) / (high - low), 2)

    @property
    def ticks(self) -> list[float]:
        """Round values, far enough apart for their labels to fit on a phone."""
        ticks = [0.0]
        for tick in (sign * size for size in _TICKS for sign in (-1, 1)):
            if 4 < self.place(tick) < 96 and all(abs(self.place(tick) - self.place(other)) > 13 for other in ticks):
                ticks.append(tick)
        return sorted(ticks)
