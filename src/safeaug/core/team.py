"""The processes that work on one job together. Each runs the same code, and they agree wherever they could differ."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, TypeVar

from safeaug.core.errors import InputError

T = TypeVar("T")


class Team(NamedTuple):
    """This process is number `rank` of `size`. All call `gather` together, and each gets what every one gave."""

    rank: int = 0
    size: int = 1
    gather: Callable[[bytes], list[bytes]] = lambda given: [given]

    def pool(self, value: T) -> list[T]:
        """Every process's `value`, which must be fit for JSON."""
        return [value] if self.size == 1 else [json.loads(one) for one in self.gather(json.dumps(value).encode())]

    def agree(self, value: T) -> T:
        """The first process's `value`."""
        return self.pool(value)[0]

    def portion(self, count: int) -> float:
        """This process's part of `count` examples that are dealt out in turn, over an even part."""
        if count < self.size:
            raise InputError(f"a batch of {count} cannot be shared among {self.size} processes; start fewer")
        return len(range(self.rank, count, self.size)) * self.size / count


ALONE = Team()
_TEAM = ContextVar("team", default=ALONE)
team = _TEAM.get


def launched_rank() -> int | None:
    """This process's number, if a launcher such as `torchrun` started several."""
    return None if os.environ.get("WORLD_SIZE", "1") == "1" else int(os.environ.get("RANK", "0"))


@contextmanager
def working(manner: Team) -> Iterator[None]:
    """Work in that team, or `ALONE`, for a while."""
    token = _TEAM.set(manner)
    try:
        yield
    finally:
        _TEAM.reset(token)
