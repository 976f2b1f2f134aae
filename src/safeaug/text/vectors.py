"""Word vectors, and which of a word's neighbours in them may stand in for it."""

from collections.abc import Iterable

import numpy as np

from safeaug.text.english import BLAME, PRAISE
from safeaug.text.inflection import ending_of
from safeaug.text.opposites import ROOTS, judges, opposed
from safeaug.text.tokens import Memo, is_content
from safeaug.text.wordnet import WordNet

MIN_COSINE = 0.4
MAX_NEIGHBOURS = 4
MAX_TONE_SHIFT = 1.5
_SHORTLIST = 16
_NEARLY = 0.8  # A neighbour's cosine is at least this share of the nearest one's.
_MIN_SEEDS = 8
_BLOCK = 128


class Vectors:
    """The lower-case `words`, their `unit` vectors, and the `tone` of each.

    Opposites share their contexts, and so are neighbours. Tone tells them apart where no list does: it is a word's
    place on the line from the words of blame to those of praise, in standard deviations of the vocabulary.
    """

    def __init__(self, words: list[str], matrix: np.ndarray, wordnet: WordNet | None) -> None:
        lengths = np.linalg.norm(matrix, axis=1)
        usable = (np.isfinite(lengths) & (lengths > 0)).tolist()
        rows = {word: row for row, word in enumerate(words) if word == word.lower() and usable[row]}
        if len(rows) < 2:
            raise ValueError("it holds fewer than two words in lower case")
        kept = list(rows.values())
        self.words, self.unit = list(rows), matrix[kept] / lengths[kept, None]
        self.rows = {word: row for row, word in enumerate(self.words)}
        self.tone = dict(zip(self.words, self._tones().tolist(), strict=True))
        self._wordnet = wordnet
        self._shortlists: dict[str, np.ndarray] = {}
        self.neighbours = Memo(self._neighbours)

    def _tones(self) -> np.ndarray:
        praise, blame = ([self.rows[word] for word in sorted(side & self.rows.keys())] for side in (PRAISE, BLAME))
        if min(len(praise), len(blame)) < _MIN_SEEDS:
            return np.zeros(len(self.words))
        along = self.unit @ (self.unit[praise].mean(axis=0) - self.unit[blame].mean(axis=0))
        return (along - along.mean()) / (along.std() or 1)

    def replaceable(self, word: str) -> bool:
        return word in self.rows and not (self._wordnet and self._wordnet.is_name(word))

    def neutral(self, word: str) -> bool:
        """Whether a word can be added without praising or blaming."""
        return abs(self.tone[word]) <= MAX_TONE_SHIFT and not judges(word) and self.replaceable(word)

    def stands_for(self, old: str, new: str) -> bool:
        """Whether `new` is another content word with the ending, the tone and, by WordNet, the class of `old`."""
        if ending_of(old) != ending_of(new) or abs(self.tone[old] - self.tone[new]) > MAX_TONE_SHIFT:
            return False
        if not is_content(new) or not ROOTS[old].isdisjoint(ROOTS[new]):
            return False
        if self._wordnet and (readings := self._wordnet.readings[old]):
            ways = self._wordnet.readings[new]
            if not ways or ways[0][1:3] != readings[0][1:3] or ways[0].lemma == readings[0].lemma:
                return False
        return self.replaceable(new) and not opposed(old, new, self._wordnet)

    def prepare(self, words: Iterable[str]) -> None:
        """Search for many words at once, which costs a tenth as much a word as one by one."""
        missing = [word for word in set(words) if word not in self._shortlists and word in self.rows]
        size = min(_SHORTLIST + 1, len(self.words))
        for start in range(0, len(missing), _BLOCK):
            block = missing[start : start + _BLOCK]
            for word, cosines in zip(block, self.unit[[self.rows[word] for word in block]] @ self.unit.T, strict=True):
                near = np.flatnonzero(cosines >= MIN_COSINE)
                self._shortlists[word] = near[np.argsort(-cosines[near], kind="stable")[:size]]

    def _neighbours(self, word: str) -> list[str]:
        """The few nearest words that can stand for `word`."""
        if not self.replaceable(word):
            return []
        self.prepare([word])
        near = np.sort(self._shortlists[word])
        cosines = (self.unit[near] * self.unit[self.rows[word]]).sum(axis=1)  # Again, free of the block's rounding.
        found: dict[str, float] = {}
        for at in np.argsort(-cosines, kind="stable"):
            if len(found) == MAX_NEIGHBOURS or cosines[at] < _NEARLY * max(found.values(), default=0):
                break
            if self.stands_for(word, new := self.words[near[at]]):
                found[new] = cosines[at]
        return list(found)
