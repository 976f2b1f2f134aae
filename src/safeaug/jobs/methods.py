"""The `method` option of `fit`: which methods are named, with what options."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from safeaug.core.errors import InputError, unknown
from safeaug.jobs.spelling import Number, Options, Word, bare, read_options, squeezed
from safeaug.jobs.threat import Threat

# An option without a default here has that of its recipe in `safeaug.train`.
_SHARE, _STEPS = Number(float, 0, 1), Number(int, 1, 1000)
_MIXING = {"alpha": Number(float, 0.001, 1000), "same_class": _SHARE, "probability": _SHARE}
ADVERSARY = "adversarial_autoaugment"
POOL_USES: dict[str, Options] = {
    "auto": {},
    "plain": {},
    "xreg": {},
    "self_training": {},
    "label_propagation": {},
    "uda": {"threshold": _SHARE, "temperature": Number(float, 0.01, 10), "annealing": Word(("linear", "exp", "log"))},
    "fixmatch": {"threshold": _SHARE},
}
ATTACKS: dict[str, Options] = {
    "adversarial": {"steps": _STEPS, "restarts": Number(int, 1, 100)},
    "trades": {"steps": _STEPS, "beta": Number(float, 0, 1000)},
    "n_fgsm": {"noise": Number(float, 0, 100)},
    "worst_of_k": {"k": Number(int, 1, 100)},
}
AUGMENTERS: dict[str, Options] = {
    "mixup": _MIXING,
    "cutmix": _MIXING,
    "uncertainty": {
        "length": Number(int, 1, 16, default=2),
        "candidates": Number(int, 1, 64),
        "kept": Number(int, 1, 64),
        "rule": Word(("highest", "proportional", "random")),
    },
    ADVERSARY: {
        "copies": Number(int, 2, 64, default=8),
        "rate": Number(float, 0, 1, default=0.03),
        "entropy": Number(float, 0, 100, default=0.1),
    },
}
_ALL = POOL_USES | ATTACKS | AUGMENTERS
_ROBUST_SELF_TRAINING = "robust_self_training"
_SPELLINGS = {bare(name): name for name in (*_ALL, _ROBUST_SELF_TRAINING)} | {
    "pgd": "adversarial",
    "rst": _ROBUST_SELF_TRAINING,
    "uncertaintysampling": "uncertainty",
}


@dataclass(frozen=True)
class Methods:
    """Named methods with their options: one use of the pool, at most one attack, and any ways of augmenting."""

    parts: dict[str, dict[str, Any]]
    threat: Threat | None = None

    @classmethod
    def parse(cls, text: str, robust: str | float | None = None) -> Methods:
        """
        >>> str(Methods.parse("MixUp:alpha=0.4 + xreg")), str(Methods.parse("auto", "2/255"))
        ('xreg+mixup:alpha=0.4', 'auto+adversarial')
        """
        parts: dict[str, dict[str, Any]] = {}
        for entry in re.split(r"\+(?![\d.])", squeezed(text)):
            spelt, _, options = entry.partition(":")
            if (name := _SPELLINGS.get(bare(spelt))) is None:
                raise unknown("method", spelt, [*_ALL, _ROBUST_SELF_TRAINING])
            if name == _ROBUST_SELF_TRAINING:
                parts["self_training"], name = {}, "adversarial"
            if name in parts:
                raise InputError(f"the method {name} is named twice")
            parts[name] = read_options(name, options, _ALL[name])
        threat = None if robust is None else Threat.parse(robust)
        if threat is not None and not parts.keys() & ATTACKS:
            name = "worst_of_k" if threat.kind == "rotation" else "adversarial"
            parts[name] = read_options(name, "", _ALL[name])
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
        if sampling := {key: value for key, value in self.changed("uncertainty").items() if key != "length"}:
            from safeaug.train import KeepHardest

            KeepHardest((), **sampling)  # It refuses to keep more than its candidates, and had better do so now.

    def changed(self, name: str) -> dict[str, Any]:
        """The options that were set for that method."""
        return {key: value for key, value in self.parts.get(name, {}).items() if value != _ALL[name][key].default}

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
            changed = (f"{key}={value}" for key, value in self.changed(name).items())
            return f"{name}:{','.join(changed)}".removesuffix(":")

        return "+".join(spelt(name) for name in self.parts if name != "plain" or not self.additions)
