"""Near-duplicate texts, found by MinHash (Broder 1997) in time that is linear in their number."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from safeaug.core.keys import derive

_THRESHOLDS = 0.65, 0.8, 0.9, 1.0  # Of Jaccard's similarity. One word changed in ten leaves about 0.7.
_SOURCE = 0.5
_LARGEST_SHARE, _SMALL_GROUP = 0.1, 10
_SHINGLE, _MOST_CHARACTERS = 4, 2000
_BANDS, _HASHES = 24, 3
_CHUNK = 1 << 16


def near_duplicates(texts: Sequence[str]) -> np.ndarray:
    """A group number for each text. Letter case, spacing and punctuation do not count.

    Texts made from one template are all alike, so the threshold rises within any group that holds much of the data.

    >>> near_duplicates(["Where is my new card?", "Can I pay by phone?", "where is my new card now"]).tolist()
    [0, 1, 0]
    """
    first, second, similarity = _alike(texts)
    near, crowded = np.zeros(len(first), bool), np.ones(len(texts), bool)
    for threshold in _THRESHOLDS:
        near = np.where(crowded[first] & crowded[second], similarity >= threshold, near)
        graph = sparse.coo_array((similarity[near], (first[near], second[near])), shape=(len(texts),) * 2)
        groups = connected_components(graph, directed=False)[1]
        crowded = np.bincount(groups)[groups] > max(_SMALL_GROUP, _LARGEST_SHARE * len(texts))
    return groups


def sources(own: Sequence[str], extra: Sequence[str]) -> list[tuple[int, int]]:
    """Pairs of an `extra` text and one of `own` that it seems to be an edit of."""
    first, second, similarity = _alike([*own, *extra], among=len(own))
    near = (similarity >= _SOURCE) & (first < len(own)) & (second >= len(own))
    return list(zip((second[near] - len(own)).tolist(), first[near].tolist(), strict=True))


def _alike(texts: Sequence[str], among: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Likely pairs, the earlier text first, and their similarity.

    Of texts that share a band of hashes, each is paired with the one before it, and with the last before it that is
    `among` the first so many.
    """
    shingles, count = _shingles(texts), len(texts)
    values, found = shingles.indices.astype(np.uint32), []
    for band in range(_BANDS):
        keys = np.zeros(count, np.uint64)
        for number in range(_HASHES):
            scrambled = values * np.uint32(derive(band, number) % 2**32 | 1)
            keys = keys * np.uint64(1_000_000_007) + np.minimum.reduceat(scrambled, shingles.indptr[:-1])
        order, places = np.argsort(keys, kind="stable"), np.arange(count)
        for earlier in (np.maximum(places - 1, 0), np.maximum.accumulate(np.where(order < among, places, 0))):
            same = (keys[order[earlier]] == keys[order]) & (earlier < places)
            found.append(order[earlier[same]] * count + order[same])
    first, second = np.divmod(np.unique(np.concatenate(found)), count)
    chunks = np.split(np.arange(len(first)), range(_CHUNK, len(first), _CHUNK))
    shared = np.concatenate([(shingles[first[at]] * shingles[second[at]]).sum(1) for at in chunks])
    sizes = np.diff(shingles.indptr)
    return first, second, shared / (sizes[first] + sizes[second] - shared)


def _shingles(texts: Sequence[str]) -> sparse.csr_array:
    """For each text, marks of the hashes of its runs of a few characters; at least one."""
    plain = [f" {_plain(text)} ".ljust(_SHINGLE) for text in texts]
    codes = np.frombuffer("".join(plain).encode("utf-32-le", "surrogatepass"), np.uint32)
    hashes = np.zeros(len(codes) - _SHINGLE + 1, np.uint32)
    for offset in range(_SHINGLE):
        hashes = (hashes + codes[offset : offset + len(hashes)]) * np.uint32(0x9E3779B1)
        hashes ^= hashes >> 15
    owners = np.repeat(np.arange(len(plain), dtype=np.int32), [len(text) for text in plain])
    inside = owners[: len(hashes)] == owners[_SHINGLE - 1 :]
    places = owners[: len(hashes)][inside], (hashes[inside] >> 2).astype(np.int32)
    return sparse.csr_array((np.ones(len(places[0]), bool), places), shape=(len(plain), 1 << 30))


def _plain(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text[:_MOST_CHARACTERS]).casefold()
    return " ".join(re.sub(r"[!-/:-@\[-`{-~\u2010-\u2027]", "", folded).split()) or folded
