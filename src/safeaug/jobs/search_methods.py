"""The `method` option of `search`."""

from __future__ import annotations

from typing import Any, NamedTuple

from safeaug.jobs.methods import ADVERSARY, AUGMENTERS
from safeaug.jobs.spelling import Number, Options, Word, read_options, squeezed


def _trials(default: int) -> Options:
    return {"trials": Number(int, 1, 100_000, default)}


SEARCHES: dict[str, Options] = {
    "random": _trials(5000),
    "randaugment": _trials(150),
    "autoaugment": {**_trials(5000), "rate": Number(float, 0, 1, default=0.05)},
    "fast_autoaugment": {
        **_trials(1000),
        "sampler": Word(("tpe", "gp"), default="tpe"),
        "folds": Number(int, 1, 5, default=5),
        "subpolicies": Number(int, 1, 25, default=5),
        "loss": Word(("mean", "best"), default="mean"),
    },
    "tanda": {
        **_trials(5000),
        "generator": Word(("mean_field", "recurrent"), default="mean_field"),
        "length": Number(int, 1, 20, default=4),
        "level": Number(float, 0.01, 1, default=0.5),
        "distance": Number(float, 0, 1000, default=1.0),
        "entropy": Number(float, 0, 100, default=0.3),
        "rate": Number(float, 0, 1, default=0.02),
    },
    ADVERSARY: {**_trials(5000), **AUGMENTERS[ADVERSARY]},
}


class Search(NamedTuple):
    """A named search with all its options."""

    name: str
    options: dict[str, Any]

    @classmethod
    def parse(cls, text: str) -> Search:
        """
        >>> Search.parse("Rand-Augment: trials=30")
        Search(name='randaugment', options={'trials': 30})
        """
        spelt, _, options = squeezed(text).partition(":")
        name = Word(tuple(SEARCHES)).read("search method", spelt)
        return cls(name, read_options(name, options, SEARCHES[name]))
