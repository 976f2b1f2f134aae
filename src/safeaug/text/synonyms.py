"""The synonyms that suit a word where it stands, from WordNet or from a file in PPDB's format."""

import gzip
from collections import defaultdict
from functools import partial
from pathlib import Path

from safeaug.text.english import BEFORE_NOUNS, BEFORE_VERBS
from safeaug.text.opposites import opposed
from safeaug.text.sentence import Sentence
from safeaug.text.tokens import TOKENS, Memo, is_content
from safeaug.text.wordnet import WordNet


class Thesaurus:
    """The `paraphrases` if there are any, else WordNet's synonyms. WordNet also knows antonyms and compounds."""

    def __init__(self, wordnet: WordNet | None, paraphrases: dict[str, list[str]] | None = None) -> None:
        self.wordnet, self._paraphrases = wordnet, paraphrases
        self._anywhere, nominal, verbal = (Memo(partial(self._find, parts=parts)) for parts in ("nvar", "na", "vr"))
        self._after = dict.fromkeys(BEFORE_NOUNS, nominal) | dict.fromkeys(BEFORE_VERBS, verbal)

    def _find(self, word: str, parts: str) -> list[str]:
        if self._paraphrases is None and self.wordnet:
            found = self.wordnet.synonyms(word, parts)
        else:
            found = (self._paraphrases or {}).get(word, [])
        return [new for new in found if new != word and is_content(new) and not opposed(word, new, self.wordnet)]

    def synonyms(self, sentence: Sentence, at: int) -> list[str]:
        """The word before hints at the part of speech."""
        tokens = sentence.tokens
        found = self._after.get(tokens[at - 1].lower() if at else "", self._anywhere)[TOKENS[tokens[at]].key]
        return [] if found and in_compound(sentence, at, self.wordnet) else found


def in_compound(sentence: Sentence, at: int, wordnet: WordNet | None) -> bool:
    """Whether a word is a part of a compound, such as "credit card", which a substitute would break."""
    before, word, after = map(sentence.key, (at - 1, at, at + 1))
    return wordnet is not None and (wordnet.is_compound(before, word) or wordnet.is_compound(word, after))


def read_paraphrases(path: Path) -> dict[str, list[str]]:
    """The pairs of single words in lines of `[tag] ||| word ||| paraphrase ||| features ||| alignment ||| relation`.

    Where a line names the relation, it must be Equivalence: PPDB also holds opposites and loosely related words.
    """
    found: dict[str, dict[str, None]] = defaultdict(dict)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as lines:
        for line in lines:
            fields = [field.strip() for field in line.split("|||")]
            if len(fields) > 2 and fields[5:] in ([], ["Equivalence"]) and " " not in fields[1] + fields[2]:
                found[fields[1].lower()][fields[2].lower()] = None
    if not found:
        raise ValueError("it has no line such as '[NN] ||| film ||| movie'")
    return {word: list(others) for word, others in found.items()}
