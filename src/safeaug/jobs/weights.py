"""A run's model.safetensors: the weights, with the training examples' fingerprints as metadata."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from safeaug.core.errors import InputError

_MOST_FINGERPRINTS = 1_000_000


def serialise(state: Mapping[str, np.ndarray], fingerprints: np.ndarray) -> bytes:
    arrays = {name: np.array(array, order="C") for name, array in state.items()}
    return save(arrays, {"trained_on": np.unique(fingerprints)[:_MOST_FINGERPRINTS].tobytes().hex()})


def stored_state(folder: Path) -> dict[str, np.ndarray]:
    try:
        return load_file(folder / "model.safetensors")
    except (OSError, SafetensorError) as error:
        raise damaged(folder, error) from error


def trained_on(folder: Path) -> np.ndarray:
    """The fingerprints that `serialise` stored."""
    with safe_open(folder / "model.safetensors", "np") as file:
        return np.frombuffer(bytes.fromhex((file.metadata() or {}).get("trained_on", "")), dtype="<u8")


def damaged(folder: Path, cause: object) -> InputError:
    return InputError(f"the model in {folder} is damaged, or not of this kind: {cause}")
