"""The one exception for bad input, and the wording that its messages share."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from numbers import Integral


class InputError(ValueError):
    """The caller's data or options cannot be used. The command line prints the message and exits with status 2."""


def listing(items: Sequence[object], limit: int = 10) -> str:
    """Join the first `limit` items with commas, and count the rest."""
    shown = ", ".join(map(str, items[:limit]))
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a misspelt name: it gives the nearest match and the choices."""
    choices = list(known)
    nearest = get_close_matches(str(name).lower(), choices, n=1)
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    return InputError(f"unknown {kind} {name!r}{hint}; choose from {listing(choices, 40)}")


def check_counts(**counts: object) -> None:
    for name, count in counts.items():
        if not isinstance(count, Integral) or int(count) < 1:
            raise InputError(f"{name} must be a whole number of 1 or more, got {count!r}")
