"""A learning-rate schedule that always ends on time, and can be replayed step for step."""

from collections.abc import Iterator, Sequence

from safeaug.core.budget import Clock
from safeaug.core.team import team

LEGS = 20


class Pace:
    """Yields, for each step, the learning rate as a share of its peak: up for a tenth of the way, then down to zero.

    The way is cut into legs with one rate each. A leg ends after its share of `steps` or its share of the clock,
    whichever comes first, so the rate comes down in time however the machine's speed changes. `taken` then holds each
    leg's steps, and `Pace(taken)` repeats them.
    """

    remembered = ("taken", "progress", "ended")

    def __init__(self, steps: int | Sequence[int], clock: Clock | None = None) -> None:
        if isinstance(steps, int):
            steps = [steps * (leg + 1) // LEGS - steps * leg // LEGS for leg in range(LEGS)]
        self.wanted = list(steps)
        self.taken = [0] * LEGS
        self.progress = 0.0
        """How far along the current step is, from 0 to 1."""
        self.ended = False
        """Set by a training that has finished with it, perhaps early."""
        self._clock = clock

    def __iter__(self) -> Iterator[float]:
        self.taken, self.progress = [0] * LEGS, 0.0
        return self.onward()

    def follow(self, taken: Sequence[int]) -> None:
        """Take just those steps, whatever the clock says."""
        self.wanted, self._clock = list(taken), None

    def onward(self) -> Iterator[float]:
        """The rates that are still to come."""
        recent = (0.0, 0.0)  # The last two steps' times, since one of them may also have labelled a pool.
        for leg in range(int(self.progress * LEGS), LEGS):
            self.progress = progress = (leg + 0.5) / LEGS
            while self.taken[leg] < self.wanted[leg] and not (any(self.taken) and self._late(leg, min(recent))):
                stopwatch = Clock(0)
                self.taken[leg] += 1
                yield min(progress / 0.1, (1 - progress) / 0.9)
                recent = (recent[1] or stopwatch.used, stopwatch.used)

    def _late(self, leg: int, step_seconds: float) -> bool:
        clock = self._clock
        return clock is not None and team().agree(bool(clock.used + step_seconds > clock.seconds * (leg + 1) / LEGS))
