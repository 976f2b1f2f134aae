"""Reads WordNet's database files. They are sorted, so each look-up is a bisection and nothing is parsed ahead."""

import os
import sys
import zipfile
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from safeaug.text.inflection import inflect, stems
from safeaug.text.tokens import Memo

_FILES = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}
_ENDINGS = {"n": ("", "s"), "v": ("", "s", "ed", "ing"), "a": ("", "er", "est"), "r": ("",)}
_KEY_TYPES = {"1": "n", "2": "v", "3": "a", "4": "r", "5": "a"}
_ANTONYM, _SIMILAR, _PERTAINS, _USAGE = "!", "&", "\\", ";u"
_COMMON = 1 / 3  # A sense is common if it is used this often, as a share of the word's first sense.
_CLEAR = 3  # A part of speech is clear if it is this many times as frequent as any other.
_RARE = 3
# Past tenses that WordNet does not list, being the same as the verb.
_UNCHANGED = ("cast", "cost", "hurt", "read", "spread", "burst", "thrust", "shed")

Place = tuple[str, str]
"""A synset's part of speech and offset."""


class Synset(NamedTuple):
    words: tuple[str, ...]
    pointers: tuple[tuple[str, Place], ...]
    satellite: bool

    def follow(self, symbol: str) -> list[Place]:
        return [place for kind, place in self.pointers if kind == symbol]


class Reading(NamedTuple):
    """A word as a lemma of some part of speech, with an ending; and the lemma's senses, with how often each is used."""

    lemma: str
    part: str
    ending: str
    senses: dict[str, int]

    @property
    def uses(self) -> int:
        return sum(self.senses.values())


def installed() -> Path | None:
    """Where WordNet lies, among the places in which its own tools, the package managers and NLTK put it."""
    named = [Path(os.environ[name]) for name in ("WNSEARCHDIR", "WNHOME") if os.environ.get(name)]
    shares = [Path(prefix, "share") for prefix in (sys.prefix, "/usr", "/usr/local")]
    brewed = [Path(prefix, "opt/wordnet") for prefix in ("/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew")]
    nltk = [Path(folder) for folder in os.environ.get("NLTK_DATA", "").split(os.pathsep) if folder]
    homes = (os.path.expanduser("~"), os.environ.get("APPDATA"), sys.prefix, Path(sys.prefix, "lib"), *shares)  # noqa: PTH111
    nltk += [Path(home, "nltk_data") for home in homes if home]
    places = [
        *named,
        *(share / name for share in shares for name in ("wordnet", "wordnet-3.0/dict")),
        *brewed,
        Path("/usr/local/WordNet-3.0"),
        *(folder / "corpora" / name for folder in nltk for name in ("wordnet", "wordnet.zip")),
    ]
    holders = ("index.noun", "dict/index.noun")
    return next((p for p in places if os.path.isfile(p) or any(os.path.isfile(p / h) for h in holders)), None)  # noqa: PTH113


def _read(path: Path) -> dict[str, bytes]:
    """The database files, by name, from a folder, its `dict` folder, or anywhere in a zip."""
    needed = [f"{kind}.{name}" for name in _FILES.values() for kind in ("index", "data")]
    wanted = [*needed, "cntlist.rev", *(f"{name}.exc" for name in _FILES.values())]
    if path.is_dir():
        folder = path / "dict" if (path / "dict").is_dir() else path
        files = {name: (folder / name).read_bytes() for name in wanted if (folder / name).exists()}
    else:
        with zipfile.ZipFile(path) as archive:
            members = {Path(member).name: member for member in archive.namelist()}
            files = {name: archive.read(members[name]) for name in wanted if name in members}
    if missing := [name for name in needed if name not in files]:
        raise ValueError(f"it lacks WordNet's {missing[0]}")
    return dict.fromkeys(wanted, b"") | files


class WordNet:
    """Synonyms in a word's common senses, and antonyms in any."""

    def __init__(self, path: Path) -> None:
        self._files = _read(path)
        self._lemmas: dict[tuple[str, str], list[str]] = {}
        self._forms: dict[tuple[str, str], list[str]] = defaultdict(list)
        for part, name in _FILES.items():
            for form, *lemmas in filter(None, map(str.split, self._files[f"{name}.exc"].decode().splitlines())):
                self._lemmas[form, part] = lemmas
                for lemma in lemmas:
                    self._forms[lemma, part].append(form)
        self._synset = lru_cache(1 << 16)(self._parse)
        self.readings, self.antonyms = Memo(self._readings), Memo(self._antonyms)
        self.compounds = Memo(lambda pair: any(self._senses(pair, part) for part in "nv"))

    def _lines(self, name: str, prefix: str) -> Iterator[list[str]]:
        """The fields of each line of a file that starts with `prefix`."""
        data, key = self._files[name], prefix.encode(errors="replace")

        def head(at: int) -> bytes:
            start = data.rfind(b"\n", 0, at) + 1
            return data[start : start + len(key)]

        start = bisect_left(range(len(data)), key, key=head)
        while data.startswith(key, start):
            end = data.find(b"\n", start) + 1 or len(data)
            yield data[start:end].partition(b"|")[0].decode(errors="replace").split()
            start = end

    def _parse(self, part: str, offset: str) -> Synset:
        fields = next(self._lines(f"data.{_FILES[part]}", f"{offset} "))
        end = 4 + 2 * int(fields[3], 16)
        starts = range(end + 1, end + 1 + 4 * int(fields[end]), 4)
        pointers = tuple((fields[at], (fields[at + 2].replace("s", "a"), fields[at + 1])) for at in starts)
        return Synset(tuple(word.partition("(")[0] for word in fields[4:end:2]), pointers, fields[2] == "s")

    def _senses(self, lemma: str, part: str) -> dict[str, int]:
        """The offsets of a lemma's synsets, the commonest first, with their counts in WordNet's tagged texts."""
        for fields in self._lines(f"index.{_FILES[part]}", f"{lemma} "):
            tagged = self._lines("cntlist.rev", f"{lemma}%")
            counts = {int(rank): int(count) for key, rank, count in tagged if _KEY_TYPES[key[len(lemma) + 1]] == part}
            return {offset: counts.get(rank, 0) for rank, offset in enumerate(fields[-int(fields[2]) :], 1)}
        return {}

    def _readings(self, word: str) -> list[Reading]:
        """Every way to read a word, the likeliest first."""
        found = []
        for part, endings in _ENDINGS.items():
            pairs = [(stem, ending) for ending in endings for stem in stems(word, ending)]
            pairs += [(lemma, _irregular_ending(word, part)) for lemma in self._lemmas.get((word, part), ())]
            found += [
                Reading(lemma, part, end, senses) for lemma, end in pairs if (senses := self._senses(lemma, part))
            ]
        return sorted(found, key=lambda reading: -reading.uses)

    def is_name(self, word: str) -> bool:
        """Whether a word's likeliest sense is written with a capital."""
        for lemma, part, _, senses in self.readings[word][:1]:
            return lemma not in self._synset(part, next(iter(senses))).words
        return False

    def synonyms(self, word: str, parts: str = "nvar") -> list[str]:
        """Single words, inflected as `word` is, that share a sense that is common for both.

        There are none unless the word's part of speech, among `parts`, is clear. Slang and slurs are left out.
        """
        readings = [reading for reading in self.readings[word] if reading.part in parts]
        if not readings or self.is_name(word):
            return []
        best = readings[0]
        if any(other.part != best.part and _CLEAR * other.uses > best.uses for other in readings):
            return []
        attested, others = [], []
        for offset in _common(best.senses):
            synset = self._synset(best.part, offset)
            for lemma in () if synset.follow(_USAGE) else synset.words:
                if lemma == best.lemma or not (lemma.isalpha() and lemma.islower()):
                    continue
                senses = self._senses(lemma, best.part)
                if offset in _common(senses) and (form := self._inflected(lemma, best.part, best.ending)):
                    (attested if senses[offset] else others).append(form)
        return list(dict.fromkeys(attested or (others if best.uses <= _RARE else ())))

    def _inflected(self, lemma: str, part: str, ending: str) -> str | None:
        """None where the form is in doubt, as between "took" and "taken"."""
        if not ending:
            return lemma
        listed = self._forms.get((lemma, part), [])
        forms = [form for form in listed if _irregular_ending(form, part) == ending]
        if forms:
            return forms[0] if len(forms) == 1 and (ending != "ed" or forms[0][-1] in "dt") else None
        unchanged = ending == "ed" and (listed or lemma.endswith(_UNCHANGED))
        plural = part == "n" and lemma.endswith(("s", "man"))
        return None if unchanged or plural or part in "ar" else inflect(lemma, ending)

    def _antonyms(self, word: str) -> frozenset[str]:
        """The lemmas opposed to any sense of a word: directly, or through the head of a cluster of adjectives."""
        own = {(reading.part, offset) for reading in self.readings[word] for offset in reading.senses}
        own |= self._follow({place for place in own if place[0] == "r"}, _PERTAINS)
        own |= self._follow({place for place in own if self._synset(*place).satellite}, _SIMILAR)
        opposed = self._follow(own, _ANTONYM)
        opposed |= self._follow(opposed, _SIMILAR)
        return frozenset(lemma.lower() for place in opposed for lemma in self._synset(*place).words)

    def _follow(self, places: set[Place], symbol: str) -> set[Place]:
        return {target for place in places for target in self._synset(*place).follow(symbol)}


def _common(senses: dict[str, int]) -> list[str]:
    least = max(1, _COMMON * max(senses.values(), default=0))
    return [offset for rank, (offset, count) in enumerate(senses.items()) if not rank or count >= least]


def _irregular_ending(form: str, part: str) -> str:
    """The regular ending for which an irregular form stands."""
    if part == "v":
        return "ing" if form.endswith("ing") else "s" if form.endswith("s") else "ed"
    return "s" if part == "n" else "est" if form.endswith("st") else "er"
