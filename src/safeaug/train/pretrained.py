"""Pretrained image models from timm or transformers, by name or from a folder: to fine-tune, or to keep frozen."""

import copy
import json
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from safeaug.core.errors import InputError
from safeaug.hub import model_folder
from safeaug.train.hardware import autocast

_KEPT = ("input_size", "fixed_input_size", "mean", "std")
_SMALLEST_SIDE = 64  # These networks shrink their input 32 times.
_LEAST_SEEN = 112  # Frozen encoders see little below half of the size that they were trained at.
_CPU_BATCH_PIXELS = 1 << 19


@dataclass(frozen=True)
class Pretrained:
    """A network, with what it takes to build it again offline: its architecture and its preprocessing."""

    name: str
    network: Any
    stored: dict[str, Any]
    batch_size: int = 32

    @classmethod
    def fetch(cls, name: str) -> "Pretrained":
        """Load the weights once, from the folder `name` or through the hub's cache."""
        with fetching(
            name,
            "Give 'small'; a name from timm or the Hugging Face hub, such as resnet18 or facebook/dinov2-small "
            "(downloaded on first use); or a folder with an image model's config.json and model.safetensors.",
        ):
            return cls(name, *_load(name))

    @classmethod
    def empty(cls, stored: dict[str, Any]) -> "Pretrained":
        """The network of `describe()`, without weights and without the network."""
        if stored["kind"] == "transformers":
            from safeaug.train.backbone import Backbone

            return cls(stored["name"], Backbone.empty(stored), stored)
        import timm

        # A stored run chooses the architecture, but never a file or an address to load from.
        if not timm.is_model(stored["architecture"]) or any(map(_loads_something, stored["arguments"])):
            raise InputError(f"this version of timm cannot build {stored['architecture']!r} as stored; upgrade timm")
        overlay = {key: value for key, value in stored["preprocessing"].items() if key in _KEPT}
        network = timm.create_model(stored["architecture"], pretrained_cfg_overlay=overlay, **stored["arguments"])
        return cls(stored["name"], network, stored)

    @property
    def resizable(self) -> bool:
        return not self.stored["preprocessing"].get("fixed_input_size")

    @property
    def longest(self) -> int:
        return max(self.stored["preprocessing"]["input_size"][1:])

    def build(self, channels: int, classes: int) -> nn.Module:
        network = copy.deepcopy(self.network)
        network.reset_classifier(classes)
        return Adapted(network, **self.stored["preprocessing"]).to(memory_format=torch.channels_last)

    def optimizers(self, model: Any) -> Sequence[Optimizer]:
        heads = model.network.get_classifier()
        head = list(nn.ModuleList(heads if isinstance(heads, tuple) else [heads]).parameters())
        body = [weight for weight in model.parameters() if all(weight is not other for other in head)]
        # Transformers and other networks without batch norm lose their features at rates that suit a ResNet.
        rate = 5e-4 if any(isinstance(module, nn.BatchNorm2d) for module in model.modules()) else 5e-5
        return [AdamW([{"params": body, "lr": rate}, {"params": head, "lr": 5e-3}], weight_decay=0.05, fused=True)]

    def describe(self) -> dict[str, Any]:
        return {**self.stored, "name": self.name}


@dataclass(frozen=True)
class Frozen:
    """A pretrained network that reads images at `size`, a height and a width, under a new linear layer."""

    encoder: Pretrained
    size: tuple[int, int]

    @classmethod
    def fitting(cls, encoder: Pretrained, side: int, height: int = 1, width: int = 1) -> "Frozen":
        """For images of that shape, with the longer side at `side` if the encoder allows it."""
        if not encoder.resizable:
            return cls(encoder, tuple(encoder.stored["preprocessing"]["input_size"][1:]))
        patch = int(np.max(encoder.stored.get("patch", 1)))
        lengths = (max(side * length / max(height, width), min(side, _LEAST_SEEN)) for length in (height, width))
        height, width = (patch * round(length / patch) for length in lengths)
        return cls(encoder, (height, width))

    @property
    def name(self) -> str:
        return f"linear probe on frozen {self.encoder.name}"

    def body(self) -> nn.Module:
        """From images to features."""
        body: Any = self.encoder.build(3, 0)
        body.size, body.interpolation = self.size, {"mode": "bicubic", "antialias": True}
        return _InBatches(body.eval(), max(1, _CPU_BATCH_PIXELS // (self.size[0] * self.size[1])))

    def build(self, channels: int, classes: int) -> nn.Module:
        body = self.body()
        with torch.no_grad():
            width = body(torch.zeros(1, channels, 1, 1)).shape[1]
        return nn.Sequential(OrderedDict(body=body, head=nn.utils.skip_init(nn.Linear, width, classes)))

    def describe(self) -> dict[str, Any]:
        return {"kind": "probe", "encoder": self.encoder.describe(), "size": list(self.size)}


class _InBatches(nn.Module):
    """Runs an encoder in the fast number format, as when the head was fitted, and on batches that fit a CPU's cache."""

    def __init__(self, encoder: nn.Module, cpu_batch: int) -> None:
        super().__init__()
        self.encoder, self._cpu_batch = encoder, cpu_batch

    def forward(self, images: Tensor) -> Tensor:
        with autocast(images.device):
            parts = images.split(self._cpu_batch * (1 if images.is_cpu else 16))
            return torch.cat([self.encoder(part) for part in parts]).float()


@contextmanager
def fetching(name: str, advice: str) -> Iterator[None]:
    """Loading a model in here leaves torch's random state alone, and any failure is bad input."""
    try:
        with torch.random.fork_rng([]):
            yield
    except Exception as error:  # timm, transformers, the hub client and the network each have their own kinds.
        cause = (str(error).strip() or repr(error)).splitlines()[0]
        raise InputError(f"cannot load the model {name!r}: {cause}\n{advice}") from error


def _load(name: str) -> tuple[Any, dict[str, Any]]:
    source, config = name, {}
    if "/" in name or Path(name).is_dir():
        folder = model_folder(name, optional=["preprocessor_config.json"])  # timm keeps that in config.json.
        source, config = f"local-dir:{folder}", json.loads((folder / "config.json").read_bytes())
        if "architecture" not in config:
            from safeaug.train.backbone import Backbone

            return Backbone.load(folder)
    import timm

    network: Any = timm.create_model(source, pretrained=True)
    settings = network.pretrained_cfg
    stored = {"kind": "timm", "architecture": settings["architecture"], "arguments": config.get("model_args", {})}
    return network, {**stored, "preprocessing": {key: settings[key] for key in _KEPT if key in settings}}


def _loads_something(argument: str) -> bool:
    return argument.startswith("pretrained") or argument in ("checkpoint_path", "cache_dir")


class Adapted(nn.Module):
    """Gives a network the size, the channels and the normalisation that it expects."""

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        network: nn.Module,
        input_size: Sequence[int],
        mean: Sequence[float],
        std: Sequence[float],
        fixed_input_size: bool = False,
    ) -> None:
        super().__init__()
        self.network, self.size = network, tuple(input_size[1:]) if fixed_input_size else None
        self.interpolation: dict[str, Any] = {"mode": "bilinear"}
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(-1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        size = self.size or tuple(max(side, _SMALLEST_SIDE) for side in images.shape[2:])
        if size != images.shape[2:]:
            images = nn.functional.interpolate(images, size, **self.interpolation)
        return self.network(((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last))
