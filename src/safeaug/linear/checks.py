"""The checks at the public boundary. Each returns float64 arrays."""

from typing import Any

import numpy as np

from safeaug.core.errors import InputError


def finite(name: str, value: Any) -> np.ndarray:
    try:
        array = np.asarray(value).astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a dense array of real numbers") from error
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinite values; drop or fill them")
    return array


def matrix(name: str, value: Any, columns: int | None = None, *, empty: bool = False) -> np.ndarray:
    """Rows of points, with so many `columns`, and at least one of them unless `empty` is allowed."""
    array = finite(name, value)
    if empty and columns and array.size == 0:
        return array.reshape(0, columns)
    if array.ndim != 2 or array.size == 0 or columns not in (None, array.shape[1]):
        raise InputError(f"{name} must have shape (rows, {columns or 'columns'}), got {array.shape}")
    return array


def outputs(name: str, value: Any, rows: int) -> np.ndarray:
    """One value, or one row of several outputs, for each of `rows`. Always (rows, outputs)."""
    array = finite(name, value)
    if array.ndim not in (1, 2) or len(array) != rows:
        raise InputError(f"{name} must have shape ({rows},) or ({rows}, outputs), got {array.shape}")
    return array if array.ndim == 2 else array[:, None]


def weights(name: str, value: Any, rows: int) -> np.ndarray:
    """(rows, 1) weights of 0 or more; ones by default."""
    array = np.ones(rows) if value is None else finite(name, value)
    if array.shape != (rows,) or (array < 0).any() or (rows and not array.any()):
        raise InputError(f"{name} must be {rows} numbers of 0 or more, not all zero")
    return array[:, None]


def non_negative(name: str, value: float) -> float:
    if not value >= 0:
        raise InputError(f"{name} must be 0 or more, got {value!r}")
    return float(value)
