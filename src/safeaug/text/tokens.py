"""What a token is. A token is a run of characters between white space, and may hold one word among punctuation."""

from collections.abc import Callable
from typing import Any, NamedTuple

import regex

from safeaug.text.english import NEGATING_CLITICS, NEGATIONS, NUMBERS, STOP_WORDS

MAX_WORD = 64

# A sentence's kinds are a string, with one of these for each token.
CONTENT, CAPITAL, STOP = "w", "W", "s"  # Words, which an op may edit.
NEGATION, ADDRESS, OTHER, MARK = "n", "a", "x", "."
HELD, PROTECTED = "h", "p"  # Words that their place in a sentence makes safe.
FREE = CONTENT + CAPITAL + STOP

_LISTED = {
    word: kind
    for kind, words in ((STOP, STOP_WORDS), (OTHER, NUMBERS), (NEGATION, NEGATIONS | NEGATING_CLITICS))
    for word in words
}
_LETTERS = r"\p{L}[\p{L}\p{M}\u200c\u200d]*+"
_MARKS = r"[^\p{L}\p{N}\s#_<>{}&/\\]*+"  # Hashtags, markup and paths are not words.
_WORD = regex.compile(rf"({_MARKS})({_LETTERS}(?:['\u2019-]{_LETTERS})*+)({_MARKS})")
_PIECE = regex.compile(r"[\p{L}\p{M}\p{N}]+|\p{S}")
_ADDRESS = regex.compile(r"://|\bwww\.|@\w|\w\.\w{2,6}/|#\w|</?\w|\{\w", regex.IGNORECASE)
_CONTRACTED = regex.compile(r"n['\u2019\u2018\u02bc`\u00b4]t\b")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]")
_TREEBANK = regex.compile(r"'(?:s|re|ve|ll|d|m)|-[lr][rsc]b-")


class Memo(dict[str, Any]):
    """A function's values for the short strings seen so far. A hit is one look-up in C, and the size is bounded."""

    def __init__(self, function: Callable[[str], Any], size: int = 1 << 17) -> None:
        self._function, self._size = function, size

    def __missing__(self, key: str) -> Any:
        value = self._function(key)
        if len(self) >= self._size:
            self.clear()
        if len(key) <= MAX_WORD:
            self[key] = value
        return value


class Token(NamedTuple):
    """`before + word + after` is the token. `word` is empty unless it holds exactly one; `key` is its lower case."""

    before: str
    word: str
    after: str
    key: str


def _is_bare(token: str) -> bool:
    """Whether a token is letters from A to Z alone, as most are. They need no pattern, and so cost a tenth."""
    return token.isascii() and token.isalpha() and len(token) <= MAX_WORD


def _parse(token: str) -> Token:
    if _is_bare(token):
        return Token("", token, "", token.lower())
    found = len(token) <= MAX_WORD and not _UNSPACED.search(token) and _WORD.fullmatch(token)
    before, word, after = found.groups() if found else (token, "", "")
    return Token(before, word, after, word.lower().replace("\u2019", "'"))


def _kind(token: str) -> str:
    word, key = token, token.lower()
    if not _is_bare(token):
        lower, pieces = key.replace("\u2019", "'"), PIECES[token]
        _, word, _, key = TOKENS[token]
        if _ADDRESS.search(token):
            return ADDRESS
        if lower in NEGATING_CLITICS or not NEGATIONS.isdisjoint(pieces) or _CONTRACTED.search(lower):
            return NEGATION
        if not word or not NUMBERS.isdisjoint(pieces) or _TREEBANK.fullmatch(lower):
            return OTHER if any(map(str.isalnum, token)) else MARK
    return _LISTED.get(key.partition("'")[0]) or (CONTENT if word == word.lower() else CAPITAL)


TOKENS = Memo(_parse)
KINDS = Memo(_kind)
PIECES = Memo(lambda token: tuple(_PIECE.findall(token.casefold())))
"""A token's runs of letters and digits, and its symbols, without case."""


def is_content(word: str) -> bool:
    """Whether an op may bring `word` in: one bare word in lower case, and no negation, number or stop word."""
    return len(word) > 1 and KINDS[word] == CONTENT and TOKENS[word].word == word


def cased_like(model: str, word: str) -> str:
    """`word`, in capitals or with a capital if `model` is."""
    if not model[0].isupper():
        return word
    return word.upper() if len(model) > 1 and model.isupper() else word[0].upper() + word[1:]
