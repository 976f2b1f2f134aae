"""Reading names and options as users type them, as in `Fast-AutoAugment: folds=3`."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from safeaug.core.errors import InputError, unknown

_SHORT = {"l": "length", "c": "candidates", "s": "kept"}


class Number(NamedTuple):
    """An option of that `kind`, int or float, from `low` to `high`."""

    kind: type
    low: float
    high: float
    default: float | None = None

    def read(self, name: str, text: str) -> float:
        if not self.low <= (number := fraction(text)) <= self.high or self.kind(number) != number:
            kind = "a whole number" if self.kind is int else "a number"
            raise InputError(f"{name} must be {kind} from {self.low:g} to {self.high:g}, got {text!r}")
        return self.kind(number)


class Word(NamedTuple):
    """One of `words`, but for hyphens and underscores."""

    words: tuple[str, ...]
    default: str | None = None

    def read(self, name: str, text: str) -> str:
        for word in self.words:
            if bare(word) == bare(text):
                return word
        raise unknown(name, text, self.words)


Options = Mapping[str, Number | Word]


def read_options(method: str, text: str, known: Options) -> dict[str, Any]:
    """The options in `text`, and the defaults of those others that have one."""
    options = {key: option.default for key, option in known.items()}
    for entry in filter(None, text.split(",")):
        key, _, value = entry.partition("=")
        if (key := _SHORT.get(key, key.replace("-", "_"))) not in known:
            raise unknown(f"option of {method}", key, known) if known else InputError(f"{method} takes no options")
        options[key] = known[key].read(key, value)
    return {key: value for key, value in options.items() if value is not None}


def squeezed(given: object) -> str:
    """In lower case, without spaces."""
    return "".join(str(given).lower().split())


def bare(name: str) -> str:
    return re.sub("[-_]", "", name)


def fraction(text: str) -> float:
    """A decimal or a fraction; NaN for anything else."""
    above, slash, below = text.partition("/")
    try:
        return float(above) / (float(below) if slash else 1)
    except (ValueError, ZeroDivisionError):
        return math.nan
