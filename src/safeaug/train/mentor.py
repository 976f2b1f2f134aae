"""A teacher that keeps up with its student."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from safeaug.core.errors import check_counts
from safeaug.core.keys import derive
from safeaug.core.stream import sample_rows, select
from safeaug.train.hardware import as_input, autocast, device_of, training_norms
from safeaug.train.models import SmallCNN
from safeaug.train.objective import Examples
from safeaug.train.teaching import pseudo_label

_NORM_BATCHES, _NORM_BATCH = 4, 64
_SHARPNESS = 2


class Mentor:
    """Every `period` steps, a running average of the student's weights labels `count` more of the unlabeled `inputs`.

    The average is a better teacher than a student in mid-training (Tarvainen and Valpola 2017). Labelling many inputs
    at once lets `label` weigh them against each other, and no step is spent on those that it leaves out. Soft labels
    are sharpened, or they would flatten from one teacher to the next. Averaged weights need batch statistics of their
    own, which come from the `labeled` inputs, since those of a skewed pool would mislead the teacher.
    """

    remembered = ("_average", "_teacher", "_step")

    def __init__(
        self,
        student: nn.Module,
        labeled: Examples,
        inputs: Any,
        label: Callable[[nn.Module, Any], Examples] = pseudo_label,
        *,
        period: int = 100,
        count: int = 3200,
        seed: int = 0,
    ) -> None:
        check_counts(period=period, count=count)
        self._labeled, self._inputs = labeled, inputs if hasattr(inputs, "shape") else np.array(inputs, dtype=object)
        self._label, self._period, self._count, self._seed = label, period, count, seed
        self._average, self._teacher = (copy.deepcopy(student).requires_grad_(False) for _ in range(2))
        if isinstance(self._teacher, SmallCNN):
            self._teacher.mirrored = False  # The time is better spent on twice as many inputs.
        self._step = 0
        self._labelled: tuple[int, Examples] | None = None

    def __call__(self, student: nn.Module, step: int) -> Examples:
        """The examples for `step`. The average first takes in the `student` as it is now."""
        if step != self._step:
            for mean, weight in zip(self._average.parameters(), student.parameters(), strict=True):
                if weight.requires_grad:
                    mean.lerp_(weight.detach(), 1 / self._period)
            if step // self._period != self._step // self._period:
                self._teacher.load_state_dict(
                    student.state_dict() | dict(self._average.named_parameters(remove_duplicate=False))
                )
            self._step = step
        return self.examples

    @property
    def examples(self) -> Examples:
        """The latest labels. They follow from the remembered state, so a resumed training makes them again."""
        turn = self._step // self._period
        if self._labelled is None or self._labelled[0] != turn:
            rng = np.random.default_rng(derive(self._seed, turn))
            rows = sample_rows(len(self._inputs), self._count, rng)
            batches = rng.integers(len(self._labeled.targets), size=(_NORM_BATCHES, _NORM_BATCH))
            _measure_norms(self._teacher, [self._labeled.inputs[batch] for batch in batches])
            self._labelled = turn, _sharpened(self._label(self._teacher, select(self._inputs, rows)))
        return self._labelled[1]


def _measure_norms(model: nn.Module, batches: list[Any]) -> None:
    """Norms that the model keeps frozen stay as they are."""
    norms, device = training_norms(model.train()), device_of(model)
    model.eval()
    for norm in norms:
        norm.reset_running_stats()
        norm.training, norm.momentum = True, None
    with torch.no_grad(), autocast(device):
        for batch in batches if norms else ():
            model(as_input(batch, device))
    model.eval()


def _sharpened(examples: Examples) -> Examples:
    if examples.targets.ndim == 1:
        return examples
    powers = examples.targets**_SHARPNESS
    return Examples(examples.inputs, powers / powers.sum(1, keepdims=True))
