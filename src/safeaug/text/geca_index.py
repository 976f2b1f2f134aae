"""GECA's index: which fragments can fill which templates.

An example is a string with one character for each token, so that `str` does the searching, replacing and hashing.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from math import comb
from typing import NamedTuple

from safeaug.core.errors import InputError

HOLES, SEPARATOR, FIRST_CODE = "\0\1\2\3", "\4", 5
MAX_BYTES = 3 * 10**9

_HOLE = re.compile(f"[{HOLES}]")

Fragment = tuple[str, ...]


class Template(NamedTuple):
    """An example with holes. `known` maps the fragments seen in it to their rows, and `fillers` includes them."""

    text: str
    known: dict[Fragment, int]
    fillers: list[Fragment]


def templates(
    examples: dict[str, int], *, spans: int, length: int, window: int | None, frequency: int | None
) -> tuple[list[Template], dict[Fragment, int]]:
    """The templates that can take a new filler, and a row that holds each filler. `examples` maps texts to rows."""
    found = {text: _spans(text, length) for text in examples}
    if frequency:
        counts = Counter(chain.from_iterable(found.values()))
        found = {text: [span for span in held if counts[span] <= frequency] for text, held in found.items()}
    sources = list(examples) if window else _with_possible_twin(examples, spans * length)
    _check(sum(comb(len(found[text]), size + 1) * _bytes(text) for text in sources for size in range(spans)))
    groups = _interchangeable(chain.from_iterable(_fragments(text, found[text], spans) for text in sources), window)
    groups_of = defaultdict(list)
    for number, group in enumerate(groups):
        for fragment in group:
            groups_of[fragment].append(number)
    known, donors, size = defaultdict[str, dict[Fragment, int]](dict), dict[Fragment, int](), 0
    for fragment, template, text in _uses(groups_of, found):
        known[template][fragment] = examples[text]
        donors.setdefault(fragment, examples[text])
        _check(size := size + _bytes(text))

    @cache
    def members(numbers: frozenset[int]) -> list[Fragment]:
        nonlocal size
        union = set[Fragment]().union(*(groups[number] for number in numbers))
        _check(size := size + 40 * len(union))
        return sorted(union)

    @cache
    def fillers(*fragments: Fragment) -> list[Fragment]:
        return members(frozenset(chain.from_iterable(map(groups_of.__getitem__, fragments))))

    ordered = sorted(known.items(), key=lambda item: (min(item[1].values()), item[0]))
    every = (Template(text, seen, fillers(*seen)) for text, seen in ordered)
    return [template for template in every if len(template.fillers) > len(template.known)], donors


def _spans(text: str, length: int) -> list[str]:
    """The distinct spans, in the order of their first occurrence."""
    ends = ((start, start + size + 1) for start in range(len(text)) for size in range(length))
    return [
        span for span in dict.fromkeys(text if length == 1 else (text[i:j] for i, j in ends)) if SEPARATOR not in span
    ]


def _with_possible_twin(texts: Iterable[str], tokens: int) -> list[str]:
    """Leaves out texts that cannot share a template, which in natural language is nearly every long one.

    A bigram that no other text has must touch a hole, and the holes take at most `tokens` different tokens.
    """

    def bigrams(text: str) -> Iterable[str]:
        return dict.fromkeys(map(str.__add__, text, text[1:]))

    def possible(text: str) -> bool:
        touched, needed = set[str](), 0
        for bigram in bigrams(text):
            if counts[bigram] == 1 and touched.isdisjoint(bigram):
                touched.update(bigram)
                needed += 1
        return needed <= tokens

    counts = Counter(chain.from_iterable(map(bigrams, texts)))
    return list(filter(possible, texts))


def _fragments(text: str, spans: list[str], most: int) -> Iterator[tuple[Fragment, str]]:
    """Each fragment of the text, with its template. A pair's fragment must leave a hole on both sides."""
    left, paired, _ = text.partition(SEPARATOR)
    level: list[tuple[Fragment, str, int]]
    level = [((span,), text.replace(span, HOLES[0]), at) for at, span in enumerate(spans) if span in left]
    for size in range(1, most + 1):
        yield from ((fragment, holed) for fragment, holed, _ in level if not paired or _both_sides(holed))
        if size < most:
            level = [
                ((*fragment, span), holed.replace(span, HOLES[size]), at)
                for fragment, holed, last in level
                for taken in [set("".join(fragment))]
                for at, span in enumerate(spans[last + 1 :], last + 1)
                if taken.isdisjoint(span)
            ]


def _both_sides(template: str) -> bool:
    separator = template.find(SEPARATOR)
    return separator < 0 or (template.find(HOLES[0]) < separator and bool(_HOLE.search(template, separator)))


def _interchangeable(fragments: Iterable[tuple[Fragment, str]], window: int | None) -> list[frozenset[Fragment]]:
    """The distinct sets of fragments that share an environment."""
    first: dict[object, Fragment] = {}
    shared = defaultdict[object, set[Fragment]](set)
    for fragment, template in fragments:
        environment = _windows(template, window) if window else template
        if (earlier := first.setdefault(environment, fragment)) != fragment:
            shared[environment].update((earlier, fragment))
    # If all agree in one span, the same swaps are found without it, unless they leave a pair's side as it was.
    return [
        group
        for group in dict.fromkeys(map(frozenset, shared.values()))
        if all(len(set(hole)) > 1 for hole in zip(*group, strict=True))
    ]


def _windows(template: str, window: int) -> tuple[str, ...]:
    return tuple(template[max(0, hole.start() - window) : hole.end() + window] for hole in _HOLE.finditer(template))


def _uses(fragments: Iterable[Fragment], found: dict[str, list[str]]) -> Iterator[tuple[Fragment, str, str]]:
    """Each fragment with each template that it has, and the text that gave it."""
    holders = defaultdict[str, dict[str, None]](dict)
    for text, spans in found.items():
        for span in spans:
            holders[span][text] = None
    for fragment in fragments:
        for text in min(map(holders.__getitem__, fragment), key=len):
            places = list(map(text.find, fragment))
            if places[0] >= 0 and places == sorted(places):
                template = text
                for span, hole in zip(fragment, HOLES, strict=False):
                    template = template.replace(span, hole)
                if _both_sides(template):
                    yield fragment, template, text


def fill(template: str, fragment: Fragment) -> str:
    for hole, span in zip(HOLES, fragment, strict=False):
        template = template.replace(hole, span)
    return template


def _bytes(text: str) -> int:
    return 150 + 2 * len(text)


def _check(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"GECA's index of these examples would pass {MAX_BYTES / 1e9:g} GB; lower spans or length, "
            "set frequency to swap only rare spans, or give fewer or shorter examples"
        )
