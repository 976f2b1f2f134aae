"""Applies a policy to strings, or to tagged sentences."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from safeaug.core.plan import NOTHING
from safeaug.core.policy import Policy
from safeaug.text.ops import OPS
from safeaug.text.sentence import Plain, Tagged, protected
from safeaug.text.sources import check
from safeaug.text.tfidf import statistics

_CHUNK = 512  # Only so many texts are held as tokens at once.


def augment(policy: Policy, examples: list[Any], *, tagged: bool = False, **key: Any) -> list[Any]:
    """One copy of each string, or if `tagged` of each pair (tokens, tags). `key` is as for calling a policy."""
    check(policy)
    sampler, words, out = policy.sampler, policy.words, list(examples)
    draws = sampler.draw(len(out), **key)
    if words.corpus is None and "tfidf" in sampler.ops:
        words = replace(words, corpus=statistics(example[0] if tagged else example.split() for example in out))
    kind, protect = Tagged if tagged else Plain, protected(words.protect)
    for position in range(sampler.depth):
        magnitudes, uniforms = draws.magnitude[:, position].tolist(), draws.spare[:, position, 0].tolist()
        drew = defaultdict(list)
        for row, code in enumerate(draws.op[:, position].tolist()):
            drew[code].append(row)
        drew.pop(NOTHING, None)
        for code, rows in drew.items():
            for start in range(0, len(rows), _CHUNK):
                chunk = rows[start : start + _CHUNK]
                batch = [kind(out[row], magnitudes[row], int(uniforms[row] * 2.0**53), protect) for row in chunk]
                OPS[sampler.ops[code]].emit(batch, words)
                for row, sentence in zip(chunk, batch, strict=True):
                    out[row] = sentence.result()
    return out
