"""An image model from transformers, with the parts of timm's interface that training and probing use."""

import inspect
import json
from functools import partial
from math import isqrt
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModel

from safeaug.hub import loaded
from safeaug.train.published import empty_model, keep_published_names, stored_config

_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
_SIDE = 224
_INPUT = "pixel_values"


class Backbone(nn.Module):
    """Gives the class token if there is one, and otherwise the mean over places; then a linear head, if any."""

    def __init__(self, model: Any, side: int) -> None:
        super().__init__()
        self.model = model
        self.head: nn.Module = nn.Identity()
        self._class_token = any("cls_token" in key or "class_embedding" in key for key in self._tower.state_dict())
        resizable = "interpolate_pos_encoding" in inspect.signature(self._tower.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if resizable else {}
        embeddings: Any = getattr(self._tower, "embeddings", None)
        if self._class_token and hasattr(embeddings, "interpolate_pos_encoding") and _on_a_grid(embeddings):
            embeddings.interpolate_pos_encoding = partial(_positions, embeddings, self._tower.config.patch_size)
        with torch.no_grad():
            self._width = self.eval()(torch.zeros(1, 3, side, side)).shape[1]
        keep_published_names(self)

    @property
    def _tower(self) -> Any:
        return getattr(self.model, "vision_model", self.model)

    @classmethod
    def load(cls, folder: Path) -> tuple["Backbone", dict[str, Any]]:
        """The model in `folder`, and what `empty` needs to build it again."""
        model = loaded(AutoModel, folder)
        if model.config.is_encoder_decoder or (not hasattr(model, "vision_model") and model.main_input_name != _INPUT):
            raise ValueError("it is not an image encoder")
        file = folder / "preprocessor_config.json"
        settings = {**_IMAGENET, **(json.loads(file.read_bytes()) if file.exists() else {})}
        size = settings.get("crop_size") or settings.get("size") or _SIDE
        side = min(value for value in size.values() if value) if isinstance(size, dict) else size
        network, config = cls(model, side), getattr(model.config, "vision_config", model.config)
        preprocessing = {
            "input_size": [3, side, side],
            "fixed_input_size": not network._takes(side // 2),
            "mean": settings["image_mean"],
            "std": settings["image_std"],
        }
        stored = {"config": stored_config(model), "preprocessing": preprocessing}
        return network, {**stored, "kind": "transformers", "patch": getattr(config, "patch_size", 1)}

    @classmethod
    def empty(cls, stored: dict[str, Any]) -> "Backbone":
        return cls(empty_model(stored), stored["preprocessing"]["input_size"][1])

    def reset_classifier(self, classes: int) -> None:
        self.head = nn.Linear(self._width, classes) if classes else nn.Identity()

    def get_classifier(self) -> nn.Module:
        return self.head

    def forward(self, images: Tensor) -> Tensor:
        hidden = self._tower(pixel_values=images, **self._options).last_hidden_state
        pooled = hidden.mean((2, 3)) if hidden.ndim == 4 else hidden[:, 0] if self._class_token else hidden.mean(1)
        return self.head(pooled)

    def _takes(self, side: int) -> bool:
        try:
            with torch.no_grad():
                self(torch.zeros(1, 3, side, side))
        except (ValueError, RuntimeError):
            return False
        return True


def _on_a_grid(embeddings: nn.Module) -> bool:
    """Whether the position embeddings are one for the class token, and then a square grid."""
    positions = getattr(embeddings, "position_embeddings", None)
    return isinstance(positions, Tensor) and isqrt(positions.shape[1] - 1) ** 2 == positions.shape[1] - 1


def _positions(embeddings: Any, patch: int, _: Tensor, height: int, width: int) -> Tensor:
    """The position embeddings for an image of that size.

    transformers shrinks their grid without antialiasing, which makes DINOv2 far worse on small images.
    """
    first, grid = embeddings.position_embeddings[:, :1], embeddings.position_embeddings[:, 1:].mT
    grid = grid.unflatten(2, (isqrt(grid.shape[2]), -1))
    grid = nn.functional.interpolate(grid, (height // patch, width // patch), mode="bicubic", antialias=True)
    return torch.cat([first, grid.flatten(2).mT], dim=1)
