"""The one training loop, and scoring."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.optim import Optimizer

from safeaug.core.dataset import are_texts
from safeaug.core.errors import InputError
from safeaug.core.keys import derive
from safeaug.core.team import ALONE, team, working
from safeaug.train.hardware import as_input, autocast, device_of, download, seeded
from safeaug.train.objective import Objective
from safeaug.train.parallel import average_gradients, whole_batch_norm

_SCORED_VALUES = 1 << 19  # Input values per scoring batch: larger ones fall out of the cache and run slower.
_SCORED_TEXTS = 2048  # A model of texts sorts them by length, and parts them further.


def train(
    model: nn.Module,
    objective: Objective,
    optimizers: Sequence[Optimizer],
    rates: Iterable[float],
    seed: int,
    *,
    first: int = 0,
) -> None:
    """Take one step for each of `rates`, which scale the optimizers' learning rates.

    Steps are numbered from `first`. All that is random in a step, dropout too, follows from its number and `seed`.
    A loss that is not finite raises. A GPU's loss is read one step late, so that the GPU never waits for the host.
    """
    device = device_of(model)
    peaks = [(group, group["lr"]) for optimizer in optimizers for group in optimizer.param_groups]
    unread: deque[tuple[int, Callable[[], float]]] = deque()

    def check(step: int, read: Callable[[], float]) -> None:
        if not math.isfinite(loss := read()):
            with working(ALONE):
                raise InputError(f"the loss became {loss} at step {step}: {_cause(model, objective, step, seed)}")

    _keep_freed_memory()
    model.train()
    with torch.enable_grad():
        for step, rate in enumerate(rates, first):
            for group, peak in peaks:
                group["lr"] = peak * rate
            with seeded(derive(seed, step, team().rank), device), autocast(device), whole_batch_norm():
                loss = objective.loss(model, step, seed)
            unread.append((step, download(loss)))
            if len(unread) > loss.is_cuda:
                check(*unread.popleft())
            loss.backward()
            average_gradients(model)
            for optimizer in optimizers:
                optimizer.step()
            model.zero_grad()
    if unread:
        check(*unread.pop())
    model.eval()


def _keep_freed_memory() -> None:
    """glibc returns large blocks to the system, and faulting them in again takes a fifth of a small network's step.

    Once it has freed a block of nearly 32 MiB, it keeps smaller ones. This one is never touched, so it costs nothing.
    """
    np.empty(31 << 20, np.uint8)


def _cause(model: nn.Module, objective: Objective, step: int, seed: int) -> str:
    """Why the loss at `step` was not finite, found by drawing its batches again."""
    broken = [name for name, weight in model.named_parameters() if not weight.isfinite().all()]
    for term, batch in zip(objective.terms, objective.batches(model, step, seed), strict=True):
        for part in ("inputs", "targets", "weights"):
            # What a stage asks of a broken model is a symptom, and only an array cannot have come from one.
            values = getattr(batch, part)
            finite = are_texts(values) or torch.as_tensor(values).isfinite().all()
            if not finite and (not broken or isinstance(values, np.ndarray)):
                return f"the {part} of the {term.name} term are not all finite; check its data and stages"
        if not broken and not np.isfinite(logits(model, batch.inputs)).all():
            return f"the model overflows on the inputs of the {term.name} term"
    if broken:
        return f"the model's weights, from {broken[0]} on, are no longer finite; the learning rate may be too high"
    return "the data and the model's outputs are finite, so a term's loss function overflows"


def logits(model: nn.Module, inputs: Any, *, fast: bool = True) -> np.ndarray:
    """(n, classes) float32 outputs in evaluation mode; `fast` allows bfloat16. The model is left as it was."""
    device = device_of(model)
    modes = [(module, module.training) for module in model.modules()]
    size = _SCORED_TEXTS if are_texts(inputs) else max(8, _SCORED_VALUES // int(np.prod(inputs.shape[1:])))
    size = size if device.type == "cpu" else 16 * size
    _keep_freed_memory()
    model.eval()
    try:
        with torch.no_grad(), autocast(device, fast):
            starts = range(0, len(inputs), size)
            parts = [model(as_input(inputs[start : start + size], device)).float() for start in starts]
    finally:
        for module, training in modes:
            module.training = training
    return torch.cat(parts).cpu().numpy()
