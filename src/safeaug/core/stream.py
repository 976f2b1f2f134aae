"""Images too many for memory: kept in a file that the system pages in and out, and selected without being copied."""

from __future__ import annotations

import math
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from safeaug.core.errors import InputError

LARGE = 1 << 28
"""Images of more bytes than this are never copied into memory all at once."""
_CHUNK = 1 << 24


def is_large(size: int) -> bool:
    return size > LARGE


def cache_folder() -> Path:
    """Not the temporary folder, which is often in memory."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "safeaug")
    return Path(os.environ.get("SAFEAUG_CACHE") or usual).expanduser()


def room() -> int:
    """The bytes that are free for `allocate`."""
    folder = cache_folder().absolute()
    return shutil.disk_usage(next(place for place in (folder, *folder.parents) if place.exists())).free


def allocate(shape: tuple[int, ...], dtype: Any = np.uint8) -> np.ndarray:
    """As `np.empty`, but a large array maps a file without a name, which goes when the array or the program does."""
    if not is_large(size := math.prod(shape) * np.dtype(dtype).itemsize):
        return np.empty(shape, dtype)
    folder = cache_folder()
    need = f"the images need {size / 2**30:,.1f} GiB in {folder}"
    advice = "set SAFEAUG_CACHE to a folder with room, or use fewer or smaller images"
    if size > (free := room()):
        raise InputError(f"{need}, which has {free / 2**30:,.1f} GiB free; {advice}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            if hasattr(os, "posix_fallocate"):  # Else a disk that fills up later would kill us with SIGBUS.
                os.posix_fallocate(file.fileno(), 0, size)
            return np.memmap(file, dtype, "r+", shape=shape)
    except OSError as error:
        raise InputError(f"{need}, which cannot be written ({error.strerror}); {advice}") from error


def chunks(array: Any) -> Iterator[slice]:
    """Runs of rows that are small enough to work on in memory."""
    size = max(1, min(_CHUNK, LARGE) * len(array) // max(array.nbytes, 1))
    return (slice(start, start + size) for start in range(0, len(array), size))


def select(inputs: np.ndarray, rows: Any) -> np.ndarray:
    """`inputs[rows]`, without a copy if they are many images."""
    return _lazy([inputs])[rows] if _streams([inputs]) else inputs[rows]


def sample_rows(count: int, most: int, seed: int | np.random.Generator) -> np.ndarray:
    """At most `most` of `count` rows, drawn at random and sorted, so that a file is read from front to back.

    >>> sample_rows(3, most=5, seed=0).tolist(), len(set(sample_rows(100, most=60, seed=0)))
    ([0, 1, 2], 60)
    """
    return np.sort(np.random.default_rng(seed).choice(count, min(count, most), replace=False))


def concatenate(parts: Sequence[np.ndarray]) -> np.ndarray:
    """`np.concatenate`, without a copy if they are many images."""
    return cast(np.ndarray, _lazy(parts)) if _streams(parts) else np.concatenate(parts)


@dataclass(frozen=True, eq=False)
class Stream:
    """Some `rows` of `arrays` laid end to end. It stands in for an array, and indexing gives one unless it is large."""

    arrays: tuple[np.ndarray, ...]
    rows: np.ndarray
    ndim = 4

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.arrays[0].shape[1:]

    @property
    def dtype(self) -> np.dtype:
        return self.arrays[0].dtype

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (image for chunk in chunks(self) for image in self._read(self.rows[chunk]))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            return np.asarray(self)[key]
        if (rows := self.rows[key]).ndim == 0:
            return self._read(rows[None])[0]
        part = Stream(self.arrays, rows)
        return part if is_large(part.nbytes) else self._read(rows)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        out = allocate(self.shape, dtype or self.dtype)
        for chunk in chunks(self):
            out[chunk] = self._read(self.rows[chunk])
        return out

    def _read(self, rows: np.ndarray) -> np.ndarray:
        out = np.empty((len(rows), *self.shape[1:]), self.dtype)
        for array in self.arrays:
            inside = (rows >= 0) & (rows < len(array))
            out[inside], rows = array[rows[inside]], rows - len(array)
        return out


def _streams(parts: Sequence[Any]) -> bool:
    images = all(isinstance(part, np.ndarray | Stream) and part.ndim == 4 for part in parts)
    return images and is_large(sum(part.nbytes for part in parts))


def _lazy(parts: Sequence[Any]) -> Stream:
    arrays, rows = list[np.ndarray](), []
    for part in parts:
        whole = part if isinstance(part, Stream) else Stream((part,), np.arange(len(part)))
        rows.append(whole.rows + sum(map(len, arrays)))
        arrays += whole.arrays
    return Stream(tuple(arrays), np.concatenate(rows))
