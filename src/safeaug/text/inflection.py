"""The regular endings of English words."""

import re

from safeaug.text.tokens import Memo

ENDINGS = ("s", "ed", "ing", "er", "est", "ly")
_CONSONANT_Y = re.compile(r"[^aeiou]y$")
_CLASS = re.compile(r"(?<=...)(?:(?<![siu])s|ed|ing|(?<!l)ly|(?<=al|ul)ly|est|)$")


def inflect(stem: str, ending: str) -> str:
    """`stem` with one of `ENDINGS`, or none. A doubled consonant, as in "stopped", counts as irregular."""
    if not ending:
        return stem
    if ending != "ing" and _CONSONANT_Y.search(stem):
        return stem[:-1] + ("ies" if ending == "s" else "i" + ending)
    if ending == "s" and stem.endswith(("s", "x", "z", "ch", "sh")):
        return stem + "es"
    if stem.endswith("e") and (ending[0] == "e" or (ending == "ing" and not stem.endswith(("ee", "oe", "ye")))):
        return stem[:-1] + ending
    return stem + ending


def stems(word: str) -> list[tuple[str, str]]:
    """Every stem and ending that give `word`, be the stem a word or not."""
    found = []
    for ending in filter(word.endswith, ENDINGS):
        rest = word.removesuffix(ending)
        guesses = dict.fromkeys((rest, rest + "e", rest[:-1], rest[:-1] + "y", rest[:-2] + "y"))
        found += [(stem, ending) for stem in guesses if len(stem) > 1 and inflect(stem, ending) == word]
    return found


def _roots(word: str) -> frozenset[str]:
    """`word`, and whatever it might be a regular form of."""
    found = [stem for stem, _ in stems(word)]
    return frozenset([word, *found, *(stem[:-1] for stem in found if stem[-1] == stem[-2])])


ROOTS = Memo(_roots)


def ending_of(word: str) -> str:
    """The ending that `word` seems to have, which a substitute should share."""
    found = _CLASS.search(word)
    return found[0] if found else ""
