"""Which table ops an audit tries, and at what magnitudes."""

from collections.abc import Sequence

from safeaug.core.trial import Role, Trial, select
from safeaug.table.ops import OPS

_DEFAULT: tuple[tuple[str, float, Role], ...] = (
    ("noise", 0.1, "usual"),
    ("noise", 0.5, "bold"),
    ("dropout", 0.1, "usual"),
    ("resample", 0.1, "usual"),
    ("mix", 0.5, "usual"),
    ("offset", 0.3, "usual"),
    ("slope", 0.3, "usual"),
    ("gain", 0.1, "usual"),
    ("shift", 0.5, "usual"),
)


def trials(ops: str | Sequence[str] | None = None) -> list[Trial]:
    """The default trials, or those for `ops`: each "name" for its default magnitudes, or "name:magnitude".

    >>> [(trial.op.name, trial.magnitude) for trial in trials("noise, mix:1")]
    [('noise', 0.1), ('noise', 0.5), ('mix', 1.0)]
    """
    return select(ops, [Trial(OPS[name], size, role) for name, size, role in _DEFAULT], OPS, "mix,noise:0.1")
