"""What an edit changed in a text, word by word."""

import re
from difflib import SequenceMatcher
from itertools import groupby, takewhile
from operator import eq, itemgetter

_PIECE = re.compile(r"\w+(?:['\u2019]\w+)*|\s+|.")
_SPACED = re.compile(rf"(?:{_PIECE.pattern})\s*")  # Spaces on their own would all match one another, slowly.
_BLOCK = 150  # Words matched at once, since matching can take cubic time.


def differences(before: str, after: str) -> list[tuple[str, str]]:
    """Stretches of text, each "same", "removed" or "added". Without the added ones they spell `before`, and without
    the removed ones `after`. The cost is linear in the length.

    >>> differences("a fine film!", "a good film!")
    [('same', 'a '), ('removed', 'fine'), ('added', 'good'), ('same', ' film!')]
    """
    old, new = _SPACED.findall(before), _SPACED.findall(after)
    parts, i, j = [], 0, 0
    while i < len(old) or j < len(new):
        left, right = old[i : i + _BLOCK], new[j : j + _BLOCK]
        steps = SequenceMatcher(None, left, right, autojunk=False).get_opcodes()
        kind, gone, _, come, _ = steps[-1]
        if kind != "equal" and gone + come >= _BLOCK:
            steps.pop()  # The block's end may have cut a match short, so the next block starts here.
        for _, start, end, new_start, new_end in steps:
            parts += _trimmed("".join(left[start:end]), "".join(right[new_start:new_end]))
        i, j = i + steps[-1][2], j + steps[-1][4]
    stretches = groupby(filter(itemgetter(1), parts), key=itemgetter(0))
    return [(kind, "".join(text for _, text in stretch)) for kind, stretch in stretches]


def _trimmed(before: str, after: str) -> list[tuple[str, str]]:
    """One replacement, between the words and spaces that start or end both texts."""
    old, new = _PIECE.findall(before), _PIECE.findall(after)
    head = sum(takewhile(bool, map(eq, old, new)))
    tail = sum(takewhile(bool, map(eq, reversed(old[head:]), reversed(new[head:]))))
    end, new_end = len(old) - tail, len(new) - tail
    parts = ("same", old[:head]), ("removed", old[head:end]), ("added", new[head:new_end]), ("same", old[end:])
    return [(kind, "".join(pieces)) for kind, pieces in parts]
