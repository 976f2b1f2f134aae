"""Sparse TF-IDF vectors of hashed words, pairs of words and runs of characters. Letter case does not count."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils import murmurhash3_32

_TOKEN = re.compile(r"[^\s!-/:-@\[-`{-~]+|\S")
_CHARACTERS = 3, 5
_WIDTHS = 1 << 16, 1 << 20
_USUAL_COEFFICIENTS, _MOST_COEFFICIENTS = 1 << 22, 1 << 24
_COLUMNS_PER_CHARACTER = 3
_SAMPLED, _CHUNK = 1 << 22, 1 << 21  # Characters: for the frequencies, and to hold as tokens at once.


@dataclass(frozen=True, eq=False)
class Ngrams:
    """`idf` weighs each column. Its first half is for words, its second for characters, and the halves count alike.

    >>> vectors = Ngrams.of(["a fine film", "a dull one"], outputs=2)(["A fine film", "fine films", "dull"])
    >>> (vectors @ vectors.T).toarray()[0].round(1).tolist()
    [1.0, 0.4, 0.0]
    """

    idf: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str], outputs: int) -> "Ngrams":
        """As wide as the `texts` need, and as a model with so many `outputs` can afford."""
        size = sum(map(len, texts))
        wanted = np.clip(min(_COLUMNS_PER_CHARACTER * size, _USUAL_COEFFICIENTS // outputs), *_WIDTHS)
        half, texts = 1 << int(np.log2(min(wanted, _MOST_COEFFICIENTS // outputs)) - 1), texts[:: 1 + size // _SAMPLED]
        documents = np.concatenate([np.bincount(part.indices, minlength=half) for part in _counts(texts, half)])
        return cls((1 + np.log((1 + len(texts)) / (1 + documents))).astype(np.float32))

    def __call__(self, texts: Sequence[str]) -> Any:
        return sparse.vstack(list(self.in_chunks(texts)), format="csr")

    def in_chunks(self, texts: Sequence[str]) -> Iterator[Any]:
        texts = list(texts)
        size = max(1, len(texts) * _CHUNK // max(1, sum(map(len, texts))))
        return (self._vectors(texts[start : start + size]) for start in range(0, max(1, len(texts)), size))

    def _vectors(self, texts: Sequence[str]) -> Any:
        halves = []
        for counts, idf in zip(_counts(texts, len(self.idf) // 2), np.split(self.idf, 2), strict=True):
            counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
            halves.append(normalize(counts, copy=False))
        return sparse.csr_array(sparse.hstack(halves, format="csr")) * 0.5**0.5


def _counts(texts: Sequence[str], width: int) -> tuple[Any, Any]:
    """Counts of words and of their pairs; and of the runs of characters in the words, found once for each word."""
    tokens = [_TOKEN.findall(text.encode(errors="replace").decode().lower()) for text in texts]
    codes, words = pd.factorize(np.fromiter(chain.from_iterable(tokens), object))
    owners = np.repeat(np.arange(len(tokens)), [len(one) for one in tokens])
    if not len(words):
        return sparse.csr_array((len(tokens), width)), sparse.csr_array((len(tokens), width))
    hashes = np.array([murmurhash3_32(word, positive=True) for word in words], np.uint64)[codes]
    paired = owners[1:] == owners[:-1]
    pairs = (hashes[:-1][paired] * np.uint64(0x9E3779B1) + hashes[1:][paired]) * np.uint64(0x9E3779B97F4A7C15) >> 32
    runs = HashingVectorizer(
        analyzer="char_wb", ngram_range=_CHARACTERS, n_features=width, alternate_sign=False, norm=None
    )

    def tally(rows: np.ndarray, columns: np.ndarray, size: int) -> Any:
        return sparse.csr_array((np.ones(len(rows)), (rows, columns.astype(np.intp))), shape=(len(tokens), size))

    whole = tally(np.append(owners, owners[1:][paired]), np.append(hashes, pairs) % width, width)
    return whole, tally(owners, codes, len(words)) @ sparse.csr_array(runs.transform(words))
