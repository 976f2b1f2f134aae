"""Briefly tuning the top of a text encoder, so that each class draws together around its own mean."""

import copy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from safeaug.train import loop
from safeaug.train.hardware import device_of
from safeaug.train.objective import Examples, Objective, Term
from safeaug.train.pace import Pace
from safeaug.train.sentences import Sentences

PASSES = 3  # What a step costs for one text, in forward passes.
_BATCH = 16
_SCALE = 10


def tuned(body: Sentences, examples: Examples, vectors: np.ndarray, *, epochs: int, seed: int) -> Sentences:
    """A copy of `body` with the last third of its layers trained. `vectors` are its outputs for the `examples`.

    The classes' directions are fixed at their means. A head that starts at random would take most of so few steps to
    learn, and disturb the encoder meanwhile (Kumar et al. 2022).
    """
    body = copy.deepcopy(body).requires_grad_(False)
    layers = max((one for one in body.modules() if isinstance(one, nn.ModuleList)), key=len, default=[body])
    top = nn.ModuleList(layers[2 * len(layers) // 3 :]).requires_grad_()
    model = _Prototypes(body, torch.from_numpy(vectors), torch.from_numpy(examples.targets)).to(device_of(body))
    optimizer = torch.optim.AdamW(top.parameters(), lr=3e-4 if body.width < 512 else 1e-4, fused=True)
    objective, steps = Objective((Term("clean", examples, size=_BATCH),)), -(-epochs * len(vectors) // _BATCH)
    loop.train(model, objective, [optimizer], Pace(steps), seed)
    return body.requires_grad_()


class _Prototypes(nn.Module):
    centre: Tensor
    directions: Tensor

    def __init__(self, body: Sentences, vectors: Tensor, labels: Tensor) -> None:
        super().__init__()
        self.body, unit = body, normalize(vectors)
        self.register_buffer("centre", unit.mean(0))
        self.register_buffer("directions", normalize(nn.functional.one_hot(labels).T.float() @ (unit - self.centre)))

    def train(self, mode: bool = True) -> "_Prototypes":
        """Dropout would only add noise to so few steps."""
        return super().train(False)

    def forward(self, texts: np.ndarray) -> Tensor:
        return _SCALE * (normalize(self.body(texts)) - self.centre) @ self.directions.T
