"""Whether one word would reverse another."""

import re
from collections import defaultdict

from safeaug.text.english import SIDES
from safeaug.text.inflection import ROOTS
from safeaug.text.tokens import Memo
from safeaug.text.wordnet import WordNet

_NEGATED = re.compile(r"(?:un|in|im|il|ir|dis|non|mis|anti|de|ab|a(?=[^aeiou].{4}))-?(.{3,})|(.{3,})less(?:ly|ness)?")
_DENIES = re.compile(r"^(un(?!der|i[^mn])|non)|..less(ly|ness)?$")
_OPPOSED: dict[str, set[str]] = defaultdict(set)
for _group in SIDES:
    for _side in _group:
        for _word in _side:
            _OPPOSED[_word].update(*(other for other in _group if other is not _side))


def _opposites(word: str) -> frozenset[str]:
    """Those of the built-in list, and what is left without a negative affix: "happy" of "unhappy"."""
    found = {other for root in ROOTS[word] for other in _OPPOSED.get(root, ())}
    if negated := _NEGATED.fullmatch(word):
        found |= ROOTS[negated[1]] if negated[1] else {negated[2], negated[2] + "ful"}
    return frozenset(found)


_OPPOSITES = Memo(_opposites)


def opposed(one: str, other: str, wordnet: WordNet | None) -> bool:
    """Whether two words in lower case are opposites, in any inflection."""
    if not (_OPPOSITES[one].isdisjoint(ROOTS[other]) and _OPPOSITES[other].isdisjoint(ROOTS[one])):
        return True
    if one.endswith("ly") and other.endswith("ly") and wordnet:  # WordNet opposes far more adjectives than adverbs.
        return any(_antonyms(root, stem, wordnet) for root in ROOTS[one] for stem in ROOTS[other])
    return wordnet is not None and _antonyms(one, other, wordnet)


def _antonyms(one: str, other: str, wordnet: WordNet) -> bool:
    if not (antonyms := wordnet.antonyms[one]):
        return False
    return not antonyms.isdisjoint(ROOTS[other]) or any(way.lemma in antonyms for way in wordnet.readings[other])


def judges(word: str) -> bool:
    """Whether a word praises, blames or denies, as far as its affixes and the built-in list tell."""
    return bool(_DENIES.search(word)) or any(not side.isdisjoint(ROOTS[word]) for side in SIDES[0])
