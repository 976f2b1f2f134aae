"""The optimizer for the built-in network's filters."""

from collections.abc import Iterable

import torch
from torch import Tensor

from safeaug.train.hardware import fast_dtype


class Muon(torch.optim.Optimizer):
    """Nesterov momentum with each update orthogonalised (Jordan et al. 2024), for filters that feed a batch norm.

    Unlike `torch.optim.Muon` it takes four-dimensional weights, and in place of weight decay it holds each layer's
    norm fixed, as airbench does, so that the learning rate means the same however long training has run.
    """

    def __init__(self, filters: Iterable[Tensor], lr: float, momentum: float = 0.8) -> None:
        super().__init__(filters, {"lr": lr, "momentum": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if not self.state[weight]:
                    self.state[weight]["velocity"] = torch.zeros_like(weight)
                velocity = self.state[weight]["velocity"].mul_(group["momentum"]).add_(weight.grad)
                # Channels-last filters flatten in this order without a copy.
                ahead = weight.grad.add(velocity, alpha=group["momentum"]).permute(0, 2, 3, 1)
                update = orthogonalise(ahead.flatten(1)).reshape(ahead.shape).permute(0, 3, 1, 2)
                weight.mul_(len(weight) ** 0.5 / weight.norm()).sub_(update, alpha=group["lr"])


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push the singular values towards 1 with three Newton-Schulz steps, keeping the singular vectors."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    x = (matrix / (matrix.norm() + 1e-12)).to(fast_dtype(matrix.device))
    for _ in range(3):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
