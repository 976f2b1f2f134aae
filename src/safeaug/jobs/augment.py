"""Writing augmented copies of a data set, and a preview that shows what a policy does."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from safeaug.core.errors import InputError
from safeaug.core.paths import Place, expanded
from safeaug.jobs import augment_images
from safeaug.jobs.modalities import IMAGES, TABLE, Modality, Text
from safeaug.jobs.options import PolicyOption, check_seed, find_policy, policy_for, whole_number
from safeaug.jobs.outputs import check_new
from safeaug.jobs.recognising import modality_of
from safeaug.text.recombination import Geca

MAX_COPIES = 10_000


def augment(
    data: Any,
    *,
    policy: PolicyOption | Geca,
    out: Place,
    copies: int = 1,
    originals: bool = False,
    target: str | None = None,
    group: str | None = None,
    task: str = "auto",
    text: str | None = None,
    protect: str | Sequence[str] | None = None,
    synonyms: Place | None = None,
    vectors: Place | None = None,
    masked_model: Place | None = None,
    seed: int = 0,
    notes: list[str] | None = None,
) -> Path:
    """Write `copies` augmented copies of each training example to `out`, after the `originals`, and return its path.

    A folder gets PNG files at their own sizes, in class folders. A `.npz` gets `x` at one size, `y` if there are
    labels, and `origin`, each copy's row in the data. Rows and texts go to a table file, texts without labels also to
    a .txt, and CoNLL to CoNLL. The policy "geca" writes new examples instead of copies. Validation and test splits are
    left out. `notes` collects what reading the data had to say.
    """
    words = {"protect": protect, "synonyms": synonyms, "vectors": vectors, "masked_model": masked_model}
    modality, found = _chosen(data, policy, target, group, text, words)
    copies, out = whole_number("copies", copies, 1, MAX_COPIES), expanded(out)
    notes = [] if notes is None else notes
    reading: dict[str, Any] = {"target": target, "group": group, "notes": notes}
    options: dict[str, Any] = {"copies": copies, "originals": bool(originals), "seed": check_seed(seed)}
    check_new(out)
    if modality is IMAGES:
        augment_images.check_place(data, out)
    with _finished(out) as draft:
        if isinstance(found, Geca):
            from safeaug.text import geca_files

            geca_files.write(data, found, draft, column=text, **reading, **options)
        elif isinstance(modality, Text):
            from safeaug.text.write import write_copies as write_texts

            policy_of = partial(policy_for, modality, found=found)
            write_texts(data, policy_of, draft, column=modality.column, **reading, **options)
        elif modality is TABLE:
            from safeaug.table.write import write_copies

            write_copies(data, policy_for(TABLE, None, found), draft, task=task, **reading, **options)
        else:
            augment_images.write(data, found, draft, target=target, notes=notes, **options)
    return out


def preview(
    data: Any,
    *,
    policy: PolicyOption | Geca,
    out: Place | None = None,
    target: str | None = None,
    task: str = "auto",
    text: str | None = None,
    protect: str | Sequence[str] | None = None,
    synonyms: Place | None = None,
    vectors: Place | None = None,
    masked_model: Place | None = None,
    seed: int = 0,
    notes: list[str] | None = None,
) -> Path:
    """Show what a policy does, and return the path written.

    Images give a contact sheet, by default `preview.png`, of each image and nine draws. Rows and texts give
    `preview.txt`, where a text's edits read `[-removed-]{+added+}`.
    """
    words = {"protect": protect, "synonyms": synonyms, "vectors": vectors, "masked_model": masked_model}
    modality, found = _chosen(data, policy, target, None, text, words)
    options: dict[str, Any] = {"target": target, "seed": check_seed(seed)}
    suffixes = (".png", ".jpg", ".jpeg", ".webp") if modality is IMAGES else (".txt",)
    names = (Path(f"preview{f'-{number}' if number > 1 else ''}{suffixes[0]}") for number in count(1))
    out = expanded(out) if out else next(name for name in names if not name.exists())
    notes = [] if notes is None else notes
    if out.suffix.lower() not in suffixes:
        raise InputError(f"the name of a preview of {modality.noun} must end in {' or '.join(suffixes)}, got {out}")
    check_new(out)
    if isinstance(found, Geca):
        from safeaug.text import geca_files

        shown = geca_files.preview(data, found, column=text, notes=notes, **options)
    elif isinstance(modality, Text):
        from safeaug.text.write import preview as preview_texts

        shown = preview_texts(data, partial(policy_for, modality, found=found), column=modality.column, **options)
    elif modality is TABLE:
        from safeaug.table.write import preview as preview_rows

        shown = preview_rows(data, policy_for(TABLE, None, found), task=task, **options)
    else:
        with _finished(out) as draft:
            augment_images.contact_sheet(data, found, notes=notes, **options).save(draft)
        return out
    with _finished(out) as draft:
        draft.write_text(f"{shown}\n", encoding="utf-8")
    return out


def _chosen(
    data: Any, policy: Any, target: str | None, group: str | None, text: str | None, words: dict[str, Any]
) -> tuple[Modality, Any]:
    """The data's kind, and GECA's options or what `find_policy` gives."""
    if (geca := Geca.parse(policy)) is None:
        modality = modality_of(data, target=target, group=group, text=text, **words)
        return modality, find_policy(modality, policy)
    if given := [name for name, value in words.items() if value is not None]:
        raise InputError(f"--{given[0].replace('_', '-')} does not apply to geca; leave it out")
    return Text(), geca


@contextmanager
def _finished(out: Path) -> Iterator[Path]:
    """Yields a path that becomes `out` on success, so that a failure leaves nothing half written."""
    nearest = next(place for place in (out.parent, *out.parents) if place.exists())
    with tempfile.TemporaryDirectory(dir=nearest, prefix=".safeaug-") as scratch:
        draft = Path(scratch, f"{out.stem or 'draft'}{out.suffix.lower()}")
        yield draft
        check_new(out)
        out.parent.mkdir(parents=True, exist_ok=True)
        if out.is_dir() and draft.is_dir():
            for made in draft.iterdir():
                made.rename(out / made.name)
        else:
            draft.rename(out)
