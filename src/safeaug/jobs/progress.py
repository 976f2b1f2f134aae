"""A progress bar over the time budget, on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from safeaug.core.budget import Clock
from safeaug.core.team import team


class Announce(Protocol):
    def __call__(self, text: str, /, *, lasting: bool = False) -> None:
        """Name the current phase. A `lasting` line stays on the screen after the bar has gone."""


@contextmanager
def progress_bar(clock: Clock, shown: bool) -> Iterator[Announce]:
    """Off a terminal, each phase gets one plain line."""
    shown = shown and team().rank == 0
    console, phase = Console(stderr=True, quiet=not shown, soft_wrap=True), ["Starting"]

    def line() -> Text:
        minutes, seconds = divmod(max(0, round(clock.left)), 60)
        return Text.assemble((f"{minutes}:{seconds:02} left  ", "cyan"), phase[0])

    def bar() -> Group:
        return Group(line(), ProgressBar(clock.seconds, clock.used, width=60))

    def announce(text: str, *, lasting: bool = False) -> None:
        phase[0] = text
        if lasting or not console.is_terminal:
            console.print(line())

    if shown and console.is_terminal:
        with Live(get_renderable=bar, console=console, refresh_per_second=2, transient=True, redirect_stdout=False):
            yield announce
    else:
        yield announce
