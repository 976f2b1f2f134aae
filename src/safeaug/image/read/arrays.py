"""Arrays and tensors of any common layout and type, checked and brought to channels-last uint8 or uint16."""

from typing import Any

import numpy as np

from safeaug.core.errors import InputError
from safeaug.core.stream import allocate, chunks

CHANNELS = (1, 3, 4)
_ROUNDING = 1e-3  # Resampling leaves floats a hair outside 0-1.


def is_tensor(value: object) -> bool:
    return hasattr(value, "detach")


def as_array(value: Any, what: str) -> np.ndarray:
    """`value` as an array, without a copy where possible. `what` names it in the error."""
    try:
        return np.asarray(value.detach().cpu() if is_tensor(value) else value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot read the {what} as an array ({error}); give a regular NumPy array") from error


def as_batch(value: object) -> np.ndarray:
    """(n, H, W), NHWC or NCHW images as (n, H, W, C) uint8 or uint16; a view if they are already of those types."""
    array = as_array(value, "images")
    if array.size == 0:
        raise InputError(f"the array of images is empty, with shape {array.shape}; give at least one image")
    if array.ndim == 3:
        return as_levels(array[..., None])
    if array.ndim == 4 and array.shape[3] in CHANNELS:
        return as_levels(array)
    if array.ndim == 4 and array.shape[1] in CHANNELS:
        return as_levels(array.transpose(0, 2, 3, 1))
    raise InputError(
        f"images have shape {array.shape}; reshape them to (n, H, W), (n, H, W, C) or (n, C, H, W), with C 1, 3 or 4"
    )


def as_image(value: object) -> np.ndarray:
    """One (H, W), HWC or CHW image as (H, W, C) uint8 or uint16."""
    array = as_array(value, "image")
    if array.ndim not in (2, 3):
        raise InputError(f"an image has shape {array.shape}; give a path, a PIL image, or (H, W) or (H, W, C) pixels")
    return as_batch(array[None])[0]


def as_levels(array: np.ndarray) -> np.ndarray:
    """Pixels as uint8, except that uint16 stays. Values outside their type's range are refused, never clipped."""
    kind = array.dtype.kind
    if kind == "u" and array.itemsize <= 2:
        return array.astype(array.dtype.newbyteorder("="), copy=False)
    if kind not in "biuf":
        raise InputError(f"pixels have type {array.dtype}; give uint8, or floats within 0-1")
    _check_range(array)
    levels = allocate(array.shape)
    for chunk in chunks(array):
        levels[chunk] = array[chunk] if kind in "iu" else np.rint(np.multiply(array[chunk], 255, dtype=np.float32))
    return levels


def _check_range(array: np.ndarray) -> None:
    low, high = array.min(), array.max()
    if array.dtype.kind != "f" and (low < 0 or high > 255):
        raise InputError(f"integer pixels must lie within 0-255, not {low} to {high}; rescale, or cast to uint16")
    if np.isnan(low):
        raise InputError("float pixels must lie within 0-1, but some are NaN; replace them, as np.nan_to_num does")
    if array.dtype.kind == "f" and (low < -_ROUNDING or high > 1 + _ROUNDING):
        fix = "divide by 255" if low >= 0 and high <= 255 else "undo any normalisation, or rescale them"
        raise InputError(f"float pixels must lie within 0-1, not {low:g} to {high:g}; {fix}")
