"""Find out which data augmentations help or hurt, and train a model that keeps the benefit without the harm.

Names are imported on first use, so `import safeaug` loads neither torch nor Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from safeaug import image, linear, table, text, train
    from safeaug.core.errors import InputError
    from safeaug.core.policy import Policy, Stage, Step
    from safeaug.jobs.audit import audit
    from safeaug.jobs.augment import augment, preview
    from safeaug.jobs.demo import demo
    from safeaug.jobs.fit import fit
    from safeaug.jobs.run import Run, evaluate, load, predict
    from safeaug.jobs.search import search
    from safeaug.searches.sequences import Sequences
    from safeaug.verdicts.ensemble import ensemble_scores

__all__ = [
    "InputError",
    "Policy",
    "Run",
    "Sequences",
    "Stage",
    "Step",
    "audit",
    "augment",
    "demo",
    "ensemble_scores",
    "evaluate",
    "fit",
    "image",
    "linear",
    "load",
    "predict",
    "preview",
    "search",
    "table",
    "text",
    "train",
]

_HOMES = {
    "core.errors": ("InputError",),
    "core.policy": ("Policy", "Stage", "Step"),
    "jobs.audit": ("audit",),
    "jobs.augment": ("augment", "preview"),
    "jobs.demo": ("demo",),
    "jobs.fit": ("fit",),
    "jobs.run": ("Run", "evaluate", "load", "predict"),
    "jobs.search": ("search",),
    "searches.sequences": ("Sequences",),
    "verdicts.ensemble": ("ensemble_scores",),
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    return import_module(f"{__name__}.{name}")


def __dir__() -> list[str]:
    return __all__
