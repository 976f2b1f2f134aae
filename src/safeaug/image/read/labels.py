"""Arrays of labels as class names."""

import numpy as np

from safeaug.core.errors import InputError
from safeaug.image.read.arrays import as_array
from safeaug.table.labels import class_name, from_one_hot


def class_names(labels: object, count: int) -> list[str]:
    """Class names for `count` images, from labels of shape (count,), (count, 1) or one-hot (count, classes)."""
    if hasattr(labels, "to_numpy") and hasattr(labels, "isna"):
        labels = labels.to_numpy(dtype=object, na_value=None)
    array = as_array(labels, "labels")
    if array.dtype.kind == "U" and isinstance(labels, list | tuple):
        array = np.array(labels, dtype=object)  # NumPy would turn a NaN among strings into the class "nan".
    if array.ndim not in (1, 2):
        raise InputError(f"labels have shape {array.shape}; give one label per image, or one-hot rows")
    if len(array) != count:
        raise InputError(f"there are {count:,} images but {len(array):,} labels; give one label per image")
    if array.ndim == 2 and array.shape[1] != 1:
        array = from_one_hot(array)
    return [class_name(label) for label in array.ravel().tolist()]
