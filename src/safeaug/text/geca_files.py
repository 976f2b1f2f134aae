"""GECA on the user's data: telling pairs from sentences and labels, and writing or showing what is new."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from safeaug.core.errors import InputError, listing
from safeaug.core.paths import expanded
from safeaug.table import given, roles
from safeaug.table.cells import find_column
from safeaug.table.files import is_table
from safeaug.table.formulas import guarded, unguarded
from safeaug.table.opening import read_lines, suffix
from safeaug.table.saving import check_room, write_table
from safeaug.text.conll import is_conll
from safeaug.text.recombination import Geca, Recombined
from safeaug.text.write import Texts, read_texts, shown, write_lines

_CLASSES = re.compile(r"(label|class|category|intent)(s|es)?([-_ ]?(name|id|text))?", re.IGNORECASE)
_HEADER = re.compile(
    rf"{_CLASSES.pattern}|(input|output|source|target|text|sentence|question|answer|query|command|action|utterance"
    r"|review|prompt)s?|src|tgt|trg|id|en|english",
    re.IGNORECASE,
)
_CHUNK, _PREVIEW_EXAMPLES, _LABEL_WORDS = 20_000, 12, 3


class _Corpus(NamedTuple):
    """Sentences, with or without classes; or, if `paired`, inputs whose labels are their outputs."""

    found: Texts
    paired: bool
    headed: bool

    @property
    def examples(self) -> Sequence[Any]:
        return list(zip(self.found.texts, self.found.labels or (), strict=True)) if self.paired else self.found.texts

    def recombined(self, geca: Geca, seed: int, notes: list[str]) -> Iterator[Recombined]:
        made = geca.stream(self.examples, labels=None if self.paired else self.found.labels, seed=seed)
        if (first := next(made, None)) is not None:
            return chain([first], made)
        notes.append("GECA found nothing new. It finds more with a window, as in geca:spans=1,window=2.")
        return made


def write(
    data: Any, geca: Geca, path: Path, *, copies: int, originals: bool, seed: int, notes: list[str], **names: Any
) -> None:
    """Write the new examples as they are made. Pairs get two columns, and a sentence the row of its template."""
    if copies != 1:
        raise InputError("geca makes new examples, not copies; leave out --copies, and cap them as in geca:limit=400")
    if path.suffix != ".txt":
        check_room(path)
    corpus = _read(data, notes, **names)
    found, made = corpus.found, corpus.recombined(geca, seed, notes)
    if not corpus.paired:
        return found.write((_rows(found, chunk) for chunk in _chunks(made)), path, originals)
    pairs = chain(corpus.examples if originals else (), (new.example for new in made))
    if path.suffix == ".txt":
        return write_lines(map("\t".join, pairs), path)
    if path.suffix == ".tsv" and not corpus.headed:
        return write_lines(("\t".join(map(guarded, pair)) for pair in pairs), path)
    return write_table((pd.DataFrame(chunk, columns=[found.column, found.target]) for chunk in _chunks(pairs)), path)


def preview(data: Any, geca: Geca, *, seed: int, notes: list[str], **names: Any) -> str:
    """A few new examples, each as edits of the example that gave its template."""
    corpus = _read(data, notes, group=None, **names)
    few = replace(geca, limit=min(geca.limit or _PREVIEW_EXAMPLES, _PREVIEW_EXAMPLES))
    examples, labels = corpus.examples, None if corpus.paired else corpus.found.labels
    as_text = " => ".join if corpus.paired else str
    return "\n\n".join(
        shown(row, labels and labels[row], as_text(examples[row]), as_text(new))
        for new, row, _ in corpus.recombined(few, seed, notes)
    )


def _rows(found: Texts, made: list[Recombined]) -> pd.DataFrame:
    origins = [f"{new.row}+{new.donor}" for new in made]
    return found.rows([new.example for new in made], [new.row for new in made], origins)


def _chunks(items: Iterable[Any]) -> Iterator[list[Any]]:
    """At least one, so that a table gets its header."""
    items = iter(items)
    yield list(islice(items, _CHUNK))
    yield from iter(lambda: list(islice(items, _CHUNK)), [])


def _read(data: Any, notes: list[str], *, target: str | None, group: str | None, column: str | None) -> _Corpus:
    if is_conll(data):
        raise InputError("geca does not keep tags aligned; give it sentences, or pairs of an input and an output")
    path = expanded(data) if isinstance(data, str | PathLike) else None
    bare = _bare_pairs(path, {target, column}) if path else None
    if bare:
        notes.append("Took the first line as an example; if it names the columns, give them to --text and --target.")
    if bare or (isinstance(data, list) and data and all(isinstance(row, tuple) and len(row) == 2 for row in data)):
        data = pd.DataFrame(bare or data, columns=["input", "output"])
    start = given.start(path) if path and not bare and is_table(path) else data
    if target is None and isinstance(start, pd.DataFrame):
        inputs = [name for name in start if roles.is_input(name) and name != group]
        if len(inputs) > 1 and roles.label_column(start, "the table") is None:
            if len(inputs) > 2:
                raise InputError(f"cannot tell which of {listing(inputs)} holds the labels or outputs; use --target")
            column = inputs[0] if column is None else find_column(start, column)
            target = next(name for name in inputs if name != column)
    found = read_texts(data, notes, target=target, group=group, column=column)
    paired = found.labels is not None and not _are_classes(found.target, found.texts, found.labels)
    if found.labels is not None and not paired:
        notes.append(f"Took the column {found.target!r} as classes, and recombined the sentences of each class.")
    return _Corpus(found, paired, not bare)


def _bare_pairs(path: Path, names: set[str | None]) -> list[list[str]] | None:
    """The lines of a file of `input<TAB>output` that has no header, as SCAN has none. Quotes in it are text."""
    if suffix(path) not in (".tsv", ".txt"):
        return None
    pairs = [line.split("\t") for line in read_lines(path)]
    if odd := [pair for pair in pairs if len(pair) != 2]:
        if 2 * len(odd) < len(pairs) and not is_table(path):
            raise InputError(f"most lines of {path} are pairs parted by a tab, but not {odd[0][0]!r:.80}; mend it")
        return None
    named = {name.casefold() for name in names if name}
    headed = any(_HEADER.fullmatch(cell.strip()) or cell.strip().casefold() in named for cell in pairs[0])
    if headed and is_table(path):
        return None
    return [[unguarded(cell) for cell in pair] for pair in pairs[all(map(_HEADER.fullmatch, pairs[0])) :]]


def _are_classes(name: str | None, texts: Sequence[str], labels: Sequence[str]) -> bool:
    """Whether the column is named like classes, or its values are single words, or short and often repeated."""
    words = [len(label.split()) for label in set(labels)]
    repeated = 2 * len(words) <= len(set(texts)) and sum(words) < _LABEL_WORDS * len(words)
    return bool(_CLASSES.fullmatch(str(name))) or max(words) == 1 or repeated
