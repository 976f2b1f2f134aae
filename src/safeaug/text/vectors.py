"""Word vectors, and which of a word's neighbours in them may stand in for it."""

import numpy as np

from safeaug.core.keys import uniforms
from safeaug.text.english import BLAME, FILLERS, PRAISE
from safeaug.text.inflection import ROOTS, ending_of
from safeaug.text.opposites import judges, opposed
from safeaug.text.sentence import Sentence
from safeaug.text.synonyms import in_compound
from safeaug.text.tokens import Memo, is_content
from safeaug.text.wordnet import WordNet

MAX_NEIGHBOURS = 4
MAX_TONE_SHIFT = 1.5
_SHORTLIST = 32
_NEARLY = 0.8  # A neighbour's cosine is at least this share of the nearest one's.
_MIN_SEEDS = 8
_BITS, _RESCORED = 512, 192


class Vectors:
    """The lower-case `words`, their `unit` vectors, and the `tone` of each.

    Opposites share their contexts, and so are neighbours. Tone tells them apart where no list does: it is a word's
    place on the line from the words of blame to those of praise, in standard deviations of the vocabulary.
    """

    def __init__(self, words: list[str], matrix: np.ndarray, wordnet: WordNet | None, min_cosine: float = 0.4) -> None:
        lengths = np.linalg.norm(matrix, axis=1)
        usable = (np.isfinite(lengths) & (lengths > 0)).tolist()
        rows = {word: row for row, word in enumerate(words) if word == word.lower() and usable[row]}
        if len(rows) < 2:
            raise ValueError("it holds fewer than two words in lower case")
        kept = list(rows.values())
        self.words, self.unit = list(rows), matrix[kept] / lengths[kept, None]
        self.rows = {word: row for row, word in enumerate(self.words)}
        self.tone = dict(zip(self.words, self._tones().tolist(), strict=True))
        self.wordnet, self._min_cosine = wordnet, min_cosine
        planes = (uniforms(0, np.arange(matrix.shape[1]), _BITS) - 0.5).astype(np.float32)
        self._signs = np.packbits(self.unit @ planes > 0, axis=1).view(np.uint64).T.copy()
        self.near, self.neighbours = Memo(self._near), Memo(self._neighbours)

    def _tones(self) -> np.ndarray:
        praise, blame = ([self.rows[word] for word in sorted(side & self.rows.keys())] for side in (PRAISE, BLAME))
        if min(len(praise), len(blame)) < _MIN_SEEDS:
            return np.zeros(len(self.words))
        along = self.unit @ (self.unit[praise].mean(axis=0) - self.unit[blame].mean(axis=0))
        return (along - along.mean()) / (along.std() or 1)

    def replaceable(self, word: str) -> bool:
        return word in self.rows and not (self.wordnet and self.wordnet.is_special(word))

    def neutral(self, word: str) -> bool:
        """Whether a word can be added without praising or blaming."""
        if word in FILLERS:
            return True
        return (
            abs(self.tone[word]) <= MAX_TONE_SHIFT and is_content(word) and not judges(word) and self.replaceable(word)
        )

    def is_adverb(self, word: str) -> bool:
        ways = self.wordnet.readings[word] if self.wordnet else []
        return ways[0].part == "r" if ways else word.endswith("ly") or word in FILLERS

    def stands_for(self, old: str, new: str) -> bool:
        """Whether `new` is another content word with the ending, the tone and, by WordNet, the topic of `old`."""
        if ending_of(old) != ending_of(new) or abs(self.tone[old] - self.tone[new]) > MAX_TONE_SHIFT:
            return False
        if not ROOTS[old].isdisjoint(ROOTS[new]) or not is_content(new):
            return False
        if self.wordnet and (kinds := self.wordnet.kinds[old]):
            readings = self.wordnet.readings
            if kinds.isdisjoint(self.wordnet.kinds[new]) or readings[old][0].lemma == readings[new][0].lemma:
                return False
        return self.replaceable(new) and not opposed(old, new, self.wordnet)

    def _near(self, word: str) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the words that are most like `word`, the nearest first, and their cosines with it.

        Close vectors lie on the same side of most random planes (Charikar 2002). Counting those bits leaves a few
        words to compare exactly, at a tenth of the cost of comparing all.
        """
        row, count = self.rows[word], min(_RESCORED, len(self.words) - 1)
        distances = np.bitwise_count(self._signs ^ self._signs[:, row, None]).sum(axis=0, dtype=np.uint16)
        rows = np.flatnonzero(distances <= np.partition(distances, count)[count])
        cosines = self.unit[rows] @ self.unit[row]
        best = np.argsort(-cosines, kind="stable")[:_SHORTLIST]
        best = best[cosines[best] >= self._min_cosine]
        return rows[best], cosines[best]

    def _neighbours(self, word: str) -> list[str]:
        """The few nearest words that can stand for `word`."""
        found: list[str] = []
        if self.replaceable(word):
            rows, cosines = self.near[word]
            least = 0.0
            for cosine, row in zip(cosines.tolist(), rows.tolist(), strict=True):
                if len(found) == MAX_NEIGHBOURS or cosine < least:
                    break
                if self.stands_for(word, self.words[row]):
                    found.append(self.words[row])
                    least = max(least, _NEARLY * cosine)
        return found

    def substitutes(self, sentence: Sentence, at: int) -> list[str]:
        """The neighbours of the word at a place, unless it is a part of a compound."""
        found = self.neighbours[sentence.key(at)]
        return [] if found and in_compound(sentence, at, self.wordnet) else found
