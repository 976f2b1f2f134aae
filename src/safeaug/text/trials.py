"""Which text ops an audit tries, and at what magnitudes."""

from collections.abc import Sequence

from safeaug.core.trial import Role, Trial, select
from safeaug.text.ops import OPS

_DEFAULT: tuple[tuple[str, float, Role], ...] = (
    ("delete", 0.1, "usual"),
    ("synonym", 0.1, "usual"),
    ("swap", 0.1, "usual"),
    ("typo", 0.1, "usual"),
    ("insert", 0.1, "usual"),
    ("delete", 0.3, "bold"),
    ("tfidf", 0.1, "bold"),
    ("lowercase", 1.0, "bold"),
    ("embedding", 0.1, "usual"),
    ("contextual", 0.1, "bold"),
    ("contextual_insert", 0.1, "bold"),
)


def trials(ops: str | Sequence[str] | None = None) -> list[Trial]:
    """The default trials, or those for `ops`: each "name" for its default magnitudes, or "name:magnitude".

    >>> [(trial.op.name, trial.magnitude) for trial in trials("delete, typo:0.2")]
    [('delete', 0.1), ('delete', 0.3), ('typo', 0.2)]
    """
    return select(ops, [Trial(OPS[name], size, role) for name, size, role in _DEFAULT], OPS, "synonym,delete:0.2")
