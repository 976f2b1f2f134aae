"""Writing augmented copies of a data set, and a contact sheet that shows what a policy does."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count, islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from safeaug.core.errors import InputError, listing
from safeaug.core.policy import Policy
from safeaug.image.read import Source, choose_format, decode, decode_originals, locate
from safeaug.image.read.arrays import check_size
from safeaug.image.read.locating import COPIES_MARK
from safeaug.image.read.pictures import is_image_name
from safeaug.jobs.modalities import IMAGES, TABLE, modality_of, policy_for
from safeaug.jobs.options import MAX_SIZE, PolicyOption, check_seed, find_policy, whole_number
from safeaug.jobs.outputs import Place, check_new, safe_name
from safeaug.jobs.reading import nothing_found
from safeaug.report.pictures import as_picture, sheet, spread_over_classes
from safeaug.table.files import is_table

MAX_COPIES = 10_000


def augment(
    data: Any,
    *,
    policy: PolicyOption,
    out: Place,
    copies: int = 1,
    target: str | None = None,
    group: str | None = None,
    task: str = "auto",
    seed: int = 0,
    notes: list[str] | None = None,
) -> Path:
    """Write `copies` augmented copies of each training example to `out`, without the originals, and return its path.

    A folder gets PNG files at their own sizes, in class folders. A `.npz` gets `x` at one size, `y` if there are
    labels, and `origin`, each copy's row in the data. A table's copies go to a table file. Validation and test splits
    are left out. `notes` collects what reading the data had to say.
    """
    modality, notes = modality_of(data), [] if notes is None else notes
    found, seed, out = find_policy(modality, policy), check_seed(seed), Path(out)
    copies = whole_number("copies", copies, 1, MAX_COPIES)
    check_new(out)
    if modality is TABLE:
        from safeaug.table.write import write_copies

        if not is_table(out):
            raise InputError(f"augmented rows go to a .csv, .tsv, .jsonl, .parquet or .xlsx file, not to {out.name}")
        options: dict[str, Any] = {"target": target, "group": group, "task": task, "seed": seed, "notes": notes}
        with _finished(out) as draft:
            write_copies(data, policy_for(TABLE, None, found), draft, copies=copies, **options)
        return out
    if is_table(out) or is_image_name(out.name) or out.suffix.lower() == ".npy":
        raise InputError(f"augmented images go to a folder or a .npz file, not to {out.name}")
    if isinstance(data, str | PathLike) and out.resolve().is_relative_to(Path(data).resolve()):
        raise InputError(f"{out} lies inside the data, where it would be read as more of it; choose another --out")
    source = _training_images(data, target, notes)
    sample = source.take(np.arange(0, len(source), -(-len(source) // 64)))
    chosen = policy_for(IMAGES, decode(sample, choose_format(sample, longest=64)), found)
    with _finished(out) as draft:
        (_write_archive if out.suffix.lower() == ".npz" else _write_folder)(source, chosen, copies, seed, draft)
    return out


def preview(
    data: Any,
    *,
    policy: PolicyOption,
    out: Place | None = None,
    target: str | None = None,
    task: str = "auto",
    seed: int = 0,
    notes: list[str] | None = None,
) -> Path:
    """Show what a policy does, and return the path written.

    Images give a contact sheet, by default `preview.png`, of each image and nine draws. A table gives `preview.txt`.
    """
    modality = modality_of(data)
    found, seed = find_policy(modality, policy), check_seed(seed)
    suffixes = (".txt",) if modality is TABLE else (".png", ".jpg", ".jpeg", ".webp")
    names = (Path(f"preview{f'-{number}' if number > 1 else ''}{suffixes[0]}") for number in count(1))
    out = Path(out) if out else next(name for name in names if not name.exists())
    if out.suffix.lower() not in suffixes:
        raise InputError(f"the name of a preview of {modality.noun} must end in {' or '.join(suffixes)}, got {out}")
    check_new(out)
    if modality is TABLE:
        from safeaug.table import write

        text = write.preview(data, policy_for(TABLE, None, found), target=target, task=task, seed=seed)
        with _finished(out) as draft:
            draft.write_text(f"{text}\n", encoding="utf-8")
        return out
    source = _training_images(data, target, [] if notes is None else notes)
    source = source.take(spread_over_classes(np.array(source.labels or [""] * len(source)), 8, seed))
    images = decode(source, choose_format(source, longest=160))
    chosen = policy_for(IMAGES, images, found)
    with _finished(out) as draft:
        sheet(np.stack([images, *(chosen(images, seed=seed, view=view) for view in range(9))], axis=1)).save(draft)
    return out


def _training_images(data: Any, target: str | None, notes: list[str]) -> Source:
    catalogue = locate(data, target=target)
    source = catalogue.train or catalogue.unlabeled
    if source is None:
        raise nothing_found(catalogue, "found no training images.")
    notes += catalogue.notes
    return source


@contextmanager
def _finished(out: Path) -> Iterator[Path]:
    """Yields a path that becomes `out` on success, so that a failure leaves nothing half written."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".safeaug-") as scratch:
        draft = Path(scratch, f"draft{out.suffix.lower()}")
        yield draft
        check_new(out)
        if out.is_dir() and draft.is_dir():
            for made in draft.iterdir():
                made.rename(out / made.name)
        else:
            draft.rename(out)


def _write_archive(source: Source, policy: Policy, copies: int, seed: int, path: Path) -> None:
    images = decode(source, choose_format(source, longest=MAX_SIZE))
    check_size(copies * images.nbytes, f"{copies:,} copies of the images")
    out = np.empty((copies, *images.shape), dtype=np.uint8)
    for view in range(copies):
        out[view] = policy(images, seed=seed, view=view)
    arrays: dict[str, Any] = {"x": out.reshape(-1, *images.shape[1:]), "origin": np.tile(range(len(images)), copies)}
    if source.labels is not None:
        arrays["y"] = np.tile(np.array(source.labels).astype(int if source.numbered else str), copies)
    np.savez(path, **arrays)


def _write_folder(source: Source, policy: Policy, copies: int, seed: int, path: Path) -> None:
    folders = {label: path / safe_name(label) for label in source.labels or ()}
    if unfit := [label for label, folder in folders.items() if folder.name != label]:
        raise InputError(f"these classes cannot be the names of folders: {listing(unfit)}; write to a .npz instead")
    for folder in (path, *folders.values()):
        folder.mkdir()
    (path / COPIES_MARK).touch()
    files = source.paths

    def write(row: int, image: np.ndarray) -> None:
        folder = folders[source.labels[row]] if source.labels else path
        stem = f"{row}_{safe_name(files[row].stem)}" if files else str(row)
        for view in range(copies):
            picture = as_picture(policy(image, seed=seed, index=row, view=view))
            picture.save(folder / f"{stem}_{view}.png", compress_level=1)

    rows = enumerate(decode_originals(source))
    with ThreadPoolExecutor() as pool:
        while chunk := list(islice(rows, 16)):
            list(pool.map(write, *zip(*chunk, strict=True)))
