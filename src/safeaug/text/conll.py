"""CoNLL files: a token to a line, its tags in further columns, and a blank line after each sentence."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from os import PathLike
from pathlib import Path

from safeaug.core.errors import InputError
from safeaug.core.paths import expanded
from safeaug.table.opening import opened, reading, suffix

SUFFIXES = (".conll", ".conllu", ".iob", ".iob2", ".bio")
MAX_CHARACTERS = 100_000_000

_DOCUMENT = "-DOCSTART-"
_NUMBER = re.compile(r"\d+([-.]\d+)?")
_ENTITY = re.compile(r"(?:^|=)[BIESLU]-.")
_CHUNKS = {"B-NP", "I-NP"}
_SETTING = re.compile(r"#\s*[\w. ]+\s=(\s|$)")
_UNIVERSAL_WIDTH, _UPOS = 10, 3

Row = tuple[str, ...]


@dataclass(frozen=True)
class Layout:
    """What parts a file's columns, and which of them hold the token and the tag."""

    separator: str = "\t"
    token: int = 0
    tag: int = -1
    universal: bool = False
    """Whether the columns are the ten of CoNLL-U."""
    entities: tuple[int, ...] = ()
    """The columns that mark spans, other than chunks."""


@dataclass(frozen=True)
class Sentence:
    """A row of cells for each line, and the comments and `-DOCSTART-` lines `above` them."""

    rows: tuple[Row, ...]
    layout: Layout = Layout()
    above: tuple[str, ...] = ()

    @property
    def words(self) -> list[Row]:
        """The rows, without CoNLL-U's multiword ranges and empty nodes."""
        return [row for row in self.rows if not self.layout.token or row[0].isdecimal()]

    @property
    def tokens(self) -> list[str]:
        return [row[self.layout.token] for row in self.words]

    @property
    def tags(self) -> list[str]:
        """All O in a file of tokens alone."""
        return [row[self.layout.tag] if len(row) > 1 else "O" for row in self.words]

    @property
    def marks(self) -> list[str]:
        """The tags, with a word in any column's span marked as in one."""
        columns = self.layout.entities
        if columns in ((), (self.layout.tag,)):
            return self.tags
        return ["B-ANY" if any(_ENTITY.search(row[at]) for at in columns) else "O" for row in self.words]


def is_conll(data: object) -> bool:
    """Whether `data` is the name, with or without .gz, of a CoNLL file."""
    return isinstance(data, str | PathLike) and suffix(Path(data)) in SUFFIXES


def read_conll(path: str | PathLike[str]) -> list[Sentence]:
    """The sentences of a file whose columns are parted by tabs, or else by spaces.

    The token is in the first column, or in the second if the first numbers the lines. The tag is CoNLL-U's UPOS, or
    else in the last column with tags such as B-PER, chunks coming after entities, or else in the last column.
    """
    path = expanded(path)
    lines = [line.rstrip(" \t") for line in _text(path).split("\n")]
    plain = next((line for line in lines if line and not line.startswith(("#", _DOCUMENT))), None)
    if plain is None:
        raise InputError(f"{path} has no tokens; give a token to a line, and a blank line after each sentence")
    separator = "\t" if "\t" in plain else " "
    found = list(_sentences(lines, separator, len(_cells(plain, separator)), path))
    layout = _layout([sentence.rows for sentence in found], separator, path)
    return [replace(sentence, layout=layout) for sentence in found]


def write_conll(sentences: Iterable[Sentence], path: str | PathLike[str]) -> None:
    """Write the sentences, each in its own layout."""
    with Path(path).open("w", encoding="utf-8", newline="\n") as file:
        for sentence in sentences:
            file.write("\n".join([*sentence.above, *map(sentence.layout.separator.join, sentence.rows), "\n"]))


def _text(path: Path) -> str:
    with reading(path), opened(path) as file:
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path} has more than {MAX_CHARACTERS:,} characters; give a part of it")
    return text


def _cells(line: str, separator: str) -> Row:
    """Not by `split()`, since a token may be a no-break space."""
    return tuple(line.split("\t") if separator == "\t" else filter(None, line.replace("\t", " ").split(" ")))


def _sentences(lines: Sequence[str], separator: str, width: int, path: Path) -> Iterator[Sentence]:
    above: list[str] = []
    for filled, block in groupby(enumerate(lines, 1), key=lambda numbered: bool(numbered[1])):
        rows: list[Row] = []
        for number, line in block if filled else ():
            cells = _cells(line, separator)
            if line.startswith(_DOCUMENT) and not rows:
                above += [line, ""]
            elif line.startswith("#") and not rows and (len(cells) != width or _SETTING.match(line)):
                above.append(line)
            elif len(cells) == width:
                rows.append(cells)
            else:
                raise InputError(
                    f"line {number:,} of {path} has {len(cells)} columns, and the first token's has {width}: "
                    f"{line!r:.80}; part the columns of every line by {'tabs' if separator != ' ' else 'spaces'}"
                )
        if rows:
            yield Sentence(tuple(rows), above=tuple(above))
            above = []


def _layout(sentences: list[tuple[Row, ...]], separator: str, path: Path) -> Layout:
    rows = [row for sentence in sentences for row in sentence]
    width = len(rows[0])
    if width > 1 and all(row[0] == "O" or _ENTITY.match(row[0]) for row in rows):
        raise InputError(f"the first column of {path} holds tags; put the tokens first")
    token = int(width > 2 and all(_NUMBER.fullmatch(row[0]) for row in rows))
    values = {at: {row[at] for row in rows} for at in range(token + 1, width)}
    spans = [at for at, cells in values.items() if any(map(_ENTITY.search, cells))]
    entities = tuple(at for at in spans if values[at].isdisjoint(_CHUNKS))
    universal = bool(token) and width == _UNIVERSAL_WIDTH
    return Layout(separator, token, _UPOS if universal else (entities or spans or [-1])[-1], universal, entities)
