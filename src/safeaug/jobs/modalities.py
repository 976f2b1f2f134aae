"""What the jobs need to know of each kind of data. Both kinds are first located, and then decoded into a format."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from safeaug.core.errors import InputError
from safeaug.core.policy import Policy
from safeaug.core.trial import Trial
from safeaug.image import PRESETS, read
from safeaug.image.read.source import join
from safeaug.image.trials import background, trials
from safeaug.table.files import is_table


class Images:
    """A located part is a `Source`, and a format an `ImageFormat`."""

    name, noun = "image", "images"
    presets: Mapping[str, Callable[..., Policy]] = PRESETS

    def trials(self, ops: str | None) -> list[Trial]:
        return trials(ops)

    def preset(self, name: str, inputs: np.ndarray) -> Policy:
        """A preset fills with the images' own background."""
        return self.presets[name](fill=background(inputs))

    def locate(self, data: Any, target: str | None, group: str | None = None) -> Any:
        return read.locate(data, target=target, group=group)

    def locate_inputs(self, data: Any, *, skip_test: bool = False) -> Any:
        return read.locate_inputs(data, skip_test=skip_test)

    def join(self, parts: Sequence[Any]) -> Any:
        return join(parts)

    def decode(self, part: Any, format: Any, notes: list[str] | None = None) -> np.ndarray:
        return read.decode(part, format, notes=notes)

    def encode(self, labels: Sequence[str], classes: tuple[str, ...]) -> np.ndarray:
        """Indices into `classes`, with -1 for any other label."""
        number = {name: at for at, name in enumerate(classes)}
        return np.array([number.get(label, -1) for label in labels])

    def bytes_each(self, format: Any) -> int:
        return format.height * format.width * format.channels

    def store(self, format: Any) -> dict[str, Any]:
        return asdict(format)

    def restore(self, stored: Mapping[str, Any]) -> Any:
        return read.ImageFormat(**stored)


class Table:
    """A located part is `Rows`, and a format a `Schema`. pandas is imported only once a table is met."""

    name, noun = "table", "rows"

    @property
    def presets(self) -> Mapping[str, Callable[..., Policy]]:
        from safeaug.table import PRESETS

        return PRESETS

    def trials(self, ops: str | None) -> list[Trial]:
        from safeaug.table.trials import trials

        return trials(ops)

    def preset(self, name: str, inputs: np.ndarray | None = None) -> Policy:
        return self.presets[name]()

    def locate(self, data: Any, target: str | None, group: str | None = None) -> Any:
        from safeaug.table.read import locate

        return locate(data, target=None if isinstance(data, tuple | list) else target, group=group)

    def locate_inputs(self, data: Any, *, skip_test: bool = False) -> Any:
        from safeaug.table.read import locate_inputs

        return locate_inputs(data, skip_test=skip_test)

    def join(self, parts: Sequence[Any]) -> Any:
        from safeaug.table.read import join

        return join(parts)

    def decode(self, part: Any, format: Any, notes: list[str] | None = None) -> np.ndarray:
        return format.values(part.cells, notes)

    def encode(self, labels: Sequence[str], classes: tuple[str, ...]) -> np.ndarray:
        """As for images; with no classes, the numbers."""
        from safeaug.table.targets import Target

        return Target(classes).encode(labels)

    def bytes_each(self, format: Any) -> int:
        return 8 * format.width

    def store(self, format: Any) -> dict[str, Any]:
        return format.to_dict()

    def restore(self, stored: Mapping[str, Any]) -> Any:
        from safeaug.table.schema import Schema

        return Schema.from_dict(stored)


Modality = Images | Table
IMAGES, TABLE = Images(), Table()
MODALITIES: dict[str, Modality] = {one.name: one for one in (IMAGES, TABLE)}


def modality_of(data: Any) -> Modality:
    if isinstance(data, str | PathLike) and not is_table(Path(data)):
        return IMAGES
    from safeaug.table.read import holds_rows

    return TABLE if holds_rows(data) else IMAGES


def policy_for(modality: Modality, inputs: Any, found: Policy | str) -> Policy:
    """A policy, or the name of one of the modality's presets, as a policy for such `inputs`."""
    return found if isinstance(found, Policy) else modality.preset(found, inputs)


def check_policy(modality: Modality, policy: Policy) -> Policy:
    if policy.modality != modality.name:
        raise InputError(f"the policy {policy} is for {policy.modality} data, and this is {modality.name} data")
    return policy
