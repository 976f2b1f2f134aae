"""Augmented copies of images, as a folder, an archive or a contact sheet."""

from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from safeaug.core.errors import InputError, listing
from safeaug.core.paths import expanded
from safeaug.core.policy import Policy
from safeaug.core.stream import allocate, chunks
from safeaug.image.read import Source, choose_format, decode, decode_originals, locate
from safeaug.image.read.locating import COPIES_MARK
from safeaug.jobs.modalities import IMAGES
from safeaug.jobs.options import MAX_SIZE, policy_for
from safeaug.jobs.outputs import safe_name
from safeaug.jobs.reading import nothing_found
from safeaug.report.pictures import as_picture, sheet, spread_over_classes
from safeaug.table.files import is_table
from safeaug.table.labels import as_values
from safeaug.table.roles import names_image


def check_place(data: Any, out: Path) -> None:
    if is_table(out) or names_image(out.name) or out.suffix.lower() == ".npy":
        raise InputError(f"augmented images go to a folder or a .npz file, not to {out.name}")
    if isinstance(data, str | PathLike) and out.resolve().is_relative_to(expanded(data).resolve()):
        raise InputError(f"{out} lies inside the data, where it would be read as more of it; choose another --out")


def write(
    data: Any,
    found: Policy | str,
    path: Path,
    *,
    copies: int,
    originals: bool,
    target: str | None,
    seed: int,
    notes: list[str],
) -> None:
    source = _training_images(data, target, notes)
    sample = source.take(np.arange(0, len(source), -(-len(source) // 64)))
    policy = policy_for(IMAGES, decode(sample, choose_format(sample, longest=64)), found)
    writer = _write_archive if path.suffix == ".npz" else _write_folder
    writer(source, policy, copies, originals, seed, path)


def contact_sheet(data: Any, found: Policy | str, *, target: str | None, seed: int, notes: list[str]) -> Any:
    source = _training_images(data, target, notes)
    source = source.take(spread_over_classes(np.array(source.labels or [""] * len(source)), 8, seed))
    images = decode(source, choose_format(source, longest=160))
    policy, names = policy_for(IMAGES, images, found), _names(source)
    return sheet(np.stack([images, *(policy(images, names, seed=seed, view=view)[0] for view in range(9))], axis=1))


def _names(source: Source) -> np.ndarray:
    """Each image's class, for a policy that spares some; None if it has no label."""
    return np.array([label or None for label in source.labels or [""] * len(source)])


def _training_images(data: Any, target: str | None, notes: list[str]) -> Source:
    catalogue = locate(data, target=target)
    source = catalogue.train or catalogue.unlabeled
    if source is None:
        raise nothing_found(catalogue, "found no training images.")
    notes += catalogue.notes
    return source


def _write_archive(source: Source, policy: Policy, copies: int, originals: bool, seed: int, path: Path) -> None:
    images, rounds = decode(source, choose_format(source, longest=MAX_SIZE)), originals + copies
    out, rows = allocate((rounds, *images.shape)), np.arange(len(images))
    names = _names(source)
    for chunk in chunks(images):
        out[:originals, chunk] = part = images[chunk]
        for view in range(copies):
            out[originals + view, chunk] = policy(part, names[chunk], seed=seed, index=rows[chunk], view=view)[0]
    arrays: dict[str, Any] = {"x": out.reshape(-1, *images.shape[1:]), "origin": np.tile(rows, rounds)}
    if source.labels is not None:
        labels: Any = as_values(source.labels) if source.numbered else source.labels
        arrays["y"] = np.tile(labels, rounds)
    np.savez(path, **arrays)


def _write_folder(source: Source, policy: Policy, copies: int, originals: bool, seed: int, path: Path) -> None:
    folders = {label: path / safe_name(label) for label in source.labels or ()}
    if unfit := [label for label, folder in folders.items() if folder.name != label]:
        raise InputError(f"these classes cannot be the names of folders: {listing(unfit)}; write to a .npz instead")
    for folder in (path, *folders.values()):
        folder.mkdir()
    (path / COPIES_MARK).touch()
    files, names = source.paths, _names(source)

    def save(row: int, image: np.ndarray) -> None:
        folder = folders[source.labels[row]] if source.labels else path
        stem = f"{row}_{safe_name(files[row].stem)}" if files else str(row)
        own = policy.for_class(names[row])
        if originals:
            as_picture(image).save(folder / f"{stem}_original.png", compress_level=1)
        for view in range(copies):
            picture = as_picture(own(image, seed=seed, index=row, view=view))
            picture.save(folder / f"{stem}_{view}.png", compress_level=1)

    rows = enumerate(decode_originals(source))
    with ThreadPoolExecutor() as pool:
        while chunk := list(islice(rows, 16)):
            list(pool.map(save, *zip(*chunk, strict=True)))
