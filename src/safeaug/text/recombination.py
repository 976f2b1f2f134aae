"""GECA (Andreas 2020): if two fragments fill the same environment somewhere, each may replace the other everywhere."""

import sys
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import count
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from safeaug.core.errors import InputError, check_counts, unknown
from safeaug.text.geca_index import FIRST_CODE, HOLES, SEPARATOR, Fragment, Template, fill, templates

MAX_NEW = 10_000_000
_MAX_LENGTH = 16
_DRAWN = 200_000


class Recombined(NamedTuple):
    """A new example, with the positions of the example that gave its template and of one that holds its filler."""

    example: Any
    row: int
    donor: int


@dataclass(frozen=True, kw_only=True)
class Geca:
    """GECA's options. The defaults are the paper's for SCAN, without its caps. Tokens are split at white space.

    A fragment has up to `spans` spans of up to `length` tokens, and with `frequency` only spans that at most so many
    examples hold. Its template is the example with a hole for every occurrence of a span. Its environment is that
    template, or with `window` so many tokens on each side of each hole. A template takes at most `fillers` new
    fragments, and at most `limit` examples are kept; `seed` makes both choices.
    """

    spans: int = 2
    length: int = 1
    window: int | None = None
    frequency: int | None = None
    fillers: int | None = None
    limit: int | None = None

    def __post_init__(self) -> None:
        check_counts(**{name: value for name, value in vars(self).items() if value is not None})
        check_counts(spans=self.spans, length=self.length)
        if self.spans > len(HOLES) or self.length > _MAX_LENGTH:
            raise InputError(f"spans can be at most {len(HOLES)} and length at most {_MAX_LENGTH}, got {self}")

    @classmethod
    def parse(cls, policy: object) -> "Geca | None":
        """The options that a policy such as "geca:window=2,limit=400" gives, or None if it is another policy."""
        if isinstance(policy, cls):
            return policy
        name, _, given = policy.partition(":") if isinstance(policy, str) else ("", "", "")
        if name != "geca":
            return None
        known, options = [field.name for field in fields(cls)], {}
        for option in filter(str.strip, given.split(",")):
            key, _, value = map(str.strip, option.partition("="))
            if key not in known:
                raise unknown("option of geca", key, known)
            if not value.isdecimal() or len(value) > 18:
                raise InputError(f"{key} needs a whole number, as in geca:{key}=2, got {value!r}")
            options[key] = int(value)
        return cls(**options)

    def stream(
        self, examples: Iterable[Any], *, labels: Sequence[Hashable] | None = None, seed: int = 0
    ) -> Iterator[Recombined]:
        """Index the examples, and return an iterator that makes the new ones as they are asked for.

        With `labels`, each class is recombined on its own, and a new example has the label of its `row`.
        """
        if not isinstance(seed, Integral) or seed < 0:
            raise InputError(f"seed must be a whole number from 0 up, got {seed!r}")
        texts, words = _encode(examples)
        if labels is not None and len(labels) != len(texts):
            raise InputError(f"there are {len(texts):,} examples but {len(labels):,} labels")
        classes = defaultdict[Hashable, dict[str, int]](dict)
        for row, (text, label) in enumerate(zip(texts, [None] * len(texts) if labels is None else labels, strict=True)):
            classes[label].setdefault(text, row)
        shape: dict[str, Any] = {name: getattr(self, name) for name in ("spans", "length", "window", "frequency")}
        index = [
            (template, donors)
            for found, donors in (templates(members, **shape) for members in classes.values())
            for template in found
        ]
        rng = np.random.default_rng(seed)
        made = _new(index, self._quotas([template for template, _ in index], rng), texts, rng)
        if self.limit:
            every = list(made)
            made = (every[at] for at in sorted(rng.permutation(len(every))[: self.limit]))
        return (Recombined(_decode(text, words), row, donor) for text, row, donor in made)

    def _quotas(self, found: list[Template], rng: np.random.Generator) -> list[int]:
        """How many fillers to try in each template. Far above the limit, a random share of them is enough."""
        quotas = [min(len(one.fillers) - len(one.known), self.fillers or sys.maxsize) for one in found]
        total = sum(quotas)
        if min(total, self.limit or total) > MAX_NEW:
            raise InputError(
                f"GECA would make up to {total:,} examples, and makes at most {MAX_NEW:,}; "
                "set a limit, or lower fillers or frequency"
            )
        enough = _DRAWN + 3 * self.limit if self.limit else total
        return rng.binomial(quotas, enough / total).tolist() if total > enough else quotas


def geca(examples: Iterable[Any], *, seed: int = 0, **options: int | None) -> list[Any]:
    """The new examples that recombining sentences, or (input, output) pairs of strings, gives. See `Geca` for options.

    A pair is new if both its input and its output are. `Geca(...).stream(examples)` gives them one at a time.

    >>> geca(["the cat sang", "the wug sang", "the cat daxed"])
    ['the wug daxed']
    >>> geca([("walk", "W"), ("jump", "J"), ("walk twice", "W W")])
    [('jump twice', 'J J')]
    """
    return [new.example for new in Geca(**options).stream(examples, seed=seed)]  # type: ignore[arg-type]


def _new(
    index: list[tuple[Template, dict[Fragment, int]]], quotas: list[int], texts: list[str], rng: np.random.Generator
) -> Iterator[tuple[str, int, int]]:
    old = {side for text in texts for side in _sides(text)}
    seen = set()
    for ((template, known, fillers), donors), quota in zip(index, quotas, strict=True):
        if not quota:
            continue
        if quota + len(known) < len(fillers):
            fillers = [fillers[at] for at in rng.choice(len(fillers), quota + len(known), replace=False)]
        row = min(known.values())
        for filler in [filler for filler in fillers if filler not in known][:quota]:
            text = fill(template, filler)
            if text not in seen and old.isdisjoint(_sides(text)):
                seen.add(text)
                yield text, row, donors[filler]


def _sides(text: str) -> tuple[str, str]:
    """The input and the output. The output keeps the separator, so that it is never taken for an input."""
    left, separator, right = text.partition(SEPARATOR)
    return left, separator + right or left


def _encode(examples: Iterable[Any]) -> tuple[list[str], list[str]]:
    """Each example with a character for each token, and what each character stands for."""
    if hasattr(examples, "itertuples"):
        examples = examples.itertuples(index=False)
    if isinstance(examples, str | bytes) or not isinstance(examples, Iterable):
        raise InputError(f"GECA takes a list of sentences or of (input, output) pairs, got a {type(examples).__name__}")
    rows = list(examples.items() if isinstance(examples, dict) else examples)
    paired = bool(rows) and not isinstance(rows[0], str)
    codes = defaultdict[str, str](map(chr, count(FIRST_CODE)).__next__)
    texts = []
    for number, row in enumerate(rows):
        sides = row if paired and isinstance(row, tuple | list | np.ndarray) else (row,)
        if len(sides) != 1 + paired or not all(isinstance(side, str) for side in sides):
            raise InputError(
                f"GECA takes all sentences or all (input, output) pairs of strings, but example {number} is {row!r:.80}"
            )
        try:
            texts.append(SEPARATOR.join("".join(map(codes.__getitem__, side.split())) for side in sides))
        except ValueError as error:
            raise InputError(f"GECA takes at most {sys.maxunicode - FIRST_CODE:,} different tokens") from error
    return texts, [""] * FIRST_CODE + list(codes)


def _decode(text: str, words: list[str]) -> str | tuple[str, ...]:
    sides = tuple(" ".join([words[ord(code)] for code in side]) for side in text.split(SEPARATOR))
    return sides if len(sides) > 1 else sides[0]
