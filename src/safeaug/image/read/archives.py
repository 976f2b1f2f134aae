"""Files that hold many images as arrays: .npz, .npy and IDX."""

import math
import re
import struct
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from safeaug.core.errors import InputError, listing
from safeaug.core.stream import allocate, chunks, is_large
from safeaug.image.read.arrays import as_batch
from safeaug.image.read.labels import class_names
from safeaug.image.read.source import Part, Source, source_of
from safeaug.table.opening import opened
from safeaug.table.roles import ROLES

_CONTENTS = {
    **dict.fromkeys(["x", "images", "image", "imgs", "data"], "images"),
    **dict.fromkeys(["y", "labels", "label", "targets", "target"], "labels"),
}
_UNNAMED = {"arr_0": "x", "arr_1": "y"}  # What np.savez calls positional arguments.
_ZIP_HEADER = struct.Struct("<26xHH")  # It ends with the lengths of the two fields that lie before the data.
_IDX_NAME = re.compile(r"(.*)(images|labels)(?:[-._]idx\d)?(?:[-._]ubyte|\.idx|(?<=idx\d))(?:\.gz)?", re.IGNORECASE)
_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_npy(path: Path) -> list[Part]:
    with _reading(path):
        array = np.load(path, mmap_mode="r" if is_large(path.stat().st_size) else None, allow_pickle=False)
    return [("train", _source(array, None, path))]


def read_npz(path: Path, notes: list[str], *, labeled: bool) -> list[Part]:
    """The parts that the arrays' names describe, such as `x` and `y`, `x_test` or `val_labels`."""
    with _reading(path), path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        keys = _npz_keys(archive.files)
        if unused := [key for key in archive.files if key not in (*keys.values(), "origin")]:
            notes.append(f"Ignored these arrays in {path}: {listing(unused)}.")
        arrays = {at: _member(archive, key, file) for at, key in keys.items() if labeled or at[1] == "images"}
        origins = list(map(str, _member(archive, "origin", file).ravel().tolist())) if "origin" in archive else []
    parts = [
        (role, _source(arrays[role, "images"], arrays.get((role, "labels")), f"{keys[role, 'images']} in {path}"))
        for role in dict.fromkeys(ROLES.values())
        if (role, "images") in arrays
    ]
    copies = len(parts) == 1 and len(origins) == len(parts[0][1])
    return [(role, replace(source, origins=origins) if copies else source) for role, source in parts]


def _member(archive: Any, key: str, file: IO[bytes]) -> np.ndarray:
    """A large array is mapped where it lies, or unpacked into the cache if it is compressed."""
    info = archive.zip.getinfo(key if key in archive.zip.namelist() else f"{key}.npy")
    if not is_large(info.file_size):
        return archive[key]
    with archive.zip.open(info) as member:
        old = npy.read_magic(member) == (1, 0)
        shape, fortran, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(member)
        if dtype.hasobject:
            raise ValueError("it is pickled")
        if info.compress_type != zipfile.ZIP_STORED:
            return _filled(member, shape[::-1], dtype).T if fortran else _filled(member, shape, dtype)
        if member.tell() + math.prod(shape) * dtype.itemsize > info.file_size:
            raise ValueError(f"{key} is cut short")
        file.seek(info.header_offset)
        start = info.header_offset + _ZIP_HEADER.size + sum(_ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size)))
        return np.memmap(file, dtype, "r", start + member.tell(), shape, "F" if fortran else "C")


def _filled(file: Any, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """The array that comes next in `file`."""
    array = allocate(shape, dtype)
    flat = array.reshape(-1).view(np.uint8)
    for chunk in chunks(flat):
        if (count := file.readinto(flat[chunk])) < len(flat[chunk]):
            raise ValueError(f"it is cut short, at {chunk.start + count:,} of {len(flat):,} bytes")
    return array


def _npz_keys(names: list[str]) -> dict[tuple[str, str], str]:
    """The name of the array for each (role, "images" or "labels")."""
    keys: dict[tuple[str, str], str] = {}
    for name in names:
        words = re.split(r"[-_ ]", _UNNAMED.get(name, name).lower())
        roles = [ROLES[word] for word in words if word in ROLES]
        contents = [_CONTENTS[word] for word in words if word in _CONTENTS]
        if len(roles) + len(contents) == len(words):
            meaning = (roles[0] if roles else "train", contents[-1] if contents else "images")
            if keys.setdefault(meaning, name) != name:
                raise InputError(f"both {keys[meaning]} and {name} could be the {meaning[1]}; keep one")
    if not keys and len(names) == 1:
        return {("train", "images"): names[0]}
    if not keys or any((role, "images") not in keys for role, _ in keys):
        raise InputError(
            f"cannot tell the images among the arrays ({listing(names) or 'none'}); "
            "name them x and y, images and labels, or x_train, y_train, x_test and y_test"
        )
    return keys


def is_idx(path: Path) -> bool:
    return _IDX_NAME.fullmatch(path.name) is not None and not path.name.startswith(".") and path.is_file()


def read_idx(path: Path, *, labeled: bool) -> list[Part]:
    """A folder of IDX files, split by their names, or one images file with the labels file beside it."""
    folder = path if path.is_dir() else path.parent
    # A file often lies beside its own .gz; the plain one sorts first and is kept.
    files = {_idx_key(file): file for file in sorted(folder.iterdir(), reverse=True) if is_idx(file)}

    def read(images: Path) -> Source:
        labels = files.get((_idx_key(images)[0], "labels")) if labeled else None
        return _source(_idx_array(images), None if labels is None else _idx_array(labels), images)

    if path.is_file() and _idx_key(path)[1] == "images":
        return [("train", read(path))]
    found = [(_idx_role(prefix), file) for (prefix, content), file in files.items() if content == "images"]
    if path.is_file() or not found:
        raise InputError(f"{path} holds IDX labels and no images; give the images file, or a folder with both")
    if len(dict(found)) < len(found):
        names = sorted(file.name for _, file in found)
        raise InputError(f"{path} holds several IDX data sets ({listing(names)}); give the images file of one")
    return [(role, read(file)) for role in dict.fromkeys(ROLES.values()) if (file := dict(found).get(role))]


def _idx_key(path: Path) -> tuple[str, ...]:
    """("train-", "images") for train-images-idx3-ubyte.gz."""
    return _IDX_NAME.findall(path.name.lower())[0]


def _idx_role(prefix: str) -> str:
    words = re.split(r"[-._]", prefix.replace("t10k", "test"))
    return next((ROLES[word] for word in words if word in ROLES), "train")


def _idx_array(path: Path) -> np.ndarray:
    with _reading(path), opened(path, "rb") as file:
        zero, code, dimensions = struct.unpack(">HBB", file.read(4))
        if zero or code not in _IDX_TYPES:
            raise ValueError("it does not start with an IDX header")
        shape, dtype = struct.unpack(f">{dimensions}I", file.read(4 * dimensions)), np.dtype(_IDX_TYPES[code])
        return _filled(file, shape, dtype)


def _source(images: np.ndarray, labels: np.ndarray | None, origin: object) -> Source:
    try:
        batch = as_batch(images)
        return source_of(batch, None if labels is None else class_names(labels, len(batch)))
    except InputError as error:
        raise InputError(f"{origin}: {error}") from error


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:  # zipfile, zlib, gzip, struct and NumPy each have their own for a damaged file.
        if "pickle" in str(error):
            raise InputError(
                f"{path} holds pickled objects or is not a NumPy file; save plain arrays of numbers or text"
            ) from error
        raise InputError(f"cannot read {path} ({error}); save or download it again") from error
