"""From whatever the user gave to sources: choose the reader, then sort what it found into parts."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from safeaug.core.errors import InputError, listing
from safeaug.core.paths import expanded
from safeaug.image.read.archives import is_idx, read_idx, read_npy, read_npz
from safeaug.image.read.folders import list_folder, read_folder
from safeaug.image.read.objects import read_objects
from safeaug.image.read.source import Catalogue, Part, Source, join, source_of
from safeaug.image.read.tables import is_image_table, read_image_table
from safeaug.table.files import is_table
from safeaug.table.labels import doubts
from safeaug.table.roles import names_image

COPIES_MARK = ".safeaug-copies"
"""A file in a folder of augmented copies, whose names start with the row that each was made from."""


def locate(data: object, *, target: str | None = None, group: str | None = None) -> Catalogue:
    """Find the images and labels of a data set, without decoding any image file.

    `data` is a path to class folders, a .npz or .npy, IDX files or a table (whose label column is `target`), or else
    a DataFrame, a dataset, an `(images, labels)` pair or images alone. Images without labels are `unlabeled`, except
    in a test split, where they are left out. `group` names a column whose equal cells mark images that belong together.

    >>> found = locate((np.zeros((3, 8, 8), np.uint8), [0, 1, -1]))
    >>> found.train.labels, found.unlabeled.names
    (['0', '1'], ['2'])
    """
    notes: list[str] = []
    parts = _read(data, target, notes, labeled=True, group=group)
    # In an array, -1 is scikit-learn's mark for "no label", but without a class 0 it is half of -1/+1.
    marks = {label for _, source in parts if source.numbered for label in source.labels or ()}
    no_label = {"", "-1"} if {"-1", "0"} <= marks else {""}
    if "-1" in no_label:
        notes.append("Images labelled -1 count as unlabeled, as in scikit-learn; if -1 is a class, renumber it.")
    groups: dict[str, list[Source]] = defaultdict(list)
    for role, source in parts:
        known = np.array([role != "unlabeled" and label not in no_label for label in source.labels or ()], dtype=bool)
        if known.any():
            groups[role].append(source if known.all() else source.take(known))
        if not (known.any() and known.all()):
            rest = replace(source.take(~known) if known.any() else source, labels=None)
            groups["unused" if role == "test" else "unlabeled"].append(rest)
    if unused := [name for source in groups.pop("unused", []) for name in source.names]:
        notes.append(
            f"Did not use {len(unused):,} test images that have no class folder or label: {listing(unused, 3)}."
        )
    notes += doubts({label for _, source in parts for label in source.labels or ()})
    return Catalogue(**{role: join(sources) for role, sources in groups.items()}, notes=notes)


def locate_inputs(data: object, *, skip_test: bool = False) -> Source:
    """Every image in `data`, without labels, in natural order for a folder and in row order otherwise.

    `data` is anything that `locate` takes, any folder, or one image. `skip_test` leaves out a test split.
    """
    parts = _read(data, None, [], labeled=False, skip_test=skip_test)
    sources = [source for role, source in parts if len(source) and not (skip_test and role == "test")]
    if not sources:
        raise InputError(f"{data} holds only test images, which never serve as unlabeled data; give other images")
    return source_of(join(sources).items)


def _with_origins(source: Source) -> Source:
    starts = (re.fullmatch(r"(\d+)_(.*_)?(\d+|original)\.png", Path(name).name) for name in source.names)
    return replace(source, origins=[start[1] if start else "" for start in starts])


def _read(
    data: object,
    target: str | None,
    notes: list[str],
    *,
    labeled: bool,
    skip_test: bool = False,
    group: str | None = None,
) -> list[Part]:
    ungrouped = InputError(f"--group {group} names a column, but the data is not a table; list the images in a table")
    if not isinstance(data, str | os.PathLike):
        if is_image_table(data):
            return read_image_table(data, target, notes, labeled=labeled, group=group)
        if group is not None:
            raise ungrouped
        return [("train", read_objects(data, labeled=labeled))]
    path = expanded(data)
    try:
        if not data or not path.exists():
            raise InputError(f"there is no file or folder at {os.fsdecode(data)!r}; check the path")
        if path.is_file() and is_table(path):
            return read_image_table(path, target, notes, labeled=labeled, group=group)
        if group is not None:
            raise ungrouped
        if target is not None:
            notes.append(f"Ignored the target column {target!r}, since {path} is not a table.")
        if any(map(is_idx, path.iterdir() if path.is_dir() else [path])):
            return read_idx(path, labeled=labeled)
        if labeled and (path / COPIES_MARK).exists():
            return [(role, _with_origins(source)) for role, source in read_folder(path, notes)]
        if path.is_dir():
            return read_folder(path, notes) if labeled else list_folder(path, skip_test=skip_test)
        if path.suffix.lower() == ".npz":
            return read_npz(path, notes, labeled=labeled)
        if path.suffix.lower() == ".npy":
            return read_npy(path)
        if names_image(path.name):
            return [("train", source_of([str(path)]))]
    except OSError as error:
        raise InputError(f"cannot read {error.filename or path} ({error.strerror}); check its permissions") from error
    raise InputError(
        f"cannot tell what {path} holds; give a folder of images (unpack an archive first), an image, a .npz or .npy, "
        "an IDX images file, or a .csv, .tsv, .jsonl, .parquet or .xlsx table"
    )
