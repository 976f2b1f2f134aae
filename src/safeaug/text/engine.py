"""Applies a policy to strings, or to tagged sentences."""

from dataclasses import replace
from typing import Any

from safeaug.core.policy import Policy
from safeaug.text.ops import OPS
from safeaug.text.sentence import Plain, Tagged, protected
from safeaug.text.sources import check
from safeaug.text.tfidf import statistics

_CHUNK = 512  # Only so many texts are held as tokens at once.


def augment(policy: Policy, examples: list[Any], *, tagged: bool = False, **key: Any) -> list[Any]:
    """One copy of each string, or if `tagged` of each pair (tokens, tags). `key` is as for calling a policy."""
    check(policy)
    words, out = policy.words, list(examples)
    if words.corpus is None and "tfidf" in policy.sampler.ops:
        words = replace(words, corpus=statistics(example[0] if tagged else example.split() for example in out))
    kind, protect = Tagged if tagged else Plain, protected(words.protect)
    for op, drawn in policy.sampler.turns(len(out), **key):
        for start in range(0, len(drawn), _CHUNK):
            chunk = drawn[start : start + _CHUNK]
            batch = [kind(out[row], magnitude, int(spare * 2.0**53), protect) for row, magnitude, spare in chunk]
            OPS[op].emit(batch, words)
            for (row, _, _), sentence in zip(chunk, batch, strict=True):
                out[row] = sentence.result()
    return out
