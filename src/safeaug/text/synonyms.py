"""The synonyms that suit a word where it stands, from WordNet or from a file in PPDB's format."""

import gzip
from collections import defaultdict
from functools import partial
from pathlib import Path

from safeaug.text.english import BEFORE_VERBS, DETERMINERS
from safeaug.text.opposites import opposed
from safeaug.text.sentence import Sentence
from safeaug.text.tokens import Memo, is_content
from safeaug.text.wordnet import WordNet

_PARTS_AFTER = dict.fromkeys(DETERMINERS, "na") | dict.fromkeys(BEFORE_VERBS, "vr")


class Thesaurus:
    """The `paraphrases` if there are any, else WordNet's synonyms. WordNet also knows antonyms and compounds."""

    def __init__(self, wordnet: WordNet | None, paraphrases: dict[str, list[str]] | None = None) -> None:
        self.wordnet, self._paraphrases = wordnet, paraphrases
        self._found = {parts: Memo(partial(self._find, parts=parts)) for parts in ("nvar", *_PARTS_AFTER.values())}

    def _find(self, word: str, parts: str) -> list[str]:
        if self._paraphrases is None and self.wordnet:
            found = self.wordnet.synonyms(word, parts)
        else:
            found = (self._paraphrases or {}).get(word, [])
        return [new for new in found if new != word and is_content(new) and not opposed(word, new, self.wordnet)]

    def synonyms(self, sentence: Sentence, at: int) -> list[str]:
        """The word before hints at the part of speech. A part of a compound, such as "credit card", has none."""
        before, word = sentence.key(at - 1), sentence.key(at)
        found = self._found[_PARTS_AFTER.get(before, "nvar")][word]
        if found and self.wordnet and not self._paraphrases:
            compounds = self.wordnet.compounds
            if compounds[f"{before}_{word}"] or compounds[f"{word}_{sentence.key(at + 1)}"]:
                return []
        return found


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
