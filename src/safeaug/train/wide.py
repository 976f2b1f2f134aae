"""Wide residual networks (Zagoruyko and Komodakis 2016), which the papers on robustness train."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import SGD, Optimizer

from safeaug.core.errors import InputError


@dataclass(frozen=True)
class WideResNet:
    """WRN-`depth`-`width`, with the papers' optimizer: WRN-40-2 has 2.2 million weights, and WRN-28-10 has 36.5."""

    depth: int = 40
    width: int = 2
    longest: int = 32
    batch_size: int = 128

    def __post_init__(self) -> None:
        if self.depth < 10 or self.depth % 6 != 4 or self.width < 1:
            raise InputError(f"there is no {self.name}: the depth must be 10, 16, 22, ... and the width 1 or more")

    @property
    def name(self) -> str:
        return f"WRN-{self.depth}-{self.width}"

    def build(self, channels: int, classes: int) -> nn.Module:
        return WRN(channels, classes, self.depth, self.width).to(memory_format=torch.channels_last)

    def optimizers(self, model: nn.Module) -> Sequence[Optimizer]:
        return [SGD(model.parameters(), lr=0.1, momentum=0.9, nesterov=True, weight_decay=5e-4)]

    def describe(self) -> dict[str, Any]:
        return {"kind": "wrn", "depth": self.depth, "width": self.width}


class WRN(nn.Module):
    def __init__(self, channels: int, classes: int, depth: int, width: int) -> None:
        super().__init__()
        self.blocks, before = nn.Sequential(_convolution(channels, 16, 3)), 16
        for after, stride in ((16 * width, 1), (32 * width, 2), (64 * width, 2)):
            for place in range((depth - 4) // 6):
                self.blocks.append(_Block(before, after, 1 if place else stride))
                before = after
        self.blocks.append(_activation(before))
        self.head = nn.Linear(before, classes)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.blocks((images - 0.5).contiguous(memory_format=torch.channels_last)).mean((2, 3)))


class _Block(nn.Module):
    def __init__(self, before: int, after: int, stride: int) -> None:
        super().__init__()
        self.activate = _activation(before)
        first, second = _convolution(before, after, 3, stride), _convolution(after, after, 3)
        self.residual = nn.Sequential(first, _activation(after), second)
        self.project = _convolution(before, after, 1, stride) if before != after else None

    def forward(self, maps: Tensor) -> Tensor:
        active = self.activate(maps)
        return self.residual(active) + (maps if self.project is None else self.project(active))


def _activation(channels: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU(inplace=True))


def _convolution(before: int, after: int, side: int, stride: int = 1) -> nn.Module:
    layer = nn.Conv2d(before, after, side, stride, side // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return layer
