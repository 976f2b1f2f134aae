"""The networks that can be trained: the built-in one, timm's, and the user's own. All take NCHW floats from 0 to 1."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from safeaug.core.errors import InputError
from safeaug.train.muon import Muon


class Architecture(Protocol):
    """How to make and optimise one kind of network."""

    @property
    def name(self) -> str: ...

    @property
    def longest(self) -> int:
        """The longest side, in pixels, that images are read at unless the user says otherwise."""

    @property
    def batch_size(self) -> int: ...

    def build(self, channels: int, classes: int) -> nn.Module:
        """A network ready to train, initialised from torch's global generator."""

    def optimizers(self, model: Any) -> Sequence[Optimizer]:
        """Optimizers, at their peak learning rates, for a network from `build`."""

    def describe(self) -> dict[str, Any]:
        """What a run stores in order to build the network again, as JSON."""


@dataclass(frozen=True)
class Small:
    """Five convolutions, of widths `width` to 4 × `width`, trained from scratch with no download.

    If `mirrored`, its predictions are the mean of those for an image and for its mirror image.
    """

    width: int = 32
    longest: int = 48
    batch_size: int = 64
    mirrored: bool = False

    @property
    def name(self) -> str:
        return f"small CNN (width {self.width})"

    def build(self, channels: int, classes: int) -> nn.Module:
        return SmallCNN(channels, classes, self.width, self.mirrored).to(memory_format=torch.channels_last)

    def optimizers(self, model: nn.Module) -> Sequence[Optimizer]:
        filters = [weight for weight in model.parameters() if weight.ndim == 4]
        others = [weight for weight in model.parameters() if weight.ndim != 4]
        return Muon(filters, lr=0.14), AdamW(others, lr=0.01, weight_decay=0.1, fused=True)

    def describe(self) -> dict[str, Any]:
        return {"kind": "small", "width": self.width, "mirrored": self.mirrored}


class SmallCNN(nn.Module):
    """Pooling comes before batch norm, as in airbench, so that the memory-bound layers run on a quarter of the map."""

    def __init__(self, channels: int, classes: int, width: int, mirrored: bool = False) -> None:
        super().__init__()
        self.mirrored = mirrored
        widths = (channels, width, 2 * width, 2 * width, 4 * width, 4 * width)
        self.blocks = nn.Sequential()
        for before, after, pooled in zip(widths, widths[1:], (True, True, False, True, False), strict=False):
            pool = nn.MaxPool2d(2, ceil_mode=True) if pooled else nn.Identity()
            convolution = nn.Conv2d(before, after, 3, padding=1, bias=False)
            self.blocks.append(nn.Sequential(convolution, pool, nn.BatchNorm2d(after), nn.ReLU(inplace=True)))
        self.head = nn.Linear(4 * width, classes)

    @property
    def middle(self) -> nn.Module:
        """The layer whose maps best tell which images are alike: later ones have already taken sides."""
        return self.blocks[2]

    def forward(self, images: Tensor) -> Tensor:
        if self.mirrored and not self.training:
            return (self._logits(images.flip(3)) + self._logits(images)) / 2
        return self._logits(images)

    def _logits(self, images: Tensor) -> Tensor:
        return self.head(self.blocks((images - 0.5).contiguous(memory_format=torch.channels_last)).mean((2, 3)))


@dataclass(frozen=True)
class Custom:
    """The user's own module. Every fit starts from a copy of it, so it is never changed."""

    module: nn.Module
    longest: int = 224
    batch_size: int = 64

    @property
    def name(self) -> str:
        return f"your {type(self.module).__name__}"

    def build(self, channels: int, classes: int) -> nn.Module:
        if not any(weight.requires_grad for weight in self.module.parameters()):
            raise InputError("the model has no parameters to train")
        model = copy.deepcopy(self.module)
        model.register_forward_pre_hook(_contiguous)
        return model

    def optimizers(self, model: nn.Module) -> Sequence[Optimizer]:
        return [AdamW(model.parameters(), lr=1e-3, weight_decay=0.05)]

    def describe(self) -> dict[str, Any]:
        return {"kind": "custom", "name": type(self.module).__name__}


def _contiguous(module: nn.Module, inputs: tuple[Any]) -> Any:
    """Our batches are channels-last, which breaks the `x.view(len(x), -1)` that many models contain."""
    return inputs[0].clone(memory_format=torch.contiguous_format) if isinstance(inputs[0], Tensor) else list(inputs[0])
