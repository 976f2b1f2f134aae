"""The `method` and `robust` options: which methods are named, with what options. Nothing slow is imported."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from safeaug.core.errors import InputError, unknown


class Option(NamedTuple):
    """A method's option: a whole or real number from `low` to `high`, or one of `words`."""

    default: Any
    low: float = 0
    high: float = 0
    words: tuple[str, ...] = ()

    def read(self, name: str, text: str) -> Any:
        if self.words:
            return _spelt(name, text, self.words)
        number, whole = _number(text), isinstance(self.default, int)
        if not self.low <= number <= self.high or (whole and number % 1):
            kind = "a whole number" if whole else "a number"
            raise InputError(f"{name} must be {kind} from {self.low:g} to {self.high:g}, got {text!r}")
        return int(number) if whole else number


_STEPS = Option(10, 1, 1000)
_MIXING = {"alpha": Option(1.0, 0.001, 1000), "same_class": Option(None, 0, 1)}
ADVERSARY = "adversarial_autoaugment"
POOL_USES: dict[str, dict[str, Option]] = {
    "auto": {},
    "plain": {},
    "xreg": {},
    "self_training": {},
    "label_propagation": {},
    "uda": {
        "threshold": Option(0.8, 0, 1),
        "temperature": Option(0.4, 0.01, 10),
        "annealing": Option(None, words=("linear", "exp", "log")),
    },
    "fixmatch": {"threshold": Option(None, 0, 1)},
}
ATTACKS: dict[str, dict[str, Option]] = {
    "adversarial": {"steps": _STEPS, "restarts": Option(1, 1, 100)},
    "trades": {"steps": _STEPS, "beta": Option(6.0, 0, 1000)},
    "n_fgsm": {"noise": Option(2.0, 0, 100)},
    "worst_of_k": {"k": Option(10, 1, 100)},
}
AUGMENTERS: dict[str, dict[str, Option]] = {
    "mixup": {**_MIXING, "probability": Option(1.0, 0, 1)},
    "cutmix": {**_MIXING, "probability": Option(0.5, 0, 1)},
    "uncertainty": {
        "length": Option(2, 1, 16),
        "candidates": Option(4, 1, 64),
        "kept": Option(1, 1, 64),
        "rule": Option("highest", words=("highest", "proportional", "random")),
    },
    ADVERSARY: {"copies": Option(8, 2, 64), "rate": Option(0.03, 0, 1), "entropy": Option(0.1, 0, 100)},
}
_TRIALS = {"trials": Option(5000, 1, 100_000)}
SEARCHES: dict[str, dict[str, Option]] = {
    "random": _TRIALS,
    "randaugment": {"trials": Option(150, 1, 100_000)},
    "autoaugment": {**_TRIALS, "rate": Option(0.05, 0, 1)},
    "fast_autoaugment": {
        "trials": Option(1000, 1, 100_000),
        "sampler": Option("tpe", words=("tpe", "gp")),
        "folds": Option(5, 1, 5),
        "subpolicies": Option(5, 1, 25),
        "loss": Option("mean", words=("mean", "best")),
    },
    "tanda": {
        **_TRIALS,
        "generator": Option("mean_field", words=("mean_field", "recurrent")),
        "length": Option(4, 1, 20),
        "level": Option(0.5, 0.01, 1),
        "distance": Option(1.0, 0, 1000),
        "entropy": Option(0.3, 0, 100),
        "rate": Option(0.02, 0, 1),
    },
    ADVERSARY: {**_TRIALS, **AUGMENTERS[ADVERSARY]},
}
_ALL = POOL_USES | ATTACKS | AUGMENTERS
_ROBUST_SELF_TRAINING = "robust_self_training"
_SPELLINGS = {name.replace("_", ""): name for name in (*_ALL, _ROBUST_SELF_TRAINING)} | {
    "pgd": "adversarial",
    "rst": _ROBUST_SELF_TRAINING,
    "uncertaintysampling": "uncertainty",
}
_SHORT = {"l": "length", "c": "candidates", "s": "kept"}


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
        kind, _, text = "".join(str(given).lower().split()).rpartition(":")
        kind, size = kind or "linf", _number(text)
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


@dataclass(frozen=True)
class Methods:
    """Named methods with all their options: one use of the pool, at most one attack, and any ways of augmenting."""

    parts: dict[str, dict[str, Any]]
    threat: Threat | None = None

    @classmethod
    def parse(cls, text: str, robust: str | float | None = None) -> Methods:
        """
        >>> str(Methods.parse("MixUp:alpha=0.4 + xreg")), str(Methods.parse("auto", "2/255"))
        ('xreg+mixup:alpha=0.4', 'auto+adversarial')
        """
        parts: dict[str, dict[str, Any]] = {}
        for entry in re.split(r"\+(?![\d.])", "".join(text.lower().split())):
            spelt, _, options = entry.partition(":")
            if (name := _SPELLINGS.get(re.sub("[-_]", "", spelt))) is None:
                raise unknown("method", spelt, [*_ALL, _ROBUST_SELF_TRAINING])
            if name == _ROBUST_SELF_TRAINING:
                parts["self_training"], name = {}, "adversarial"
            if name in parts:
                raise InputError(f"the method {name} is named twice")
            parts[name] = _options(name, options, _ALL[name])
        threat = None if robust is None else Threat.parse(robust)
        if threat is not None and not parts.keys() & ATTACKS:
            name = "worst_of_k" if threat.kind == "rotation" else "adversarial"
            parts[name] = _options(name, "", _ALL[name])
        for group in (POOL_USES, ATTACKS, ("mixup", "cutmix")):
            hint = ". For robust self-training with another attack, join self_training to it" * (
                group is ATTACKS and "self_training" in parts
            )
            if len(rivals := [name for name in parts if name in group]) > 1:
                raise InputError(f"the methods {rivals[0]} and {rivals[1]} do the same job; choose one{hint}")
        if not parts.keys() & POOL_USES:
            parts["plain"] = {}
        if threat is None and parts.keys() & ATTACKS:
            threat = Threat("rotation", 30.0) if "worst_of_k" in parts else Threat("linf", 2 / 255)
        return cls({name: parts[name] for name in _ALL if name in parts}, threat)

    def __post_init__(self) -> None:
        suited = {"n_fgsm": ("linf",), "worst_of_k": ("rotation",)}.get(self.attack or "", ("linf", "l2"))
        if self.threat is not None and self.threat.kind not in suited:
            raise InputError(f"{self.attack} cannot train for --robust {self.threat}; it is for {' and '.join(suited)}")
        if self.threat is not None and not self.threat.size:
            raise InputError("--robust 0 is no attack; leave it out")
        if ADVERSARY in self.parts and (others := [name for name in self.additions if name != ADVERSARY]):
            raise InputError(f"{ADVERSARY} learns from the loss on its own copies, so it cannot join {others[0]}")
        if (sampling := self.parts.get("uncertainty")) and sampling["kept"] > sampling["candidates"]:
            raise InputError(f"cannot keep {sampling['kept']} of {sampling['candidates']} candidates")

    @property
    def use(self) -> str:
        """What is done with the pool."""
        return next(name for name in self.parts if name in POOL_USES)

    @property
    def attack(self) -> str | None:
        return next((name for name in self.parts if name in ATTACKS), None)

    @property
    def mixing(self) -> str | None:
        return next((name for name in self.parts if name in ("mixup", "cutmix")), None)

    @property
    def additions(self) -> list[str]:
        """The methods that act on the labelled examples."""
        return [name for name in self.parts if name not in POOL_USES]

    def title(self, use: str) -> str:
        """The names alone, once the pool's `use` is settled."""
        names = "+".join([use] * (use != "plain" or not self.additions) + self.additions)
        return names.replace("self_training+adversarial", _ROBUST_SELF_TRAINING)

    def __str__(self) -> str:
        def spelt(name: str) -> str:
            changed = (f"{key}={value}" for key, value in self.parts[name].items() if value != _ALL[name][key].default)
            return f"{name}:{','.join(changed)}".removesuffix(":")

        return "+".join(spelt(name) for name in self.parts if name != "plain" or not self.additions)


class Search(NamedTuple):
    """A named search with all its options."""

    name: str
    options: dict[str, Any]

    @classmethod
    def parse(cls, text: str) -> Search:
        """
        >>> Search.parse("Rand-Augment: trials=30")
        Search(name='randaugment', options={'trials': 30})
        """
        spelt, _, options = "".join(str(text).lower().split()).partition(":")
        name = _spelt("search method", spelt, tuple(SEARCHES))
        return cls(name, _options(name, options, SEARCHES[name]))


def _spelt(kind: str, text: str, words: tuple[str, ...]) -> str:
    """The one of `words` that `text` is, but for hyphens and underscores."""
    for word in words:
        if word.replace("_", "") == re.sub("[-_]", "", text):
            return word
    raise unknown(kind, text, words)


def _options(method: str, text: str, known: dict[str, Option]) -> dict[str, Any]:
    options = {key: option.default for key, option in known.items()}
    for entry in filter(None, text.split(",")):
        key, _, value = entry.partition("=")
        if (key := _SHORT.get(key, key.replace("-", "_"))) not in known:
            raise unknown(f"option of {method}", key, known) if known else InputError(f"{method} takes no options")
        options[key] = known[key].read(key, value)
    return options


def _number(text: str) -> float:
    """A decimal or a fraction; NaN for anything else."""
    above, slash, below = text.partition("/")
    try:
        return float(above) / (float(below) if slash else 1)
    except (ValueError, ZeroDivisionError):
        return math.nan
