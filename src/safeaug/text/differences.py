"""What an edit changed in a text, word by word."""

import re
from difflib import SequenceMatcher
from itertools import groupby
from operator import itemgetter

_PIECE = re.compile(r"\w+(?:['\u2019]\w+)*|\s+|.", re.DOTALL)
_BLOCK = 400  # Pieces matched at once, since matching can take cubic time.


def differences(before: str, after: str) -> list[tuple[str, str]]:
    """Stretches of text, each "same", "removed" or "added". Without the added ones they spell `before`, and without
    the removed ones `after`. The cost is linear in the length.

    >>> differences("a fine film!", "a good film!")
    [('same', 'a '), ('removed', 'fine'), ('added', 'good'), ('same', ' film!')]
    """
    old, new = _PIECE.findall(before), _PIECE.findall(after)
    parts, i, j = [], 0, 0
    while i < len(old) or j < len(new):
        left, right = old[i : i + _BLOCK], new[j : j + _BLOCK]
        steps = SequenceMatcher(str.isspace, left, right, autojunk=len(left) == _BLOCK).get_opcodes()
        kind, gone, _, come, _ = steps[-1]
        if kind != "equal" and gone + come >= _BLOCK:
            steps.pop()  # The block's end may have cut a match short, so the next block starts here.
        for _, start, end, new_start, new_end in steps:
            removed, added = "".join(left[start:end]), "".join(right[new_start:new_end])
            parts += [("same", removed)] if removed == added else [("removed", removed), ("added", added)]
        i, j = i + steps[-1][2], j + steps[-1][4]
    stretches = groupby(filter(itemgetter(1), parts), key=itemgetter(0))
    return [(kind, "".join(text for _, text in stretch)) for kind, stretch in stretches]
