"""Paths as users give them."""

import os
from pathlib import Path

Place = str | os.PathLike[str]


def expanded(place: Place) -> Path:
    """`place`, with a leading ~ as the home folder.

    >>> expanded("~/runs") == Path.home() / "runs", expanded("~draft").name
    (True, '~draft')
    """
    return Path(os.path.expanduser(os.fsdecode(place)))  # noqa: PTH111 (Path's raises for a name like ~draft)
