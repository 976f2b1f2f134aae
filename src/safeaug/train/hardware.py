"""Devices, number formats, and keeping our seeds and thread counts out of the caller's program."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from safeaug.core.dataset import are_texts
from safeaug.core.errors import InputError
from safeaug.image.devices import upload


def find_device(name: str | torch.device = "auto") -> torch.device:
    """The named device, checked; "auto" is a CUDA GPU if there is one, else the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        probe = torch.zeros(1, device=name)
        probe.item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"the device {str(name)!r} is not available here; try --device cpu") from error
    return probe.device


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware computes in it, since emulating it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def autocast(device: torch.device, enabled: bool = True) -> torch.autocast:
    """Compute in `fast_dtype`."""
    return torch.autocast(device.type, torch.bfloat16, enabled and fast_dtype(device) == torch.bfloat16)


def device_of(model: nn.Module) -> torch.device:
    """Where its weights are: the CPU if it has none."""
    return next((weight.device for weight in model.parameters()), torch.device("cpu"))


def download(value: Tensor) -> Callable[[], float]:
    """Start reading a number back. Calling the result waits for that number, and not for work queued since."""
    if not value.is_cuda:
        return value.detach().item
    copy = value.detach().to("cpu", non_blocking=True)
    copied = torch.cuda.current_stream(value.device).record_event()

    def read() -> float:
        copied.synchronize()
        return copy.item()

    return read


def as_input(images: np.ndarray | Tensor, device: torch.device) -> Any:
    """What a model takes: texts as they are, or NCHW floats from 0 to 1. An array is uint8 NHWC; a tensor is NCHW."""
    if are_texts(images):
        return images
    batch = upload(as_tensor(images), device)
    return batch / 255 if batch.dtype == torch.uint8 else batch


def as_tensor(images: np.ndarray | Tensor) -> Tensor:
    """NCHW, from an NHWC array, whose memory it shares if it can."""
    if isinstance(images, Tensor):
        return images
    return torch.from_numpy(np.require(images, requirements=("C", "W"))).permute(0, 3, 1, 2)


def in_range(images: np.ndarray | Tensor) -> bool:
    """Whether they are bytes, or floats from 0 to 1."""
    return images.dtype in (np.uint8, torch.uint8) or bool(0 <= images.min() <= images.max() <= 1)


def take(values: Any, rows: np.ndarray) -> Any:
    """`values[rows]`, without waiting for a GPU that holds them."""
    return values[upload(rows, values.device) if isinstance(values, Tensor) else rows]


@contextmanager
def frozen(model: nn.Module) -> Iterator[None]:
    """Evaluation mode and no gradients for the weights, for a while; then each layer and weight is as it was."""
    modes = [(module, module.training) for module in model.modules()]
    learning = [weight for weight in model.parameters() if weight.requires_grad]
    caching = torch.is_autocast_cache_enabled()
    try:
        model.eval().requires_grad_(False)
        torch.set_autocast_cache_enabled(False)  # It would keep a copy of every input that an attack tries.
        yield
    finally:
        torch.set_autocast_cache_enabled(caching)
        for module, training in modes:
            module.training = training
        for weight in learning:
            weight.requires_grad = True


def training_norms(model: nn.Module) -> list[nn.modules.batchnorm._BatchNorm]:
    """The batch norms that are in training mode."""
    return [one for one in model.modules() if isinstance(one, nn.modules.batchnorm._BatchNorm) and one.training]


@contextmanager
def batch_statistics(model: nn.Module) -> Iterator[None]:
    """As `frozen`, but batch norms that are training go on using each batch's statistics, and record none."""
    norms = training_norms(model)
    tracking = [norm.track_running_stats for norm in norms]
    with frozen(model):
        try:
            for norm in norms:
                norm.training, norm.track_running_stats = True, False
            yield
        finally:
            for norm, tracked in zip(norms, tracking, strict=True):
                norm.track_running_stats = tracked


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's global generators for initialisation and dropout, and put them back afterwards."""
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu.index].manual_seed(seed)
        yield


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Use `count` threads for a while. Sums round differently with another count."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
