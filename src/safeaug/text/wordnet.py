"""Reads WordNet's database files, and parses an entry only when it is first asked for."""

import os
import sys
import zipfile
from collections import defaultdict
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from safeaug.text.inflection import ROOTS, inflect, stems
from safeaug.text.tokens import Memo

_FILES = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}
_ENDINGS = {"n": ("", "s"), "v": ("", "s", "ed", "ing"), "a": ("", "er", "est"), "r": ("", "er", "est")}
_KEY_TYPES = {"1": "n", "2": "v", "3": "a", "4": "r", "5": "a"}
_NLTK_NAMES = ("wordnet", "wordnet.zip")
_ANTONYM, _SIMILAR, _PERTAINS, _USAGE = "!", "&", "\\", ";u"
_COMMON = 0.35  # The least chance that a word is used in the sense whose synonyms it gets.
_MUTUAL = 0.15  # The least chance that both it and its synonym would be read in that sense.
_NEXT = 0.6  # A likelier sense has this share of the likeliest one's uses.
_RARE = 3  # A word seen more often than this in WordNet's tagged texts gets no synonym that was never seen there.
# Past tenses that WordNet does not list, being the same as the verb.
_UNCHANGED = ("cast", "cost", "hurt", "read", "spread", "burst", "thrust", "shed")

Place = tuple[str, str]
"""A synset's part of speech and offset."""


class Synset(NamedTuple):
    words: list[str]
    pointers: tuple[str, ...]
    """Four fields for each: its symbol, an offset, a part of speech, and the words that it joins."""
    satellite: bool
    topic: str
    """The number of its lexicographer file, such as that of persons or of verbs of motion."""

    def follow(self, symbol: str) -> list[Place]:
        row = self.pointers
        if symbol not in row:
            return []
        return [(row[at + 2].replace("s", "a"), row[at + 1]) for at in range(0, len(row), 4) if row[at] == symbol]


class Reading(NamedTuple):
    """A word as a lemma of some part of speech, with an ending; and the lemma's senses, with how often each is used."""

    lemma: str
    part: str
    ending: str
    senses: dict[str, int]
    uses: int


def installed() -> Path | None:
    """Where WordNet lies, among the places in which its own tools, the package managers and NLTK put it."""
    named = [Path(os.environ[name]) for name in ("WNSEARCHDIR", "WNHOME") if os.environ.get(name)]
    shares = [Path(prefix, "share") for prefix in (sys.prefix, "/usr", "/usr/local")]
    brewed = [Path(prefix, "opt/wordnet") for prefix in ("/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew")]
    chosen = [Path(folder) for folder in os.environ.get("NLTK_DATA", "").split(os.pathsep) if folder]
    homes = (os.path.expanduser("~"), os.environ.get("APPDATA"), sys.prefix, Path(sys.prefix, "lib"), *shares)  # noqa: PTH111
    nltk = [Path(home, "nltk_data") for home in homes if home]
    places = [
        *named,
        *(folder / "corpora" / name for folder in chosen for name in _NLTK_NAMES),
        *(share / name for share in shares for name in ("wordnet", "wordnet-3.0/dict")),
        *brewed,
        Path("/usr/local/WordNet-3.0"),
        *(folder / "corpora" / name for folder in nltk for name in _NLTK_NAMES),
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
        files = _read(path)
        self._data = {part: files[f"data.{name}"] for part, name in _FILES.items()}
        self._index: dict[str, dict[str, str]] = {}
        self._lemmas: dict[tuple[str, str], list[str]] = {}
        self._forms: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._counts: dict[str, list[str]] = defaultdict(list)
        for part, name in _FILES.items():
            self._index[part] = dict(line.split(" ", 1) for line in _lines(files[f"index.{name}"]))
            for form, *lemmas in map(str.split, _lines(files[f"{name}.exc"])):
                self._lemmas[form, part] = lemmas
                for lemma in lemmas:
                    self._forms[lemma, part].append(form)
            for lemma in islice(reversed(self._index[part]), 1):
                if not all(self._data[part].startswith(at.encode(), int(at)) for at in self._senses(lemma, part)):
                    raise ValueError(f"index.{name} does not match data.{name}; were its line ends converted?")
        for line in _lines(files["cntlist.rev"]):
            lemma, _, rest = line.partition("%")
            self._counts[lemma].append(rest)
        compounds = (lemma for part in "nv" for lemma in self._index[part] if "_" in lemma)
        self._openers = {lemma.partition("_")[0] for lemma in compounds}
        self._synset = lru_cache(1 << 16)(self._parse)
        self.readings, self.antonyms, self.kinds = Memo(self._readings), Memo(self._antonyms), Memo(self._kinds)

    def _parse(self, part: str, offset: str) -> Synset:
        data, start = self._data[part], int(offset)
        fields = data[start : data.find(b"|", start)].decode(errors="replace").split()
        end = 4 + 2 * int(fields[3], 16)
        pointers = tuple(fields[end + 1 : end + 1 + 4 * int(fields[end])])
        return Synset([word.partition("(")[0] for word in fields[4:end:2]], pointers, fields[2] == "s", fields[1])

    def _senses(self, lemma: str, part: str) -> dict[str, int]:
        """The offsets of a lemma's synsets, the commonest first, with their counts in WordNet's tagged texts."""
        fields = self._index[part][lemma].split()
        offsets = fields[-int(fields[1]) :]
        senses = dict.fromkeys(offsets, 0)
        for key, rank, count in map(str.split, self._counts.get(lemma, ())):
            if _KEY_TYPES[key[0]] == part and 0 < int(rank) <= len(offsets):
                senses[offsets[int(rank) - 1]] = int(count)
        return senses

    def _readings(self, word: str) -> list[Reading]:
        """Every way to read a word, the likeliest first."""
        found, regular = [], [(word, ""), *stems(word)]
        for part, endings in _ENDINGS.items():
            guesses, index = regular, self._index[part]
            if lemmas := self._lemmas.get((word, part)):
                guesses = regular + [(lemma, _irregular_ending(word, part)) for lemma in lemmas]
            for lemma, ending in guesses:
                if lemma in index and ending in endings:
                    senses = self._senses(lemma, part)
                    found.append(Reading(lemma, part, ending, senses, sum(senses.values())))
        return sorted(found, key=attrgetter("uses"), reverse=True)

    def is_special(self, word: str) -> bool:
        """Whether a word's likeliest sense is a name, or of marked usage, as slang and slurs are."""
        for lemma, part, _, senses, _ in self.readings[word][:1]:
            synset = self._synset(part, next(iter(senses)))
            return lemma not in synset.words or _USAGE in synset.pointers
        return False

    def _kinds(self, word: str) -> frozenset[tuple[str, str]]:
        """The topics of a word's likelier senses, each with the word's ending."""
        chances = _chances(self.readings[word])
        least = _NEXT * max((chance for _, _, chance in chances), default=0)
        likely = ((way, offset) for way, offset, chance in chances if chance >= least)
        return frozenset((self._synset(way.part, offset).topic, way.ending) for way, offset in likely)

    def is_compound(self, first: str, second: str) -> bool:
        """Whether two words name one thing, as "exchange rates" do."""
        if first not in self._openers:
            return False
        nouns, verbs = self._index["n"], self._index["v"]
        return any((pair := f"{first}_{root}") in nouns or pair in verbs for root in ROOTS[second])

    def synonyms(self, word: str, parts: str = "nvar") -> list[str]:
        """Single words, inflected as `word` is, that share a sense which is likely for both, among those `parts`.

        So a word of many meanings, such as "take", has none. Names, slang and slurs have none either.
        """
        attested: list[str] = []
        others: list[str] = []
        readings = [way for way in self.readings[word] if way.part in parts]
        rare = sum(way.uses for way in readings) <= _RARE
        for (old, part, ending, _, _), offset, chance in _chances(readings):
            if chance < _COMMON or _USAGE in (synset := self._synset(part, offset)).pointers:
                continue
            for lemma in synset.words:
                if lemma == old or len(lemma) < 3 or not (lemma.isalpha() and lemma.islower()):
                    continue
                if (rare or lemma in self._counts) and (form := self._inflected(lemma, part, ending)):
                    for way, sense, mutual in _chances(self.readings[form]):
                        if (way.part, sense) == (part, offset) and chance * mutual >= _MUTUAL:
                            (attested if way.senses[sense] else others).append(form)
        found = attested or (others if rare else [])
        return list(dict.fromkeys(found)) if found and not self.is_special(word) else []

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


def _lines(content: bytes) -> list[str]:
    """Those of a file's lines that are neither blank nor, being indented, its licence."""
    return [line for line in content.decode(errors="replace").splitlines() if line[:1].strip()]


def _chances(readings: list[Reading]) -> list[tuple[Reading, str, float]]:
    """Each sense of each reading, with its share of the word's uses. Its rank stands in where there are no counts."""
    uses = [
        (way, offset, count + 1 / rank)
        for way in readings
        for rank, (offset, count) in enumerate(way.senses.items(), 1)
    ]
    total = sum(count for _, _, count in uses)
    return [(way, offset, count / total) for way, offset, count in uses]


def _irregular_ending(form: str, part: str) -> str:
    """The regular ending for which an irregular form stands."""
    if part == "v":
        return "ing" if form.endswith("ing") else "s" if form.endswith("s") else "ed"
    return "s" if part == "n" else "est" if form.endswith("st") else "er"
