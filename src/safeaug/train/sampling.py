"""Uncertainty-based sampling (Wu et al. 2020): train on the augmented candidates that the model finds hardest."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from safeaug.core.dataset import are_texts
from safeaug.core.errors import InputError, check_counts, unknown
from safeaug.core.keys import derive, uniforms
from safeaug.train.hardware import as_input, device_of, frozen, upload
from safeaug.train.losses import as_probabilities, cross_entropy
from safeaug.train.objective import Batch, Stage, run_stages, takes_tensors

RULES = ("highest", "proportional", "random")
_PERIODS = 20


class Usage:
    """How often each op was among the candidates, and among those kept, in 20 to 40 equal periods of training."""

    remembered = ("_periods", "_length", "_steps")

    def __init__(self) -> None:
        self._periods: list[dict[str, Any]] = []
        self._length, self._steps = 1, 0

    def add(self, ops: dict[str, np.ndarray], kept: Tensor) -> None:
        """Record a step. `ops` marks the candidates that each op touched, and `kept` indexes them."""
        if self._steps == 2 * _PERIODS * self._length:
            self._periods = list(map(_summed, self._periods[::2], self._periods[1::2]))
            self._length *= 2
        if self._steps % self._length == 0:
            self._periods.append({})
        self._steps += 1
        if ops:
            marks = upload(np.stack(list(ops.values())), kept.device).float()
            shares = torch.stack([marks.mean(1), marks[:, kept].mean(1)], dim=1)
            self._periods[-1] = _summed(self._periods[-1], dict(zip(ops, shares, strict=True)))

    def summary(self) -> dict[str, Any]:
        """The last step of each period; and for each op, its share of the `offered` and of each period's `kept`."""
        ends = np.minimum(self._length * np.arange(1, len(self._periods) + 1), self._steps)
        ops = {}
        for name in dict.fromkeys(name for period in self._periods for name in period):
            offered, kept = np.array([one[name].tolist() if name in one else [0, 0] for one in self._periods]).T
            shares = (kept / np.diff(ends, prepend=0)).round(4).tolist()
            ops[name] = {"offered": round(float(offered.sum()) / self._steps, 4), "kept": shares}
        return {"steps": ends.tolist(), "ops": ops}


def _summed(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    return {name: first.get(name, 0) + second.get(name, 0) for name in first | second}


@dataclass(frozen=True)
class KeepHardest:
    """Run `stages` on `candidates` copies of each example, and keep `kept` of each example's own.

    The `rule` "highest" keeps the highest losses, as the paper says. "proportional" draws with replacement in
    proportion to the loss, as its code does. "random" scores nothing, and is the control.
    """

    stages: tuple[Stage, ...]
    candidates: int = 4
    kept: int = 1
    _: KW_ONLY
    rule: str = "highest"
    usage: Usage = field(default_factory=Usage, compare=False)
    remembered = ("usage",)

    def __post_init__(self) -> None:
        check_counts(candidates=self.candidates, kept=self.kept)
        if self.kept > self.candidates:
            raise InputError(f"cannot keep {self.kept} of {self.candidates} candidates")
        if self.rule not in RULES:
            raise unknown("rule", self.rule, RULES)

    @property
    def takes_tensors(self) -> bool:
        return takes_tensors(*self.stages)

    def __call__(self, batch: Batch, model: nn.Module, seed: int) -> Batch:
        device, count = device_of(model), len(batch.visits)
        width = self.kept if self.rule == "random" else self.candidates
        copies = batch.take(np.arange(count).repeat(width))
        visits = copies.visits * self.candidates + np.tile(np.arange(width), count)
        copies = run_stages(self.stages, copies._replace(visits=visits), model, seed)
        inputs, targets, weights = as_input(copies.inputs, device), *(upload(one, device) for one in copies[1:3])
        rows = torch.arange(count * width, device=device)
        if self.rule != "random":
            with frozen(model), torch.no_grad():
                logits = model(inputs)
                losses = cross_entropy(logits, as_probabilities(targets, logits.shape[1]), smoothing=0)
            random = uniforms(derive(seed, len(self.stages)), batch.visits, self.kept).astype(np.float32)
            rows = rows.view(count, width).gather(1, self._pick(losses.view(count, width), random)).flatten()
        self.usage.add(dict(copies.ops), rows)
        origins, visits = (part.reshape(count, width)[:, : self.kept].ravel() for part in (copies.origins, visits))
        return Batch(
            inputs[rows.cpu().numpy() if are_texts(inputs) else rows], targets[rows], weights[rows], origins, visits
        )

    def _pick(self, losses: Tensor, random: np.ndarray) -> Tensor:
        if self.rule == "highest":
            return losses.topk(self.kept, dim=1).indices
        totals = (losses.clamp(min=0) + 1e-30).cumsum(1)  # Losses that are all zero give a uniform draw.
        picks = torch.searchsorted(totals, upload(random, losses.device) * totals[:, -1:], right=True)
        return picks.clamp(max=self.candidates - 1)
