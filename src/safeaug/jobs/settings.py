"""The options of `fit` and `audit`, checked before anything slow is imported or read."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from os import PathLike
from typing import Any

from safeaug.core.errors import InputError, unknown
from safeaug.core.paths import Place
from safeaug.core.policy import Policy
from safeaug.jobs.methods import Methods
from safeaug.table.roles import TASKS


@dataclass(frozen=True)
class Settings:
    """The options that shape the weights. A run stores them, and a repeat takes them from there."""

    seed: int = 0
    budget: float = 300.0
    model: Any = "auto"
    policy: Policy | str = "auto"
    """A policy, a preset's name or "auto"."""
    method: str = "auto"
    robust: str | float | None = None
    ops: str | None = None
    size: int | None = None
    target: str | None = None
    group: str | None = None
    task: str = "auto"
    clean_weight: float | None = None
    unlabeled_weight: float | str | None = None
    """A number, or "paper" for the paper's rule."""
    pseudo_labels: str = "hard"
    ensemble: int | None = None
    text: str | None = None
    protect: str | Sequence[str] | None = None
    synonyms: Place | None = None
    vectors: Place | None = None
    masked_model: Place | None = None

    def __post_init__(self) -> None:
        methods = self.methods
        object.__setattr__(self, "method", str(methods))
        object.__setattr__(self, "robust", methods.threat and str(methods.threat))
        if "length" in methods.changed("uncertainty") and self.policy != "auto":
            raise InputError("the length is for the ops that the audit chooses; a named policy is drawn as it is")
        if methods.attack == "trades" and self.clean_weight is not None:
            raise InputError("TRADES has no clean weight; set its beta, as in trades:beta=3")
        if not isinstance(self.target, str | int | None) or not isinstance(self.group, str | int | None):
            raise InputError("the target and the group must be names of columns; add the values to the table as one")
        if self.task not in TASKS:
            raise unknown("task", self.task, TASKS)
        if self.pseudo_labels not in ("hard", "soft"):
            raise unknown("kind of pseudo-labels", self.pseudo_labels, ("hard", "soft"))
        if self.clean_weight is not None and not 0 <= self.clean_weight < 1:
            raise InputError(f"the clean weight must be at least 0 and below 1, got {self.clean_weight!r}")
        if isinstance(self.unlabeled_weight, float) and not 0 < self.unlabeled_weight < float("inf"):
            raise InputError(f"the unlabeled weight must be above 0 and finite, got {self.unlabeled_weight!r}")

    @cached_property
    def methods(self) -> Methods:
        return Methods.parse(self.method, self.robust)

    @property
    def needs_network(self) -> str | None:
        """An option that is set and that a probe cannot honour."""
        options = {
            "--robust": self.robust is not None and self.method.startswith("auto"),
            f"--method {self.method}": self.method not in ("auto", "plain", "xreg"),
            "--unlabeled-weight paper": self.unlabeled_weight == "paper",
            "--ensemble": self.ensemble is not None,
            "--clean-weight 0": self.clean_weight == 0,
            "--pseudo-labels soft": self.pseudo_labels == "soft",
        }
        return next((option for option, given in options.items() if given), None)

    def to_json(self) -> dict[str, Any]:
        stored = {field.name: getattr(self, field.name) for field in fields(self)}
        stored["model"] = str(self.model) if isinstance(self.model, str | PathLike) else None
        stored["policy"] = self.policy if isinstance(self.policy, str) else self.policy.to_dict()
        return json.loads(json.dumps(stored, default=lambda one: str(one) if isinstance(one, PathLike) else list(one)))

    def repeating(self, earlier: dict[str, Any]) -> Settings:
        """The settings of the `earlier` run. An option set away from its default must agree with them."""
        if "settings" not in earlier:
            raise InputError("only a run made by fit can be repeated, and this one was made by audit or search")
        default = Settings().to_json()
        stored = {**default, **earlier["settings"]}
        given = self.to_json()
        if given["method"] == str(Methods.parse("auto", self.robust)):  # --robust alone implies a method.
            del given["method"]
        for name, value in given.items():
            if value != default[name] and stored[name] not in (value, f"finetune:{value}"):
                raise InputError(f"a repeat takes its options from the earlier run, whose {name} differs; leave it out")
        if stored["model"] is None and self.to_json()["model"] is not None:
            raise InputError("the earlier run trained your own nn.Module; pass it again, with the same initial weights")
        if isinstance(stored["policy"], dict):
            stored["policy"] = Policy.from_dict(stored["policy"])
        return replace(self, **{**stored, "model": stored["model"] or self.model})
