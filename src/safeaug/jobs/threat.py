"""The `robust` option."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from safeaug.core.errors import InputError
from safeaug.jobs.spelling import fraction, squeezed


class Threat(NamedTuple):
    """What a robust model must withstand: a change of `size` in the norm "linf" or "l2", or a "rotation" in degrees."""

    kind: str
    size: float

    @classmethod
    def parse(cls, given: str | float) -> Threat:
        """
        >>> [str(Threat.parse(given)) for given in ("2/255", 0.1, "L2: 0.5", "rotation:30")]
        ['2/255', '0.1', 'l2:0.5', 'rotation:30']
        """
        kind, _, text = squeezed(given).rpartition(":")
        kind, size = kind or "linf", fraction(text)
        if kind not in ("linf", "l2", "rotation") or not 0 <= size < math.inf:
            raise InputError(f"--robust takes a radius such as 2/255, or l2:0.5, or rotation:30; got {given!r:.80}")
        if kind == "linf" and size >= 1:
            raise InputError(f"--robust is in units where pixels run from 0 to 1; did you mean {size:g}/255?")
        if kind == "rotation" and size > 180:
            raise InputError(f"a rotation is at most 180 degrees, got {size:g}")
        return cls(kind, size)

    @staticmethod
    def shift(images: Any) -> float:
        """The pixels of shift that go with a rotation of NHWC `images`: Engstrom et al.'s 3 at a side of 32."""
        return 3 / 32 * min(images.shape[1:3])

    def __str__(self) -> str:
        levels = round(255 * self.size)
        size = (
            f"{levels}/255"
            if levels and levels / 255 == self.size and self.kind == "linf"
            else repr(self.size).removesuffix(".0")
        )
        return size if self.kind == "linf" else f"{self.kind}:{size}"
