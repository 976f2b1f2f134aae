"""From the user's data to decoded, checked data sets. Every file that will be used is read here, before training."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from safeaug.core.budget import Clock, Journal
from safeaug.core.dataset import Dataset, fingerprints
from safeaug.core.errors import InputError, listing
from safeaug.image.read import Catalogue, ImageFormat, Source, choose_format, class_order, decode, locate, locate_inputs
from safeaug.image.read.source import join

FEWEST_LABELS = 4
MAX_POOL_BYTES = 1 << 30


@dataclass(frozen=True)
class Labeled:
    """The labelled data. `validation` marks the rows that came from the user's validation split."""

    data: Dataset
    validation: np.ndarray
    format: ImageFormat
    numbered: bool
    """Whether the labels were integers in an array, so that predictions should be too."""


def nothing_found(catalogue: Catalogue, message: str) -> InputError:
    """The error for data that lacks the part wanted. The catalogue's notes usually give the cause."""
    return InputError(" ".join([message, *catalogue.notes]))


def read_labeled(catalogue: Catalogue, *, longest: int, size: int | None, notes: list[str]) -> Labeled:
    """Decode the training and validation splits together."""
    if catalogue.train is None:
        advice = "found no labelled images to learn from; give one folder per class, arrays with labels, or a table."
        raise nothing_found(catalogue, advice)
    source = join([part for part in (catalogue.train, catalogue.val) if part is not None])
    classes = class_order(source.labels or ())
    if len(classes) < 2:
        raise InputError(f"there is only one class, {classes[0]!r}; a classifier needs at least two")
    if len(classes) == len(source) > 2:
        raise InputError(f"each of the {len(source):,} images has a label of its own; check the labels, or --target")
    format = choose_format(source, longest=size or longest, exact=size is not None)
    data = _dataset(source, classes, format, notes)
    distinct = len(np.unique(data.groups))
    if distinct < FEWEST_LABELS:
        raise InputError(f"there are only {distinct} different labelled images; at least {FEWEST_LABELS} are needed")
    if distinct < len(data):
        notes.append(f"{len(data) - distinct:,} labelled images are copies of others; no split parts them.")
    if conflicts := len(set(zip(data.groups.tolist(), data.labels.tolist(), strict=True))) - distinct:
        notes.append(f"In {conflicts:,} cases, identical images carry different labels.")
    return Labeled(data, np.arange(len(data)) >= len(catalogue.train), format, source.numbered)


def locate_test(data: Any, target: str | None, notes: list[str]) -> Source:
    """The part of `data` to score: its test split, else its validation split, else all of it."""
    catalogue = locate(data, target=target)
    source = catalogue.test or catalogue.val or catalogue.train
    if source is None:
        raise nothing_found(catalogue, "found no labelled images to score.")
    if catalogue.train is not None and source is not catalogue.train:
        notes.append(f"The {'test' if source is catalogue.test else 'validation'} split of the data was scored.")
    elif catalogue.unlabeled is not None:
        notes.append(f"{len(catalogue.unlabeled):,} images have no label, and were not scored.")
    notes += catalogue.notes
    return source


def read_test(
    source: Source, classes: tuple[str, ...], format: ImageFormat, notes: list[str]
) -> tuple[Dataset, dict[str, int]]:
    """The test images of known classes, matched by name, and a count for each unknown class."""
    counts = Counter(source.labels)
    unknown = {name: counts[name] for name in class_order(counts.keys() - classes)}
    known = np.array([label not in unknown for label in source.labels or ()])
    if not known.any():
        raise InputError(f"no test class ({listing(list(unknown))}) is among the training classes ({listing(classes)})")
    if unknown:
        notes.append(
            f"{sum(unknown.values()):,} test images are of classes unknown to the model ({listing(list(unknown))}), "
            "and are left out of the test error."
        )
    return _dataset(source.take(known) if unknown else source, classes, format, notes), unknown


def locate_pool(catalogue: Catalogue, unlabeled: Any) -> Source | None:
    """The data's own unlabeled images, and those of `unlabeled`."""
    given = None if unlabeled is None else locate_inputs(unlabeled, skip_test=True)
    parts = [part for part in (catalogue.unlabeled, given) if part is not None]
    return join(parts) if parts else None


def read_pool(
    source: Source, labeled: Labeled, *, most: int, seed: int, clock: Clock, journal: Journal, notes: list[str]
) -> np.ndarray | None:
    """As much of the pool as memory, `most` and the clock allow, chosen at random, without labelled images."""
    order = np.random.default_rng(seed).permutation(len(source))

    def affordable() -> int:
        stopwatch = Clock(0)
        sample = decode(source.take(order[:64]), labeled.format)
        in_time = int(clock.left * len(sample) / max(stopwatch.used, 1e-6))
        return min(len(source), max(len(sample), min(most, in_time, MAX_POOL_BYTES // sample[0].nbytes)))

    count = journal.decide("pool size", affordable)
    if count < len(source):
        notes.append(f"Time and memory allowed a random {count:,} of the {len(source):,} unlabeled images.")
    pool = decode(source.take(np.sort(order[:count])), labeled.format, notes=notes)
    # An anchor's labels on its own training images are just the labels, and held-out images must stay unseen.
    fresh = ~np.isin(fingerprints(pool), labeled.data.groups)
    if fresh.all():
        return pool
    notes.append(f"{(~fresh).sum():,} unlabeled images are copies of labelled ones, and were left out of the pool.")
    return pool[fresh] if fresh.any() else None


def note_overlap(test: Dataset, seen: np.ndarray, kind: str, notes: list[str]) -> None:
    """Report test images whose fingerprints are among `seen`. They stay, so that test data changes nothing."""
    if copies := int(np.isin(test.groups, seen).sum()):
        notes.append(f"{copies:,} test images are duplicates of {kind} images, which can flatter the test error.")


def _dataset(source: Source, classes: tuple[str, ...], format: ImageFormat, notes: list[str]) -> Dataset:
    inputs, number = decode(source, format, notes=notes), {name: at for at, name in enumerate(classes)}
    return Dataset(inputs, np.array([number[label] for label in source.labels or ()]), classes, fingerprints(inputs))
