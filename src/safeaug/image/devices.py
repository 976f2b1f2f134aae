"""Copying to a device without waiting for it, and whether it can run the fused kernel."""

from __future__ import annotations

import os
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import torch
    from torch import Tensor


def upload(values: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """`values` on `device`. A plain copy to a GPU would wait for all the work queued there; a pinned one does not."""
    import torch

    tensor = torch.as_tensor(values)
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def beside(images: Any, values: np.ndarray) -> Any:
    """`values` in the library, and on the device, of `images`."""
    return values if isinstance(images, np.ndarray) else upload(values, images.device)


@cache
def has_triton(device: torch.device) -> bool:
    """Whether Triton is installed, supports `device`, finds the C compiler that it needs, and is not turned off."""
    import torch

    if device.type != "cuda" or os.environ.get("SAFEAUG_TRITON") == "0":
        return False
    if torch.version.hip or torch.cuda.get_device_capability(device) < (8, 0):
        return False
    try:
        import triton

        triton.runtime.driver.active.get_current_target()  # This builds its bindings to the driver.
    except Exception:  # The import, the search for a compiler and the build each have their own kinds.
        return False
    return True
