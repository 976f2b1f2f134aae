"""The experiments' networks by name, and training one."""

import math
import time
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional

from safeaug import train
from safeaug.train import hardware, loop


class Learner:
    """A new network such as "small-32", "wrn-40-2", "pyramid-272-200", "resnet-50" or "mlp-256", for `data`."""

    def __init__(self, name, data, seed, device):
        kind, *numbers = name.split("-")
        kinds = {"small": train.Small, "wrn": train.WideResNet, "pyramid": Pyramid, "resnet": ResNet, "mlp": Perceptron}
        self.architecture, self.seed, self.seconds = kinds[kind](*map(int, numbers)), seed, 0.0
        with hardware.seeded(seed, device):
            classes = 1 + int(max(labels.max() for _, labels in data))
            self.model = self.architecture.build(data[0][0].shape[3], classes).to(device)

    def train(self, objective, rates, scale=1.0):
        """Take a step for each of `rates` times `scale`, with new optimizers. `seconds` sums the time of all calls."""
        started, self.seed = time.monotonic(), self.seed + 1000
        optimizers = self.architecture.optimizers(self.model)
        loop.train(self.model, objective, optimizers, (scale * rate for rate in rates), self.seed)
        self.seconds += time.monotonic() - started

    def predict(self, images):
        return loop.logits(self.model, images).argmax(1)

    def error(self, images, labels):
        return float((self.predict(images) != labels).mean())


def cosine(steps):
    """The papers' schedule."""
    return (math.cos(math.pi / 2 * step / steps) ** 2 for step in range(steps))


def _sgd(model, lr, weight_decay):
    return [torch.optim.SGD(model.parameters(), lr, momentum=0.9, nesterov=True, weight_decay=weight_decay)]


@dataclass(frozen=True)
class Perceptron:
    """One hidden layer, for 28 × 28 images."""

    width: int

    def build(self, channels, classes):
        hidden = nn.Linear(28 * 28 * channels, self.width)
        return nn.Sequential(nn.Flatten(), hidden, nn.ReLU(), nn.Linear(self.width, classes))

    def optimizers(self, model):
        return [torch.optim.AdamW(model.parameters(), 0.01, fused=True)]


@dataclass(frozen=True)
class ResNet:
    depth: int

    def build(self, channels, classes):
        import timm

        network = timm.create_model(f"resnet{self.depth}", in_chans=channels, num_classes=classes)
        return network.to(memory_format=torch.channels_last)

    def optimizers(self, model):
        return _sgd(model, 0.1, 1e-4)


@dataclass(frozen=True)
class Pyramid:
    """The bottleneck PyramidNet (Han et al. 2017) with ShakeDrop (Yamada et al. 2018). It widens by `growth`."""

    depth: int
    growth: int

    def build(self, channels, classes):
        count, before = (self.depth - 2) // 9 * 3, 16
        layers = [nn.Conv2d(channels, before, 3, padding=1, bias=False), nn.BatchNorm2d(before)]
        for number in range(1, count + 1):
            width, halves = round(16 + self.growth * number / count), number in (count // 3 + 1, 2 * count // 3 + 1)
            layers.append(PyramidBlock(before, width, 1 + halves, survival=1 - 0.5 * number / count))
            before = 4 * width
        head = nn.BatchNorm2d(before), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(before, classes)
        return nn.Sequential(*layers, *head).to(memory_format=torch.channels_last)

    def optimizers(self, model):
        return _sgd(model, 0.05, 5e-5)


class PyramidBlock(nn.Module):
    def __init__(self, before, width, stride, survival):
        super().__init__()
        self.stride, self.survival = stride, survival
        self.residual = nn.Sequential(
            *(nn.BatchNorm2d(before), nn.Conv2d(before, width, 1, bias=False)),
            *(nn.BatchNorm2d(width), nn.ReLU(), nn.Conv2d(width, width, 3, stride, 1, bias=False)),
            *(nn.BatchNorm2d(width), nn.ReLU(), nn.Conv2d(width, 4 * width, 1, bias=False)),
            nn.BatchNorm2d(4 * width),
        )

    def forward(self, maps):
        branch, shortcut = self.residual(maps), functional.avg_pool2d(maps, self.stride, ceil_mode=True)
        if not self.training:
            branch = self.survival * branch
        elif torch.rand(()) > self.survival:
            # Each image's branch is scaled by U(-1, 1), and its gradient by an independent U(0, 1).
            forward, backward = torch.rand(2, len(maps), 1, 1, 1, device=maps.device)
            branch = backward * branch + ((2 * forward - 1 - backward) * branch).detach()
        return branch + functional.pad(shortcut, (0, 0, 0, 0, 0, branch.shape[1] - maps.shape[1]))
