"""What a text policy knows besides its steps: the words that it protects, and where new words come from."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

from safeaug.core.errors import InputError


@dataclass(frozen=True, repr=False)
class Corpus:
    """The number of `texts` in a corpus, and `counts`: (word, texts that hold it, occurrences)."""

    texts: int
    counts: tuple[tuple[str, int, int], ...]

    def __post_init__(self) -> None:
        counts = tuple((str(word), int(texts), int(times)) for word, texts, times in self.counts)
        if not all(0 < texts <= min(times, self.texts) for _, texts, times in counts) or self.texts < 0:
            raise InputError("a corpus's counts must be (word, texts that hold it, occurrences), each at least 1")
        object.__setattr__(self, "counts", counts)

    def __hash__(self) -> int:
        return hash((self.texts, len(self.counts), self.counts[:8]))  # It keys a cache at every call.

    def __repr__(self) -> str:
        return f"Corpus({self.texts} texts, {len(self.counts)} words)"


@dataclass(frozen=True)
class Words:
    """See `safeaug.text.with_words`, which sets them."""

    protect: tuple[str, ...] = ()
    synonyms: str | None = None
    vectors: str | None = None
    masked_model: str | None = None
    corpus: Corpus | None = None

    def __post_init__(self) -> None:
        given: Any = self.protect.split(",") if isinstance(self.protect, str) else self.protect
        phrases = list(given) if isinstance(given, Iterable) else [given]
        if not all(isinstance(phrase, str) for phrase in phrases):
            raise InputError(f"protect must be words or phrases, as in 'refund,top up'; got {self.protect!r:.80}")
        object.__setattr__(self, "protect", tuple(sorted({phrase.strip() for phrase in phrases} - {""})))
        for name in ("synonyms", "vectors", "masked_model"):
            if (source := getattr(self, name)) is not None:
                if not isinstance(source, str | os.PathLike) or not source:
                    raise InputError(f"{name} must be a path or a name, got {source!r:.80}")
                object.__setattr__(self, name, os.fspath(source))
        if self.corpus is not None and not isinstance(self.corpus, Corpus):
            object.__setattr__(self, "corpus", Corpus(**self.corpus))

    def __or__(self, other: Words) -> Words:
        """The protected words of both, and each source that either has set."""
        sources = {}
        for name in (field.name for field in fields(self) if field.name != "protect"):
            mine, theirs = getattr(self, name), getattr(other, name)
            if mine and theirs and mine != theirs:
                raise InputError(f"cannot join policies that differ in their {name}, {mine} and {theirs}")
            sources[name] = mine or theirs
        return Words(self.protect + other.protect, **sources)
