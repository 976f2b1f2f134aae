"""The main job's options, checked before anything slow is imported or read."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from safeaug.core.budget import Clock, Journal, parse_budget
from safeaug.core.errors import InputError, unknown
from safeaug.core.policy import Policy
from safeaug.image.read import locate
from safeaug.image.trials import trials
from safeaug.jobs.options import PolicyOption, check_seed, check_size, data_name, find_policy, number
from safeaug.jobs.outputs import Place, read_result, run_folder
from safeaug.jobs.progress import progress_bar

if TYPE_CHECKING:
    from safeaug.jobs.run import Run

METHODS = ("auto", "plain", "xreg", "self_training")


@dataclass(frozen=True)
class Settings:
    """The options that shape the weights. A run stores them, and a repeat takes them from there."""

    seed: int = 0
    budget: float = 300.0
    model: Any = "auto"
    policy: Policy | str = "auto"
    """A policy, a preset's name or "auto"."""
    method: str = "auto"
    ops: str | None = None
    size: int | None = None
    target: str | None = None
    clean_weight: float | None = None
    unlabeled_weight: float = 1.0
    pseudo_labels: str = "hard"

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise unknown("method", self.method, METHODS)
        if self.pseudo_labels not in ("hard", "soft"):
            raise unknown("kind of pseudo-labels", self.pseudo_labels, ("hard", "soft"))
        if self.clean_weight is not None and not 0 <= self.clean_weight < 1:
            raise InputError(f"the clean weight must be at least 0 and below 1, got {self.clean_weight!r}")
        if not 0 < self.unlabeled_weight < float("inf"):
            raise InputError(f"the unlabeled weight must be above 0 and finite, got {self.unlabeled_weight!r}")
        trials(self.ops)

    def to_json(self) -> dict[str, Any]:
        stored = {field.name: getattr(self, field.name) for field in fields(self)}
        stored["model"] = str(self.model) if isinstance(self.model, str | PathLike) else None
        stored["policy"] = self.policy if isinstance(self.policy, str) else self.policy.to_dict()
        return json.loads(json.dumps(stored))


def fit(
    data: Any,
    *,
    unlabeled: Any = None,
    test: Any = None,
    target: str | None = None,
    out: Place | None = None,
    seed: int = 0,
    budget: str | float = "5m",
    model: Any = "auto",
    device: str = "auto",
    policy: PolicyOption = "auto",
    method: str = "auto",
    ops: str | Sequence[str] | None = None,
    size: int | None = None,
    clean_weight: float | None = None,
    unlabeled_weight: float = 1.0,
    pseudo_labels: str = "hard",
    repeat: Place | None = None,
    progress: bool = False,
) -> Run:
    """Audit the ops, choose a policy, train with it, and check the result against a baseline, within `budget`.

    `data`, `unlabeled` and `test` are paths, or in-memory images; labelled ones as `(images, labels)`. The run is
    written to `out`, by default a new folder under `runs/`. `model` is "small", a timm name or folder, or an
    `nn.Module` from NCHW floats in [0, 1] to logits. A `policy` or `method` that you name is never overridden.
    `repeat` is an earlier run, whose options and step counts are used again. docs/commands.md has every option.
    """
    settings = Settings(
        seed=check_seed(seed),
        budget=parse_budget(budget),
        model=model,
        policy="auto" if str(policy).lower() == "auto" else find_policy(policy),
        method=str(method).lower().replace("-", "_"),
        ops=ops if ops is None or isinstance(ops, str) else ",".join(map(str, ops)),
        size=check_size(size),
        target=target,
        clean_weight=None if clean_weight is None else number("the clean weight", clean_weight),
        unlabeled_weight=number("the unlabeled weight", unlabeled_weight),
        pseudo_labels=pseudo_labels,
    )
    earlier = None if repeat is None else read_result(repeat)
    if earlier is not None:
        settings = _repeated(settings, earlier)
        unlabeled = earlier["data"]["unlabeled_path"] if unlabeled is None else unlabeled
        test = earlier["data"]["test_path"] if test is None else test
    clock = Clock(settings.budget)
    with run_folder(out, data_name(data)) as folder, progress_bar(clock, progress) as announce:
        announce("Reading the data")
        catalogue = locate(data, target=settings.target)

        from safeaug.jobs.fitting import Fitting  # This imports torch, which the budget has to cover.

        journal = Journal(earlier and earlier["schedule"])
        job = Fitting(settings, clock, journal, announce, earlier["data"]["fingerprint"] if earlier else None)
        return job.run(catalogue, unlabeled, test, device, folder, data_name(data))


def _repeated(given: Settings, earlier: dict[str, Any]) -> Settings:
    """The earlier run's settings. An option set away from its default must agree with them."""
    if "settings" not in earlier:
        raise InputError("only a run made by fit can be repeated, and this one was made by audit")
    stored, default = dict(earlier["settings"]), Settings().to_json()
    for name, value in given.to_json().items():
        if value != default[name] and value != stored[name]:
            raise InputError(f"a repeat takes its options from the earlier run, whose {name} differs; leave it out")
    if stored["model"] is None and given.to_json()["model"] is not None:
        raise InputError("the earlier run trained your own nn.Module; pass it again, with the same initial weights")
    if isinstance(stored["policy"], dict):
        stored["policy"] = Policy.from_dict(stored["policy"])
    return replace(given, **{**stored, "model": stored["model"] or given.model})
