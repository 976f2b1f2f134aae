"""A corpus's statistics, and the TF-IDF replacement of Xie et al. 2020 that reads them."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from math import log

from safeaug.core.words import Corpus
from safeaug.text.opposites import judges
from safeaug.text.sentence import Sentence
from safeaug.text.tokens import CONTENT, FREE, KINDS, STOP, TOKENS

MAX_WORDS = 20_000


def statistics(sentences: Iterable[Iterable[str]]) -> Corpus:
    """The counts of the `MAX_WORDS` words that the most sentences hold. A sentence is given as its tokens."""
    holders: Counter[str] = Counter()
    times: Counter[str] = Counter()
    total = 0
    for tokens in sentences:
        words = [TOKENS[token].key for token in tokens if KINDS[token] in FREE]
        holders.update(set(words))
        times.update(words)
        total += 1
    kept = sorted(holders, key=lambda word: (-holders[word], word))[:MAX_WORDS]
    return Corpus(total, tuple((word, holders[word], times[word]) for word in kept))


class Weights:
    """Which of a sentence's words tell little, and which of the corpus's."""

    def __init__(self, corpus: Corpus) -> None:
        self._idf = {word: log(corpus.texts / texts) for word, texts, _ in corpus.counts}
        self._unseen = log(corpus.texts + 1)
        plain = ((word, times) for word, _, times in corpus.counts if KINDS[word] in (CONTENT, STOP))
        scores = {word: times * self._idf[word] for word, times in plain if not judges(word)}
        self.words = list(scores)
        self._bounds = list(accumulate(_shortfalls(list(scores.values()))))

    def dullest_first(self, sentence: Sentence, places: list[int]) -> list[int]:
        """`places` in a random order: each comes next in proportion to how far its score is under the top one."""
        keys = list(map(sentence.key, places))
        times = Counter(keys)
        weights = _shortfalls([times[key] * self._idf.get(key, self._unseen) for key in keys])
        arrivals = [-log(sentence.uniform()) / weight for weight in weights]
        return [at for _, at in sorted(zip(arrivals, places, strict=True))]

    def word(self, uniform: float) -> str:
        """A word of the corpus, likewise in proportion."""
        return self.words[bisect(self._bounds, uniform * self._bounds[-1])]


def _shortfalls(scores: list[float]) -> list[float]:
    top = max(scores, default=0.0) + 1e-6  # Equal scores then get equal weights.
    return [top - score for score in scores]


def weights(corpus: Corpus) -> Weights:
    """Cached by identity, since to compare two equal corpora costs more than to edit a sentence."""
    return _weights(id(corpus), corpus)


@lru_cache(maxsize=4)
def _weights(identity: int, corpus: Corpus) -> Weights:
    return Weights(corpus)
