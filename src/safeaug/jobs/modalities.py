"""What the jobs need to know of each kind of data. Each kind is first located, and then decoded into a format."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from safeaug.core.policy import Policy
from safeaug.core.trial import Trial
from safeaug.image import PRESETS, read
from safeaug.image.read.source import join
from safeaug.image.trials import background, trials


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
        from safeaug.table.rows import join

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


@dataclass(frozen=True)
class Text(Table):
    """A located part is `Rows` of one column, and a format that column's name.

    `column` is the one that the user named, and `usual` the one to take from any other table that has it. `words` are
    options of text policies.
    """

    column: str | None = None
    words: Mapping[str, Any] = field(default_factory=dict)
    usual: str | None = None
    name, noun = "text", "texts"

    @property
    def presets(self) -> Mapping[str, Callable[..., Policy]]:
        from safeaug.text import PRESETS

        return PRESETS

    def trials(self, ops: str | None) -> list[Trial]:
        from safeaug.text.trials import trials

        return trials(ops)

    def preset(self, name: str, inputs: np.ndarray | None = None) -> Policy:
        """A preset takes its statistics of words from the texts."""
        from safeaug.text import with_words

        return with_words(self.presets[name](), corpus=inputs, **self.words)

    def locate(self, data: Any, target: str | None, group: str | None = None) -> Any:
        from safeaug.text.read import locate

        target, column = None if isinstance(data, tuple | list) else target, None if self.usual else self.column
        return locate(data, target=target, group=group, column=column, usual=self.usual)

    def locate_inputs(self, data: Any, *, skip_test: bool = False) -> Any:
        from safeaug.text.read import locate_inputs

        return locate_inputs(data, usual=self.usual, skip_test=skip_test)

    def decode(self, part: Any, format: Any, notes: list[str] | None = None) -> np.ndarray:
        return part.cells.iloc[:, 0].to_numpy(dtype=object, copy=True)

    def bytes_each(self, format: Any) -> int:
        return 1 << 13  # That of a text's features, which outweigh it.

    def store(self, format: Any) -> dict[str, Any]:
        return {"column": format}

    def restore(self, stored: Mapping[str, Any]) -> Any:
        return stored["column"]


Modality = Images | Table
IMAGES, TABLE = Images(), Table()
