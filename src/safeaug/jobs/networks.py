"""From the `model` option to a network, and between a trained network and a run folder."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import nn

from safeaug.core.errors import InputError
from safeaug.image.read import Catalogue
from safeaug.jobs.reading import Labeled, read_labeled
from safeaug.learners.network import Network
from safeaug.train.hardware import find_device
from safeaug.train.models import Architecture, Custom, Small

_MOST_FINGERPRINTS = 1_000_000


def network_for(
    catalogue: Catalogue, model: Any, size: int | None, device: str, notes: list[str]
) -> tuple[Network, Labeled]:
    """The learner for `model`, and the labelled data decoded to suit it."""
    found, architecture = find_device(device), _architecture(model)
    labeled = read_labeled(catalogue, longest=architecture.longest, size=size, notes=notes)
    network = Network(architecture, labeled.format.channels, len(labeled.data.classes), found)
    network.check(labeled.data.inputs)
    return network, labeled


def serialise(model: nn.Module, fingerprints: np.ndarray) -> bytes:
    """The weights as safetensors, with the training images' fingerprints as metadata."""
    # Each is copied, since that format refuses channels-last and shared tensors.
    state = {name: one.cpu().clone(memory_format=torch.contiguous_format) for name, one in model.state_dict().items()}
    return save(state, {"trained_on": np.unique(fingerprints)[:_MOST_FINGERPRINTS].tobytes().hex()})


def trained_on(folder: Path) -> np.ndarray:
    """The fingerprints that `serialise` stored."""
    with safe_open(folder / "model.safetensors", "np") as file:
        return np.frombuffer(bytes.fromhex((file.metadata() or {}).get("trained_on", "")), dtype="<u8")


def restore(folder: Path, result: dict[str, Any], channels: int, module: Any, device: str) -> nn.Module:
    """A run's trained network, in evaluation mode."""
    found = find_device(device)
    try:
        with torch.random.fork_rng([]):
            architecture = _stored_architecture(result["model"]["architecture"], module)
        model = Network(architecture, channels, len(result["classes"]), found).new(0)
        model.load_state_dict(load_file(folder / "model.safetensors"))
    except (OSError, SafetensorError, RuntimeError, KeyError, TypeError) as error:
        raise InputError(f"the model in {folder} is damaged, or not of this kind: {error}") from error
    return model.eval()


def _architecture(model: Any) -> Architecture:
    if isinstance(model, nn.Module):
        return Custom(model)
    if not isinstance(model, str | PathLike):
        raise InputError(f"the model must be a name, a folder or an nn.Module, got {type(model).__name__}")
    if str(model).lower() in ("auto", "small"):
        return Small()
    from safeaug.train.pretrained import Pretrained

    return Pretrained.fetch(str(model))


def _stored_architecture(stored: dict[str, Any], module: Any) -> Architecture:
    """The architecture that `describe` gave `stored`. A run holds no code, so the user's own class must be given."""
    if stored["kind"] == "small":
        return Small(stored["width"])
    if stored["kind"] == "timm":
        from safeaug.train.pretrained import Pretrained

        return Pretrained.empty(stored)
    if not isinstance(module, nn.Module):
        raise InputError(
            f"this run trained your own {stored['name']}, whose code it does not hold; "
            f"in Python, call safeaug.load(path, model={stored['name']}(...))"
        )
    return Custom(module)
