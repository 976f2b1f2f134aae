"""Slips of the fingers on a QWERTY keyboard."""

from collections.abc import Callable

import regex

MIN_LETTERS = 3

_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_KEYS = {key: (row, column + row / 2) for row, keys in enumerate(_ROWS) for column, key in enumerate(keys)}
_NEAR = {
    key: [other for other, (y, x) in _KEYS.items() if other != key and abs(y - row) <= 1 and abs(x - column) <= 1]
    for key, (row, column) in _KEYS.items()
}
_NEAR |= {key.upper(): [other.upper() for other in near] for key, near in _NEAR.items()}
_LETTER = regex.compile(r"\X")


def mistype(word: str, below: Callable[[int], int]) -> str:
    """`word` with one letter after the first dropped, doubled, exchanged with the next, or struck on a nearby key.

    A letter moves with its combining marks. A word that is too short comes back as it is.
    """
    letters = list(word) if word.isascii() else _LETTER.findall(word)
    if len(letters) < MIN_LETTERS:
        return word
    at, slip = divmod(below(4 * (len(letters) - 1)) + 4, 4)
    letter = letters[at]
    if slip == 0 and letter in _NEAR:
        letters[at] = _NEAR[letter][below(len(_NEAR[letter]))]
    elif slip == 1 and at + 1 < len(letters) and letters[at + 1] != letter:
        letters[at : at + 2] = letters[at + 1], letter
    else:
        letters[at] = letter * 2 if slip == 2 else ""
    return "".join(letters)
