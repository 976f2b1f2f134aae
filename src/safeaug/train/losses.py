"""Per-example losses: logits (n, classes) and target probabilities (n, classes) in, (n,) out."""

from torch import Tensor
from torch.nn import functional


def cross_entropy(logits: Tensor, targets: Tensor, *, smoothing: float = 0.1) -> Tensor:
    """Cross-entropy against `targets` mixed with a share `smoothing` of the uniform distribution."""
    return functional.cross_entropy(logits.float(), targets, reduction="none", label_smoothing=smoothing)
