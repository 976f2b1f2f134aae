"""From the user's data to decoded, checked data sets. Every file that will be used is read here, before training."""

import itertools
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from safeaug.core.budget import Clock, Journal
from safeaug.core.dataset import Dataset, Foreign, fingerprints
from safeaug.core.errors import InputError, listing
from safeaug.core.stream import room, select
from safeaug.image.read import choose_format
from safeaug.jobs.modalities import IMAGES, TABLE, Modality, Text
from safeaug.table.labels import class_order

FEWEST_LABELS = 4
MAX_POOL_BYTES = 1 << 30


@dataclass(frozen=True)
class Labeled:
    """The labelled data. `validation` marks the rows that came from the user's validation split."""

    modality: Modality
    data: Dataset
    validation: np.ndarray
    format: Any
    numbered: bool
    """Whether the labels were integers in an array, so that predictions should be too."""
    fingerprints: np.ndarray
    """Of the inputs; none if equal inputs need not be copies, as in a table of a few categories."""
    named_groups: dict[str, int]
    """From each cell of the user's group column to its group in `data`."""


def nothing_found(found: Any, message: str) -> InputError:
    """The error for data that lacks the part wanted. The notes of what was `found` usually give the cause."""
    return InputError(" ".join([message, *found.notes]))


def labeled_part(modality: Modality, found: Any) -> Any:
    """The training and validation splits together."""
    if found.train is None:
        advice = "give one folder per class, arrays with labels, or a table" if modality is IMAGES else "check --target"
        raise nothing_found(found, f"found no labelled {modality.noun} to learn from; {advice}.")
    return modality.join([part for part in (found.train, found.val) if part is not None])


def read_images(catalogue: Any, *, longest: int, size: int | None, notes: list[str]) -> Labeled:
    source = labeled_part(IMAGES, catalogue)
    classes = class_order(source.labels)
    if len(classes) < 2:
        raise InputError(f"there is only one class, {classes[0]!r}; a classifier needs at least two")
    if len(classes) == len(source) > 2:
        raise InputError(f"each of the {len(source):,} images has a label of its own; check the labels, or --target")
    format = choose_format(source, longest=size or longest, exact=size is not None)
    return _labeled(IMAGES, source, len(catalogue.train), classes, format, source.numbered, notes)


def read_rows(sheet: Any, task: str, notes: list[str]) -> Labeled:
    from safeaug.table.schema import Schema
    from safeaug.table.targets import Target

    rows = labeled_part(TABLE, sheet)
    classes, schema = Target.infer(rows.labels, task, notes).classes, Schema.infer(rows.cells, notes, sheet.header)
    return _labeled(TABLE, rows, len(sheet.train), classes, schema, sheet.numbered and bool(classes), notes)


def read_texts(modality: Modality, sheet: Any, task: str, notes: list[str]) -> Labeled:
    from safeaug.table.targets import Target

    rows = labeled_part(modality, sheet)
    classes = Target.infer(rows.labels, task, notes).classes
    return _labeled(modality, rows, len(sheet.train), classes, sheet.column, sheet.numbered and bool(classes), notes)


def locate_beside(modality: Modality, data: Any, target: str | None, group: str | None) -> Any:
    """More labelled data, which may lack the group column."""
    if group is not None:
        with suppress(InputError):
            return modality.locate(data, target, group)
    return modality.locate(data, target)


def locate_test(modality: Modality, data: Any, target: str | None, notes: list[str], group: str | None = None) -> Any:
    """The part of `data` to score: its test split, else its validation split, else all of it."""
    found = locate_beside(modality, data, target, group)
    part = found.test or found.val or found.train
    if part is None:
        raise nothing_found(found, f"found no labelled {modality.noun} to score.")
    if found.train is not None and part is not found.train:
        notes.append(f"The {'test' if part is found.test else 'validation'} split of the data was scored.")
    elif found.unlabeled is not None:
        notes.append(f"{len(found.unlabeled):,} {modality.noun} have no label, and were not scored.")
    notes += found.notes
    return part


def read_known(
    modality: Modality, part: Any, kind: str, classes: tuple[str, ...], format: Any, notes: list[str]
) -> tuple[Dataset, dict[str, int]]:
    """The "test" or "extra" examples of known classes, matched by name, and a count for each unknown class."""
    labels = modality.encode(part.labels, classes)
    known = labels >= 0 if classes else np.ones(len(labels), dtype=bool)
    counts = Counter(label for label, kept in zip(part.labels, known, strict=True) if not kept)
    unknown = {name: counts[name] for name in class_order(counts)}
    if not known.any():
        raise InputError(
            f"no {kind} class ({listing(list(unknown))}) is among the training classes ({listing(classes)})"
        )
    if unknown:
        notes.append(
            f"{counts.total():,} {kind} {modality.noun} are of classes unknown to the model "
            f"({listing(list(unknown))}), and are left out."
        )
    part = part.take(known) if unknown else part
    inputs = modality.decode(part, format, notes)
    return Dataset(inputs, labels[known], classes, _groups(modality, inputs, part)[1]), unknown


def read_extra(part: Any, labeled: Labeled, notes: list[str]) -> Foreign:
    """The extra examples, each tied to the user's group that its own group cell names, or that it was made from."""
    from safeaug.linear.relatives import repetitions

    modality, own = labeled.modality, labeled.data
    data, _ = read_known(modality, part, "extra", own.classes, labeled.format, notes)
    if len(data) < len(part):
        part = part.take(modality.encode(part.labels, own.classes) >= 0)
    copied = dict(zip(labeled.fingerprints.tolist(), own.groups.tolist(), strict=False))
    pairs = [(row, copied[key]) for row, key in enumerate(fingerprints(data.inputs).tolist()) if key in copied]
    named = labeled.named_groups
    pairs += [(row, named[name]) for row, name in enumerate(part.groups or ()) if name in named]
    training = own.groups[~labeled.validation].tolist()
    made_from = [(row, int(at)) for row, cell in enumerate(part.origins or ()) for at in re.findall(r"\d{1,9}", cell)]
    made_from += [pair for order in repetitions(own.labels[: len(training)], data.labels) for pair in enumerate(order)]
    pairs += [(row, training[at]) for row, at in made_from if at < len(training)]
    if isinstance(modality, Text):
        from safeaug.text.relatives import sources

        pairs += [(row, own.groups[at]) for row, at in sources(own.inputs.tolist(), data.inputs.tolist())]
    rows, ties = zip(*pairs, strict=True) if pairs else ((), ())
    return Foreign(data, np.array(rows, dtype=np.intp), np.array(ties, dtype=own.groups.dtype))


def locate_pool(modality: Modality, found: Any, unlabeled: Any) -> list[Any]:
    """The data's own unlabeled examples, and those of `unlabeled`."""
    given = None if unlabeled is None else modality.locate_inputs(unlabeled, skip_test=True)
    return [part for part in (found.unlabeled, given) if part is not None]


def read_pool(
    parts: list[Any], labeled: Labeled, *, most: int, seed: int, clock: Clock, journal: Journal, notes: list[str]
) -> np.ndarray | None:
    """As much of the pool as space, `most` and the clock allow, chosen at random, without labelled examples."""
    modality, noun, source = labeled.modality, labeled.modality.noun, labeled.modality.join(parts)
    order = np.random.default_rng(seed).permutation(len(source))

    def affordable() -> int:
        first, stopwatch = source.take(order[:64]), Clock(0)
        sample = modality.decode(first, labeled.format)
        in_time = int(clock.left * len(sample) / max(stopwatch.used, 1e-6)) if modality is IMAGES else most
        space = max(MAX_POOL_BYTES, room() // 2 if modality is IMAGES else 0)
        return min(len(source), max(len(sample), min(most, in_time, space // modality.bytes_each(labeled.format))))

    count = journal.decide("pool size", affordable)
    if count < len(source):
        notes.append(f"Time and space allowed a random {count:,} of the {len(source):,} unlabeled {noun}.")
    pool = modality.decode(source.take(np.sort(order[:count])), labeled.format, notes)
    # An anchor's labels on its own training examples are just the labels, and held-out ones must stay unseen.
    fresh = ~np.isin(fingerprints(pool), labeled.fingerprints)
    if copies := int((~fresh).sum()):
        notes.append(f"{copies:,} unlabeled {noun} are copies of labelled ones, and were left out of the pool.")
    return select(pool, fresh) if fresh.any() else None


def note_overlap(noun: str, test: np.ndarray, seen: np.ndarray, kind: str, notes: list[str]) -> None:
    """Report `test` fingerprints that are among `seen`. Those examples stay, so that test data changes nothing."""
    if copies := int(np.isin(test, seen).sum()):
        notes.append(f"{copies:,} test {noun} are duplicates of {kind} {noun}, which can flatter the test error.")


def _labeled(
    modality: Modality, part: Any, train: int, classes: tuple[str, ...], format: Any, numbered: bool, notes: list[str]
) -> Labeled:
    inputs, noun = modality.decode(part, format, notes), modality.noun
    prints, groups = _groups(modality, inputs, part)
    data = Dataset(inputs, modality.encode(part.labels, classes), classes, groups)
    if (count := len(np.unique(groups))) < FEWEST_LABELS:
        what = f"different labelled {noun}" if part.groups is None and part.origins is None else "groups"
        raise InputError(f"there are only {count} {what}; at least {FEWEST_LABELS} are needed")
    if copies := len(prints) - len(np.unique(prints)):
        notes.append(f"{copies:,} labelled {noun} are copies of others; no split parts them.")
        if conflicts := len(set(zip(prints.tolist(), data.labels.tolist(), strict=True))) - len(prints) + copies:
            notes.append(f"In {conflicts:,} cases, identical {noun} carry different labels.")
    if part.groups is None and part.origins is None and (near := len(np.unique(prints)) - count) > 0:
        notes.append(f"{near:,} labelled {noun} look like near-duplicates of others; no split parts them.")
    named = {name: group for name, group in zip(part.groups or (), groups.tolist(), strict=False) if name}
    return Labeled(modality, data, np.arange(len(data)) >= train, format, numbered, prints, named)


def _groups(modality: Modality, inputs: np.ndarray, part: Any) -> tuple[np.ndarray, np.ndarray]:
    """Fingerprints that mark copies; and groups that join copies, exact, near or augmented, and equal group cells."""
    from safeaug.linear.relatives import connected, repeats_by_chance

    by_chance = modality is TABLE and repeats_by_chance(inputs)
    groups = np.arange(len(inputs)) if by_chance else fingerprints(inputs)
    prints = groups[:0] if by_chance else groups
    if modality is IMAGES:
        from safeaug.image.read.relatives import join_near_duplicates

        groups = join_near_duplicates(inputs, groups, part.labels)
    if isinstance(modality, Text):
        from safeaug.text.relatives import near_duplicates

        groups = near_duplicates(inputs.tolist())
    if part.groups is not None:
        groups = connected(groups, np.array([f"={name}" if name else str(at) for at, name in enumerate(part.groups)]))
    if part.origins is not None:
        # Examples with no origin are the originals, in the order that the copies count them.
        originals = map(str, itertools.count())
        groups = connected(groups, np.array([cell.partition("+")[0] or next(originals) for cell in part.origins]))
    return prints, groups
