"""Folders of image files, where the folders' names give the splits and the classes."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from safeaug.core.errors import InputError, listing
from safeaug.image.read.source import Part, Source, source_of
from safeaug.table.files import is_table
from safeaug.table.labels import class_name, natural_key
from safeaug.table.roles import names_image, role_of

_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}


@dataclass
class _Folder:
    """A folder's own images, and those of its subfolders that hold any, in natural order."""

    path: Path
    images: list[str] = field(default_factory=list)
    folders: list["_Folder"] = field(default_factory=list)

    @property
    def role(self) -> str | None:
        # "seg_train" above class folders is a split, but "freight_train" full of images is a class.
        return role_of(self.path.name) or (role_of(re.split(r"[-_ ]", self.path.name)[-1]) if self.folders else None)

    def all_images(self) -> list[str]:
        return self.images + [image for folder in self.folders for image in folder.all_images()]


def read_folder(path: Path, notes: list[str]) -> list[Part]:
    """The parts of a tree of class folders, with or without split folders above them."""
    root = _scan_root(path, notes)
    if not _has_splits(root):
        if any(folder.role == "train" and folder.folders for folder in root.folders):
            notes.append(f"Read the train folder of {root.path} as a class; if it is a split, give its path instead.")
        return list(_classes(root, "train", notes))
    if strays := root.images + [str(folder.path) for folder in root.folders if not folder.role]:
        notes.append(f"Ignored what lies outside the split folders: {listing(strays)}.")
    return [part for folder in root.folders if folder.role for part in _classes(folder, folder.role, notes)]


def list_folder(path: Path, *, skip_test: bool) -> list[Part]:
    """Every image under `path`, unlabeled and in natural order, less a test split if `skip_test`."""
    root = _scan_root(path, [])
    if skip_test and _has_splits(root):
        root.folders = [folder for folder in root.folders if folder.role != "test"]
    return [("train", source_of(root.all_images()))]


def _has_splits(root: _Folder) -> bool:
    """Whether the subfolders are splits. A lone "train" or "test" among other names is a class, as in vehicles."""
    folders = [folder for folder in root.folders if folder.role != "unlabeled"]
    splits = [folder for folder in folders if folder.role]
    if len(splits) == len(folders):
        return bool(splits)
    return len(splits) > 1 and any(folder.role == "train" and len(folder.folders) > 1 for folder in splits)


def _classes(parent: _Folder, role: str, notes: list[str]) -> Iterator[Part]:
    if role == "unlabeled" or all(folder.role == "unlabeled" for folder in parent.folders):
        yield role, source_of(parent.all_images())
        return
    if parent.images:
        notes.append(f"Ignored images that are in no class folder: {listing(parent.images)}.")
    for folder in parent.folders:
        images = folder.all_images()
        labels = None if folder.role == "unlabeled" else [class_name(folder.path.name)] * len(images)
        yield role, Source(list(images), images, labels)


def _scan_root(path: Path, notes: list[str]) -> _Folder:
    ignored: list[str] = []
    empty: list[Path] = []
    root = _scan(path, ignored, empty, frozenset())
    tables = [name for name in ignored if is_table(Path(name))]
    hint = f"; to read {tables[0]}, give its own path" if tables else ""
    if not root.images and not root.folders:
        held = f", only {listing(ignored)}" if ignored else ""
        raise InputError(f"{path} holds no image files{held}{hint or '; give a folder of JPEG, PNG or similar files'}")
    if ignored:
        notes.append(f"Ignored files that are not images: {listing(ignored)}{hint}.")
    if empty:
        notes.append(f"Ignored folders with no images: {listing(empty)}.")
    while _is_wrapper(root):
        root = root.folders[0]
        notes.append(f"Read {root.path} as the data set, since it is the only folder there.")
    return root


def _is_wrapper(folder: _Folder) -> bool:
    """Whether `folder` holds nothing but one folder of folders, as an unpacked archive does."""
    if folder.images or len(folder.folders) != 1:
        return False
    inner = folder.folders[0]
    return not inner.role and not inner.images


def _scan(path: Path, ignored: list[str], empty: list[Path], above: frozenset[Path]) -> _Folder:
    """Walk `path`, following links except those that lead back to a folder `above` it."""
    folder, above = _Folder(path), above | {path.resolve()}
    with os.scandir(path) as entries:
        visible = [entry for entry in entries if not entry.name.startswith(".") and entry.name.lower() not in _CLUTTER]
    for entry in sorted(visible, key=lambda entry: natural_key(entry.name)):
        if not entry.is_dir():
            (folder.images if names_image(entry.name) else ignored).append(entry.path)
        elif Path(entry).resolve() not in above:
            inner = _scan(Path(entry), ignored, empty, above)
            if inner.images or inner.folders:
                folder.folders.append(inner)
            else:
                empty.append(inner.path)
    return folder
