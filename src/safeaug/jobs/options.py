"""Turning the options that jobs share into objects, with a clear error for each bad one."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

from safeaug.core.errors import InputError, unknown
from safeaug.core.paths import Place, expanded
from safeaug.core.policy import Policy, Stage
from safeaug.jobs.modalities import TABLE, Modality, Text
from safeaug.jobs.spelling import bare, squeezed
from safeaug.text import OPS as TEXT_OPS

PolicyOption = Place | Policy
MAX_SIZE = 2048


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high:,}, got {value!r}")
    return int(value)


def number(name: str, value: Any) -> float | None:
    if value is None:
        return None
    if not isinstance(value, Real):
        raise InputError(f"{name} must be a number, got {value!r}")
    return float(value)


def check_unlabeled_weight(weight: Any) -> float | str | None:
    if not isinstance(weight, str):
        return number("the unlabeled weight", weight)
    try:
        return "paper" if weight.strip().lower() == "paper" else float(weight)
    except ValueError:
        raise InputError(f"the unlabeled weight must be a number or 'paper', got {weight!r}") from None


def check_seed(seed: Any) -> int:
    return whole_number("the seed", seed, 0, 2**64 - 1)


def check_size(size: Any) -> int | None:
    return None if size is None else whole_number("the size", size, 1, MAX_SIZE)


def check_ops(modality: Modality, ops: str | Sequence[str] | None) -> str | None:
    text = ops if ops is None or isinstance(ops, str) else ",".join(map(str, ops))
    modality.trials(text)
    return text


def find_policy(modality: Modality, policy: PolicyOption) -> Policy | str:
    """The policy that was given or that a file or run folder holds, or else a preset's name or a chain of ops."""
    if isinstance(policy, Policy):
        return check_policy(modality, policy)
    if not isinstance(policy, str | PathLike):
        raise InputError(f"the policy must be a Policy, a preset's name or a path, got {type(policy).__name__}")
    presets = {bare(name): name for name in modality.presets}
    spelling = bare(str(policy).lower()).replace("trivialaugment", "trivial")
    if isinstance(policy, str) and spelling in presets:
        return presets[spelling]
    exists = os.path.exists(path := expanded(policy))  # noqa: PTH110 (Path's raises for a long chain)
    if isinstance(policy, str) and not exists and (chain := _chain(modality, policy)):
        return chain
    if exists or path.suffix or len(path.parts) > 1:
        return check_policy(modality, Policy.load(path))
    if modality is TABLE and re.split("[:,]", str(policy).lower())[0] in {*Text().presets, *TEXT_OPS} - set(presets):
        raise InputError(f"{policy} is for text, and this was read as a table of values; use --text, or add a header")
    raise unknown("policy", str(policy), [*modality.presets, "a chain of ops", "a policy file", "a run folder"])


def policy_for(modality: Modality, inputs: Any, found: Policy | str) -> Policy:
    """A policy, the name of one of the modality's presets, or a chain of ops, as a policy for such `inputs`."""
    if isinstance(found, str) and found in modality.presets:
        return modality.preset(found, inputs)
    if isinstance(found, str):
        steps = (replace(modality.trials(op)[0].step, probability=1.0) for op in found.split(","))
        return replace(modality.preset("none", inputs), stages=(Stage.of(*steps),), name="chain")
    if not isinstance(modality, Text):
        return found
    from safeaug.text import with_words

    return with_words(found, **modality.words)


def check_policy(modality: Modality, policy: Policy) -> Policy:
    if policy.modality != modality.name:
        raise InputError(f"the policy {policy} is for {policy.modality} data, and this is {modality.name} data")
    return policy


def _chain(modality: Modality, text: str) -> str | None:
    """`text` in its plain spelling, if it is a chain of ops such as "rotate:0.1,cutout"."""
    ops = [op for op in squeezed(text).split(",") if op]
    try:
        trials = [modality.trials(op)[0] for op in ops]
    except InputError:
        if re.fullmatch(r"\w\w+(:[\d.]+|(:[\d.]+)?(,\w+(:[\d.]+)?)+)", ",".join(ops)):
            raise
        return None
    if mixing := [trial.op.name for trial in trials if trial.mixes]:
        raise InputError(f"{mixing[0]} changes the labels, so no policy holds it; use --method {mixing[0]}")
    return ",".join(ops)


def data_name(data: Any) -> str:
    """What to call the data in a report and a folder's name."""
    return Path(data).resolve().name.partition(".")[0] or "data" if isinstance(data, str | PathLike) else "arrays"
