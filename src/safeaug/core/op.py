"""An augmentation operation, whatever the modality."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

Kind = Literal["signed", "graded", "switch", "mixing"]


@dataclass(frozen=True)
class Op:
    """A named change whose magnitude runs from 0 (identity) to 1.

    A *signed* op has a direction, drawn per example; a *graded* op has a size only; a *switch* is fully on at any
    magnitude above 0. `describe` puts a magnitude in the op's own units. What `emit` takes and returns is the
    modality's business, except that a *mixing* op, which no policy can hold, emits a `Mixer`.
    """

    name: str
    kind: Kind
    describe: Callable[[float], str] = field(repr=False)
    emit: Callable[..., Any] = field(repr=False)


class Mixer(Protocol):
    """Mixes pairs of examples, and their labels."""

    @property
    def name(self) -> str: ...
