"""Augmented copies of CoNLL sentences, in which every column follows its token."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

from safeaug.core.policy import Policy
from safeaug.text.conll import Layout, Row, Sentence

_LEMMA, _TREE = 2, slice(6, 9)
_SPAN = re.compile(r"O$|[BI]-.")
_TEXT, _NAME = re.compile(r"#\s*text\s*="), re.compile(r"#\s*sent_id\s*=.*")


class _Tag(str):
    """A tag that knows its word's place. Ops move and copy tags but never rewrite them, so the place survives."""

    __slots__ = ("place",)
    place: int


def copies(policy: Policy, sentences: Sequence[Sentence], *, view: int = 0, **key: Any) -> list[Sentence]:
    """One copy of each sentence. `view` and `key` are as for calling a policy."""
    tags = [[_placed(tag, place) for place, tag in enumerate(sentence.marks)] for sentence in sentences]
    edits = policy([sentence.tokens for sentence in sentences], tags, view=view, **key)
    return list(map(partial(_edited, view=view), sentences, *edits))


def _placed(tag: str, place: int) -> _Tag:
    placed = _Tag(tag)
    placed.place = place
    return placed


def _edited(sentence: Sentence, tokens: list[str], tags: list[str], view: int) -> Sentence:
    above = tuple(f"{line}-copy{view + 1}" if _NAME.match(line) else line for line in sentence.above)
    words, layout, places = sentence.words, sentence.layout, [getattr(tag, "place", None) for tag in tags]
    in_order = places == list(range(len(words)))
    if in_order and tokens == sentence.tokens:
        return replace(sentence, above=above)
    new = ["O" if _SPAN.match(cell) else "_" for cell in words[0]]
    rows = [list(new if place is None else words[place]) for place in places]
    for row, token in zip(rows, tokens, strict=True):
        if layout.universal and token.lower() != row[layout.token].lower():
            row[_LEMMA] = "_"
        row[layout.token] = token
    if not in_order:
        _mend(rows, words, layout)
    done = tuple(map(tuple, rows))
    if in_order and len(words) < len(sentence.rows):
        done = _with_other_rows(done, sentence)
    return Sentence(done, layout, tuple(line for line in above if not _TEXT.match(line)))


def _mend(rows: list[list[str]], words: list[Row], layout: Layout) -> None:
    """After words came, went or moved: number them again, drop the tree, and reopen the spans that were cut."""
    for number, row in enumerate(rows if layout.token else (), 1):
        row[0] = str(number)
        if layout.universal:
            row[_TREE] = "_", "_", "_"
    for column in range(layout.token + 1, len(words[0])):
        if not _opening_inside([word[column] for word in words]):  # Otherwise this is IOB1, where I- may open a span.
            for at in _opening_inside([row[column] for row in rows]):
                rows[at][column] = "B" + rows[at][column][1:]


def _opening_inside(tags: list[str]) -> list[int]:
    return [at for at, (last, tag) in enumerate(pairwise(["O", *tags])) if tag[:2] == "I-" and tag[1:] != last[1:]]


def _with_other_rows(words: tuple[Row, ...], sentence: Sentence) -> tuple[Row, ...]:
    """Puts back CoNLL-U's empty nodes, and each multiword range whose words are as they were."""
    edited = {new[0]: new for new, old in zip(words, sentence.words, strict=True) if new != old}

    def stale(number: str) -> bool:
        first, dash, last = number.partition("-")
        return bool(dash) and any(int(first) <= int(changed) <= int(last) for changed in edited)

    return tuple(edited.get(row[0], row) for row in sentence.rows if not stale(row[0]))
