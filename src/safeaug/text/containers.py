"""Takes texts out of the caller's container, and puts the copies into one of the same type."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from safeaug.core.errors import InputError
from safeaug.core.policy import Policy
from safeaug.text.engine import augment

_ROWS = list | tuple | np.ndarray


def apply(policy: Policy, texts: Any, *labels: Any, **key: Any) -> Any:
    """What calling a text policy does; see `Policy.__call__`."""
    items = [texts] if isinstance(texts, str) else _items(texts, "texts")
    if items and isinstance(items[0], _ROWS):
        return _apply_tagged(policy, texts, labels, key)
    out = _like(texts, augment(policy, _strings(items, "text"), **key))
    return (out, *labels) if labels else out


def token_lists(texts: Any, what: str) -> Iterator[list[str]]:
    """The tokens of each of `texts`, which are strings or lists of tokens."""
    for at, text in enumerate(_items(texts, what)):
        yield text.split() if isinstance(text, str) else _tokens(text, f"text {at} of {what}")


def _tokens(row: Any, what: str) -> list[str]:
    return _strings(_items(row, what), f"in {what}, token")


def _apply_tagged(policy: Policy, sentences: Any, labels: Sequence[Any], key: dict[str, Any]) -> Any:
    tokens = [_tokens(row, f"sentence {at}") for at, row in enumerate(sentences)]
    if len(labels) > 1:
        raise InputError(f"lists of tokens take one set of tags, got {len(labels)}")
    tags = [["O"] * len(row) for row in tokens]
    if not labels and all(len(row) == 2 for row in tokens) and any(" " in row[0] for row in tokens):
        raise InputError("these look like pairs of a text and a label; call policy(texts, labels) with two lists")
    if labels:
        tags = [_items(row, f"the tags of sentence {at}") for at, row in enumerate(_items(labels[0], "tags"))]
        if list(map(len, tags)) != list(map(len, tokens)):
            raise InputError("every sentence needs a list of tags, with one tag for each token")
        if not all(isinstance(tag, str) for row in tags for tag in row):
            raise InputError("tags must be names such as 'B-PER', since numbers do not show where a span ends")
    pairs = augment(policy, list(zip(tokens, tags, strict=True)), tagged=True, **key)
    out = [
        _like(given, [_like(row, pair[side]) for row, pair in zip(given, pairs, strict=True)])
        for side, given in enumerate((sentences, *labels))
    ]
    return tuple(out) if labels else out[0]


def _items(container: Any, what: str) -> list[Any]:
    if isinstance(container, list | tuple):
        return list(container)
    if getattr(container, "ndim", None) == 1 and hasattr(container, "tolist"):
        return container.tolist()
    raise InputError(f"{what} must be a list, tuple, 1-D array or Series, got {type(container).__name__}")


def _strings(items: list[Any], what: str) -> list[str]:
    for at, item in enumerate(items):
        if not isinstance(item, str):
            raise InputError(f"{what} {at} is {item!r:.40}, not a string; drop missing ones, or fill them with ''")
    return items


def _like(container: Any, items: list[Any]) -> Any:
    if isinstance(container, list):
        return items
    if isinstance(container, str):
        return items[0]
    if isinstance(container, tuple):
        return tuple(items)
    if isinstance(container, np.ndarray):
        if container.dtype.kind == "O":
            return np.fromiter(items, dtype=object, count=len(items))
        return np.array(items, dtype=container.dtype if container.dtype.kind == "T" else str)  # A copy may be longer.
    import pandas as pd

    dtype = "category" if container.dtype == "category" else container.dtype  # The old categories would not do.
    if isinstance(container, pd.Series):
        return pd.Series(items, index=container.index, name=container.name, dtype=dtype)
    return pd.Index(items, dtype=dtype) if isinstance(container, pd.Index) else pd.array(items, dtype=dtype)
