"""Telling which kind of data the user gave."""

from os import PathLike
from pathlib import Path
from typing import Any

from safeaug.core.errors import InputError
from safeaug.jobs.modalities import IMAGES, TABLE, Modality, Text
from safeaug.table.files import is_table
from safeaug.table.opening import suffix


def modality_of(
    data: Any, *, target: str | None = None, group: str | None = None, text: str | None = None, **words: Any
) -> Modality:
    """What kind of data this is. `text` names a column of texts, or is "none"; `words` are options of text policies."""
    words = {name: value for name, value in words.items() if value is not None}
    if text is not None and str(text).lower() != "none":
        return Text(text, words)
    found = _found(data, target, group, may_be_text=text is None)
    if isinstance(found, Text):
        return Text(None, words)
    if words:
        option = next(iter(words)).replace("_", "-")
        raise InputError(f"--{option} is for text, and this is {found.name} data; leave it out, or use --text")
    return found


def _found(data: Any, target: str | None, group: str | None, may_be_text: bool) -> Modality:
    if isinstance(data, str | PathLike) and not is_table(path := Path(data)):
        from safeaug.text.conll import is_conll

        return Text() if (suffix(path) == ".txt" or is_conll(path)) and not path.is_dir() else IMAGES
    from safeaug.table.given import start
    from safeaug.table.read import holds_rows
    from safeaug.text.read import holds_texts

    try:
        data = start(data)
    except InputError:
        return IMAGES  # Its reader reports a damaged table in the same words, and a folder may be named like one.
    if may_be_text and holds_texts(data, target, group):
        return Text()
    return TABLE if holds_rows(data) else IMAGES
