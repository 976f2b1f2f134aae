"""Fine-tuning a timm model, named as timm or the Hugging Face hub names it, or kept in a folder."""

import copy
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from safeaug.core.errors import InputError

_KEPT = ("input_size", "fixed_input_size", "mean", "std")
_SMALLEST_SIDE = 64  # These networks shrink their input 32 times.


@dataclass(frozen=True)
class Pretrained:
    """A timm network, with what it takes to build it again offline: architecture, arguments and preprocessing."""

    name: str
    network: Any
    stored: dict[str, Any]
    batch_size: int = 32

    @classmethod
    def fetch(cls, name: str) -> "Pretrained":
        """Load the weights once, from the folder `name` or through the hub's cache."""
        try:
            if Path(name).is_dir():
                source, config = f"local-dir:{name}", Path(name, "config.json")
                Path(name, "model.safetensors").stat()  # Without it, timm would turn to a pickle.
            elif "/" in name:
                from huggingface_hub import hf_hub_download

                repository = name.removeprefix("hf-hub:").removeprefix("hf_hub:")
                source, config = f"hf-hub:{repository}", Path(hf_hub_download(repository, "config.json"))
                hf_hub_download(repository, "model.safetensors")
            else:
                source, config = name, None
            arguments = json.loads(config.read_bytes()).get("model_args", {}) if config else {}
            with torch.random.fork_rng([]):
                network: Any = timm.create_model(source, pretrained=True)
        except Exception as error:  # timm, the hub client and the network each have their own kinds.
            raise InputError(
                f"cannot load the model {name!r}: {str(error).strip().splitlines()[0]}\n"
                "Give 'small', a timm name such as resnet18 or timm/resnet18.a1_in1k (downloaded on first use), "
                "or a folder with a timm model's config.json and model.safetensors."
            ) from error
        settings = network.pretrained_cfg
        stored = {"architecture": settings["architecture"], "arguments": arguments}
        return cls(name, network, {**stored, "preprocessing": {key: settings[key] for key in _KEPT if key in settings}})

    @classmethod
    def empty(cls, stored: dict[str, Any]) -> "Pretrained":
        """The network of `describe()`, without weights and without the network."""
        # A stored run chooses the architecture, but never a file or an address to load from.
        if not timm.is_model(stored["architecture"]) or any(map(_loads_something, stored["arguments"])):
            raise InputError(f"this version of timm cannot build {stored['architecture']!r} as stored; upgrade timm")
        overlay = {key: value for key, value in stored["preprocessing"].items() if key in _KEPT}
        network = timm.create_model(stored["architecture"], pretrained_cfg_overlay=overlay, **stored["arguments"])
        return cls(stored["name"], network, stored)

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
        return {**self.stored, "kind": "timm", "name": self.name}


def _loads_something(argument: str) -> bool:
    return argument.startswith("pretrained") or argument in ("checkpoint_path", "cache_dir")


class Adapted(nn.Module):
    """Gives a timm network the size, the channels and the normalisation that it expects."""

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
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(-1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        size = self.size or tuple(max(side, _SMALLEST_SIDE) for side in images.shape[2:])
        if size != images.shape[2:]:
            images = nn.functional.interpolate(images, size, mode="bilinear")
        return self.network(((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last))
