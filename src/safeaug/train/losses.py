"""Per-example losses: logits (n, classes) and target probabilities (n, classes) in, (n,) out."""

import torch
from torch import Tensor
from torch.nn import functional


def cross_entropy(logits: Tensor, targets: Tensor, *, smoothing: float = 0.1) -> Tensor:
    """Cross-entropy against `targets` mixed with a share `smoothing` of the uniform distribution."""
    return functional.cross_entropy(logits.float(), targets, reduction="none", label_smoothing=smoothing)


def trades_loss(logits: Tensor, targets: Tensor, *, beta: float = 6.0) -> Tensor:
    """CE(clean) + `beta` KL(clean ‖ attacked), for a batch of clean examples followed by their attacked copies.

    Gradients flow through both (Zhang et al. 2019). Both rows of a pair get the pair's loss.
    """
    clean, attacked = logits.float().log_softmax(1).chunk(2)
    divergence = (clean.exp() * (clean - attacked)).sum(1)
    return (-(targets[: len(clean)] * clean).sum(1) + beta * divergence).repeat(2)


def hardness(logits: Tensor, targets: Tensor) -> Tensor:
    """Ranks an attack's candidates: every mistake above every right answer, and otherwise by cross-entropy."""
    loss = cross_entropy(logits, targets, smoothing=0)
    return torch.where(logits.argmax(1) != targets.argmax(1), loss, -1 / loss.abs())


def as_probabilities(targets: Tensor, classes: int) -> Tensor:
    """(n, classes) float32, from class indices, or from probabilities that may lack the last classes."""
    if targets.ndim == 1:
        return functional.one_hot(targets.long(), classes).float()
    return functional.pad(targets.float(), (0, max(0, classes - targets.shape[1])))
