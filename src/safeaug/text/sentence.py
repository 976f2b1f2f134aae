"""One text as an op sees it: which of its words may be edited, and edits that leave everything else as it was."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from safeaug.text.english import AUXILIARIES, LINKING, NEGATING_CLITICS
from safeaug.text.tokens import (
    ADDRESS,
    CAPITAL,
    CONTENT,
    FREE,
    HELD,
    KINDS,
    MARK,
    NEGATION,
    OTHER,
    PIECES,
    PROTECTED,
    STOP,
    TOKENS,
    Memo,
    cased_like,
)

MAX_SCOPE = 6
_MAX_ACRONYM = 4
_DETERMINERS = ("the", "my", "your", "his", "her", "our", "their", "this", "that")
_TOKEN = re.compile(r"(\S+)")
_CLAUSE_ENDS, _SENTENCE_ENDS = tuple(",;:.!?"), tuple(".!?")
_VOWEL_AFTER = {"a": False, "A": False, "an": True, "An": True, "AN": True}
_JOINED = (CAPITAL + CAPITAL, *(OTHER + kind for kind in FREE))
_MASK = (1 << 64) - 1


class Protected(NamedTuple):
    """The user's phrases, each as its pieces, and the lengths that they have."""

    phrases: frozenset[tuple[str, ...]]
    lengths: frozenset[int]

    def places(self, tokens: Sequence[str]) -> Iterator[int]:
        """The tokens that hold a part of a phrase."""
        pieces = tuple(piece for token in tokens for piece in PIECES[token])
        owners = [at for at, token in enumerate(tokens) for _ in PIECES[token]]
        for length in self.lengths:
            for start in range(len(pieces) - length + 1):
                if pieces[start : start + length] in self.phrases:
                    yield from range(owners[start], owners[start + length - 1] + 1)


@lru_cache(maxsize=16)
def protected(phrases: tuple[str, ...]) -> Protected:
    split = frozenset(filter(None, (PIECES[phrase] for phrase in phrases)))
    return Protected(split, frozenset(map(len, split)))


class Sentence(ABC):
    """The tokens of a text of any length, their `kinds`, the `count` of words to edit, and a stream of draws.

    Places stay valid throughout an op: an insertion or a deletion shows only in `result`.
    """

    __slots__ = ("_protect", "_state", "count", "kinds", "tokens", "words")
    tags_each_word = False
    """Whether a new word would need a tag of its own, such as a part of speech."""

    def __init__(self, tokens: list[str], magnitude: float, seed: int, protect: Protected) -> None:
        self.tokens, self._state, self._protect = tokens, seed, protect
        self.kinds = kinds = "".join(map(KINDS.__getitem__, tokens))
        self.words = len(kinds) - kinds.count(MARK)
        self.count = int(magnitude * self.words + 0.5) or 1
        if NEGATION in kinds:
            self._mark(self._negated(), HELD)
        if protect.phrases:
            self._mark(protect.places(tokens), PROTECTED, over=None)

    def _mark(self, places: Iterator[int], kind: str, over: str | None = FREE) -> None:
        kinds = list(self.kinds)
        for at in places:
            if over is None or kinds[at] in over:
                kinds[at] = kind
        self.kinds = "".join(kinds)

    def _negated(self) -> Iterator[int]:
        """Each negation's auxiliary, and what follows it in its clause up to the first content word that it governs.

        That is no adverb, no verb such as "look", and in a question not the subject.
        """
        tokens, kinds = self.tokens, self.kinds
        start = -1
        while (start := kinds.find(NEGATION, start + 1)) >= 0:
            if start and (TOKENS[tokens[start]].key in NEGATING_CLITICS or self.key(start - 1) in AUXILIARIES):
                yield start - 1
            before = start - 1 - (self.key(start) in ("", "not", *NEGATING_CLITICS))
            subject = (before < 0 or self.key(before) == "why") and self.key(start + 1) in _DETERMINERS
            for at in range(start + 1, min(start + 1 + MAX_SCOPE, len(kinds))):
                if tokens[at - 1].endswith(_CLAUSE_ENDS):
                    break
                yield at
                if kinds[at] not in (STOP, MARK) and not (self.key(at).endswith("ly") or self.key(at) in LINKING):
                    if not subject:
                        break
                    subject = False

    def below(self, limit: int) -> int:
        """A uniform whole number under `limit`. Knuth's MMIX generator: seeding `random.Random` outlasts an edit."""
        self._state = state = (self._state * 6364136223846793005 + 1442695040888963407) & _MASK
        return state * limit >> 64

    def uniform(self) -> float:
        """A number on (0, 1)."""
        return (self.below(1 << 40) + 0.5) / (1 << 40)

    def shuffled(self, places: list[int]) -> Iterator[int]:
        """`places` in a random order, drawn only as far as it is read. The list is used up."""
        for left in range(len(places), 0, -1):
            pick = self.below(left)
            yield places[pick]
            places[pick] = places[left - 1]

    def key(self, at: int) -> str:
        """The word at a place in lower case; empty if there is none."""
        return TOKENS[self.tokens[at]].key if 0 <= at < len(self.tokens) else ""

    def free(self) -> list[int]:
        """The places of the words that may be edited."""
        return [at for at, kind in enumerate(self.kinds) if kind in FREE]

    def content(self) -> list[int]:
        """The places of the free words that are neither stop words nor names."""
        kinds = enumerate(self.kinds)
        if CAPITAL not in self.kinds or not any(map(str.islower, self.tokens)):
            return [at for at, kind in kinds if kind in (CONTENT, CAPITAL)]
        return [at for at, kind in kinds if kind == CONTENT or (kind == CAPITAL and not self._is_name(at))]

    def _is_name(self, at: int) -> bool:
        word = TOKENS[self.tokens[at]].word
        if word.isupper():
            return len(word) <= _MAX_ACRONYM
        opens = at == 0 or (self.tokens[at - 1].endswith(_SENTENCE_ENDS) and len(self.key(at - 1)) not in (1, 2, 3))
        return not opens or (self.kinds[at + 1 : at + 2] == CAPITAL and not TOKENS[self.tokens[at]].after)

    def openings(self) -> list[int]:
        """The places before which a word may be inserted: a free word's, unless after a number or within a name.

        The text's first place is one only if there is no other.
        """
        kinds = self.kinds
        places = [at for at in self.free() if not (at and kinds[at - 1 : at + 1] in _JOINED)]
        return places[1:] if len(places) > 1 and places[0] == 0 else places

    def admits(self, word: str, at: int) -> bool:
        """Whether a new word may stand at a place: it is not protected, and it agrees with an "a" or "an" before it."""
        if at and (vowel := _VOWEL_AFTER.get(self.tokens[at - 1])) is not None and vowel != (word[0] in "aeiou"):
            return False
        return not self._protect.phrases or PIECES[word] not in self._protect.phrases

    def write(self, at: int, word: str) -> None:
        """Put `word` in place of the word at a place, between the same punctuation."""
        old = TOKENS[self.tokens[at]]
        self.tokens[at] = old.before + word + old.after

    def replace(self, at: int, word: str) -> None:
        """`write`, in the old word's case."""
        self.write(at, cased_like(TOKENS[self.tokens[at]].word, word))

    def swap(self, one: int, other: int) -> None:
        first, second = TOKENS[self.tokens[one]], TOKENS[self.tokens[other]]
        self.tokens[one] = first.before + second.word + first.after
        self.tokens[other] = second.before + first.word + second.after

    @abstractmethod
    def delete(self, at: int) -> None: ...

    @abstractmethod
    def insert(self, at: int, word: str, like: int | None = None) -> None:
        """Put `word` before a place. It is of the same class as the word at the place `like`."""

    @abstractmethod
    def result(self) -> Any:
        """The edited example, of the type that was given."""


class Plain(Sentence):
    """A string. `_parts` holds its white space at the even places, so that token i lies between 2i and 2i + 2."""

    __slots__ = ("_parts",)

    def __init__(self, text: str, magnitude: float, seed: int, protect: Protected) -> None:
        tokens = text.split()
        if " ".join(tokens) == text:  # As most are, which spares the pattern.
            self._parts = ["", *[" "] * (2 * len(tokens) - 1), ""] if tokens else [""]
        else:
            self._parts = _TOKEN.split(text)
        Sentence.__init__(self, tokens, magnitude, seed, protect)

    def delete(self, at: int) -> None:
        """The word goes, with one space beside it. Its punctuation closes up to a neighbour, unless to an address."""
        before, _, after, _ = TOKENS[self.tokens[at]]
        self.tokens[at] = before + after
        if not before and self._parts[2 * at] == " " and not (after and self.kinds[at - 1] == ADDRESS):
            self._parts[2 * at] = ""
        elif not after and self._parts[2 * at + 2] == " ":
            self._parts[2 * at + 2] = ""

    def insert(self, at: int, word: str, like: int | None = None) -> None:
        self._parts[2 * at] += f"{word} "

    def result(self) -> str:
        self._parts[1::2] = self.tokens
        text = "".join(self._parts)
        return text if not self.tokens or self.tokens[0] or self._parts[0] else text.lstrip(" ")


_IS_SPAN_TAG = Memo(re.compile(r"[BIO]$|(?i:[BIESLUM])[-_]").match)
_STANDS_ALONE = Memo(re.compile(r"[BO]$|(?i:[BSU])[-_]").match)


class Tagged(Sentence):
    """Tokens and their tags. Tags are spans if any is O or has a prefix such as B-; then only O tokens are edited."""

    __slots__ = ("_added", "_deleted", "_tags", "tags_each_word")

    def __init__(self, example: Sequence[Sequence[str]], magnitude: float, seed: int, protect: Protected) -> None:
        tokens, self._tags = map(list, example)
        super().__init__(tokens, magnitude, seed, protect)
        self._added: dict[int, list[tuple[str, str]]] = {}
        self._deleted: set[int] = set()
        self.tags_each_word = not any(map(_IS_SPAN_TAG.__getitem__, self._tags))
        if not self.tags_each_word:
            # Where a span opens with I-, as in IOB1, the O before it is all that parts it from the last.
            pairs = enumerate(zip(self._tags, [*self._tags[1:], "O"], strict=False))
            self._mark((at for at, (tag, then) in pairs if tag != "O" or not _STANDS_ALONE[then]), HELD)

    def swap(self, one: int, other: int) -> None:
        for row in (self.tokens, self._tags):
            row[one], row[other] = row[other], row[one]

    def delete(self, at: int) -> None:
        self._deleted.add(at)

    def insert(self, at: int, word: str, like: int | None = None) -> None:
        self._added.setdefault(at, []).append((word, "O" if like is None else self._tags[like]))

    def result(self) -> tuple[list[str], list[str]]:
        pairs: list[tuple[str, str]] = []
        for at, pair in enumerate(zip(self.tokens, self._tags, strict=True)):
            pairs += self._added.get(at, ())
            if at not in self._deleted:
                pairs.append(pair)
        return [token for token, _ in pairs], [tag for _, tag in pairs]
