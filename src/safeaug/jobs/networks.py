"""From a run folder back to its trained network."""

from pathlib import Path
from typing import Any

import torch
from torch import nn

from safeaug.core.errors import InputError
from safeaug.jobs.weights import damaged, stored_state
from safeaug.train.hardware import find_device
from safeaug.train.kernel import Kernel
from safeaug.train.models import Architecture, Custom, Small
from safeaug.train.pretrained import Frozen, Pretrained
from safeaug.train.sentences import TextModel, probe_network
from safeaug.train.wide import WideResNet


def restore(folder: Path, result: dict[str, Any], channels: int, module: Any, device: str) -> nn.Module:
    """A run's trained network, in evaluation mode."""
    found = find_device(device)
    try:
        with torch.random.fork_rng([]):
            model = _built(result["model"]["architecture"], module, channels, len(result["classes"]))
        model.load_state_dict({name: torch.from_numpy(array) for name, array in stored_state(folder).items()})
    except (RuntimeError, KeyError, TypeError) as error:
        raise damaged(folder, error) from error
    return model.to(found).eval()


def _built(stored: dict[str, Any], module: Any, channels: int, classes: int) -> nn.Module:
    if stored["kind"] != "text_probe":
        return _architecture(stored, module).build(channels, classes)
    body = TextModel.empty(stored["encoder"]).body
    return probe_network(body, Kernel(stored["landmarks"], body.width), classes or 1)


def _architecture(stored: dict[str, Any], module: Any) -> Architecture | Frozen:
    """The architecture that `describe` gave `stored`. A run holds no code, so the user's own class must be given."""
    if stored["kind"] == "small":
        return Small(stored["width"], mirrored=stored.get("mirrored", False))
    if stored["kind"] == "wrn":
        return WideResNet(stored["depth"], stored["width"])
    if stored["kind"] == "text":
        return TextModel.empty(stored)
    if stored["kind"] == "probe":
        return Frozen(Pretrained.empty(stored["encoder"]), tuple(stored["size"]))
    if stored["kind"] != "custom":
        return Pretrained.empty(stored)
    if not isinstance(module, nn.Module):
        raise InputError(
            f"this run trained your own {stored['name']}, whose code it does not hold; "
            f"in Python, call safeaug.load(path, model={stored['name']}(...))"
        )
    return Custom(module)
