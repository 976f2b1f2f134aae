"""PyTorch's and Hugging Face's datasets as DataFrames, which the readers of images, texts and rows all take.

Neither library is imported: whoever holds such a dataset has done that already.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from safeaug.core.errors import InputError, listing
from safeaug.table import roles
from safeaug.table.cells import check_size, from_arrow
from safeaug.table.labels import from_one_hot

MAX_FETCHED_BYTES = 16 << 30
_TORCH = "torch.utils.data"
_HUB = "datasets.arrow_dataset"  # Not plain "datasets", since many projects have a module of that name.
_TOKENS = ("input_ids", "attention_mask", "token_type_ids", "special_tokens_mask")
_FIRST_FEW = 8

Columns = dict[str, Any]
Keep = Callable[[Any], Any]
"""Checks an image, and gives the compact form of it to keep."""


def is_dataset(data: object) -> bool:
    """Whether `data` is a dataset of either library, a stream of one, or a dict from names of splits to those."""
    if isinstance(data, Mapping):
        return bool(data) and all(map(is_dataset, data.values()))
    stream = _is(data, _TORCH, "DataLoader") or _is(data, "datasets.iterable_dataset", "IterableDataset")
    return stream or _is(data, _TORCH, "Dataset") or _is(data, _HUB, "Dataset")


def frame_of(data: Any, notes: list[str], *, limit: int | None = None, keep: Keep | None = None) -> pd.DataFrame:
    """A row for each example, or for the first `limit`. Classes go by their names, and splits fill a column `split`."""
    if isinstance(data, Mapping):
        parts = {name: _role(str(name)) for name in data}
        frames = [frame_of(data[name], notes, limit=limit, keep=keep).assign(split=parts[name]) for name in parts]
        return pd.concat(frames, ignore_index=True)
    if _is(data, _TORCH, "DataLoader"):
        raise InputError("a DataLoader gives batches; give its dataset instead")
    if not hasattr(data, "__len__"):
        raise InputError("a stream may never end; give a dataset with a length, such as Dataset.from_list(examples)")
    if not len(data):
        raise InputError("the dataset is empty; give at least one example")
    check_size((len(data), 1), "the dataset")
    columns = _stored(data, limit, notes) if _is(data, _HUB, "Dataset") else _fetched(data, limit, keep, notes)
    return _frame({name: cells for name, cells in columns.items() if name not in _TOKENS})


def _is(data: object, module: str, name: str) -> bool:
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def _role(split: str) -> str:
    if (role := roles.role_of(split) or roles.role_of(split.partition("_")[0])) is None:
        raise InputError(f"cannot tell what the split {split!r} is for; name it train, val, test or unlabeled")
    return role


def _frame(columns: Columns) -> pd.DataFrame:
    """A matrix becomes a column for each of its own, unless it holds one-hot labels."""
    parts = []
    for name, cells in columns.items():
        if isinstance(cells, np.ndarray) and cells.ndim == 2 and roles.is_label(name):
            cells = cells[:, 0] if cells.shape[1] == 1 else from_one_hot(cells)
        if not isinstance(cells, np.ndarray) or cells.ndim == 1:
            parts.append(pd.Series(cells, name=name))
        elif cells.ndim > 2:
            parts.append(pd.Series(np.fromiter(cells, object), name=name))
        else:  # The input of a pair has no name, so its columns have none, as those of an array.
            parts.append(pd.DataFrame(cells).add_prefix(f"{name}_" * (name != "input")))
    if not parts:
        raise InputError("the dataset holds only tokens; give the texts themselves")
    frame = pd.concat(parts, axis=1)
    # Integers would become floats where a split has no labels.
    return frame.astype({name: "Int64" for name in frame if roles.is_label(name) and frame[name].dtype.kind in "iu"})


def _stored(data: Any, limit: int | None, notes: list[str]) -> Columns:
    """A Hugging Face dataset's columns as they are stored, whatever its format or transform."""
    table, features = data.with_format("arrow")[:limit], data.features
    arrays = {name: array for name in table.column_names if (array := _regular(table[name])) is not None}
    columns = dict(from_arrow(table.drop_columns(list(arrays))).items())
    for name, cells in columns.items():
        if _is(features[name], "datasets.features", "ClassLabel"):
            columns[name] = _named(cells, features[name].names)
        elif roles.is_label(name) and _hides_labels(cells):
            if limit is None and set(cells) == {-1, 0, 1}:
                raise InputError(
                    f"in the column {name!r}, -1 could be a class beside 0 and 1, or mean no label; "
                    "make the column a ClassLabel, or give the unlabeled examples None"
                )
            notes.append("Examples labelled -1 count as unlabeled; if -1 is a class, make the column a ClassLabel.")
            columns[name] = cells.astype("Int64").mask(cells == -1)
    return dict.fromkeys(table.column_names) | arrays | columns


def _regular(column: Any) -> np.ndarray | None:
    """A column of nested lists of numbers as one array, if they all have one shape."""
    column, shape = column.cast(getattr(column.type, "storage_type", column.type)), [len(column)]
    while isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        lengths = pc.unique(pc.list_value_length(column)).to_pylist()
        if len(lengths) != 1 or not lengths[0]:
            return None
        column, shape = pc.list_flatten(column), shape + lengths
    numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    return column.to_numpy().reshape(shape) if numeric and len(shape) > 1 else None


def _hides_labels(cells: pd.Series) -> bool:
    """Whether -1 stands for no label: it fills the column, or lies below classes that are numbered from 0."""
    if cells.dtype.kind not in "if" or cells.min() != -1:
        return False
    return cells.max() == -1 or (cells.dtype.kind == "i" and (cells == 0).any())


def _named(labels: pd.Series, names: Any) -> pd.Series:
    """Class numbers as `names`, if those tell them apart; -1 becomes no label."""
    labels = labels.astype("Int64").mask(labels == -1)
    distinct = all(isinstance(name, str) and name for name in names) and len(set(names)) == len(names)
    return labels.map(dict(enumerate(names))) if distinct and labels.between(0, len(names) - 1).all() else labels


def _fetched(data: Any, limit: int | None, keep: Keep | None, notes: list[str]) -> Columns:
    """A PyTorch dataset's examples, each fetched once, as columns."""
    rows = np.arange(len(data))
    while type(data) is sys.modules[_TORCH].Subset:
        data, rows = data.dataset, np.asarray(data.indices)[rows]

    def records(most: int | None) -> Iterator[dict[str, Any]]:
        if _is(data, _TORCH, "IterableDataset"):
            examples: Iterator[Any] = islice(data, most)
        else:
            examples = map((data.samples if _lists_files(data) else data).__getitem__, rows[:most].tolist())
        for example in examples:
            record = {name: _plain(cell) for name, cell in _record(example).items()}
            yield {name: keep(cell) if keep and roles.is_picture(cell) else cell for name, cell in record.items()}

    first = list(map(_pixels, records(_FIRST_FEW))) if keep else [b""]
    if len(rows) * np.median(list(map(len, first))) > MAX_FETCHED_BYTES:
        raise InputError(
            f"the dataset's images would take more than {MAX_FETCHED_BYTES >> 30} GiB of memory; "
            "resize them in the dataset, or give their paths"
        )
    found = list(records(limit))
    if keep and first != list(map(_pixels, found[:_FIRST_FEW])):
        notes.append("The dataset changes its images at random, so the baseline is augmented; leave out its transform.")
    columns = {name: _column([record.get(name) for record in found]) for name in found[0]}
    labels, classes = columns.get("label"), getattr(data, "classes", None)
    numbered = isinstance(labels, pd.Series) and labels.dtype.kind == "i"
    if numbered and isinstance(classes, list | tuple) and getattr(data, "target_transform", None) is None:
        columns["label"] = _named(labels, classes)
    return columns


def _lists_files(data: Any) -> bool:
    """Whether it is an `ImageFolder` that only opens its files, which can then be decoded later, and smaller."""
    vision = sys.modules.get("torchvision.datasets.folder")
    plain = vision is not None and type(data) is vision.ImageFolder and data.loader is vision.default_loader
    return plain and data.transform is None and data.target_transform is None


def _record(example: Any) -> Mapping[str, Any]:
    if isinstance(example, Mapping):
        return {str(name): cell for name, cell in example.items()}
    cells = example if isinstance(example, tuple | list) else (example,)
    if not 1 <= len(cells) <= 2:
        kinds = listing([type(cell).__name__ for cell in cells])
        raise InputError(f"an example of the dataset is ({kinds}); make it (input, label), or a dict that names them")
    return dict(zip(("text" if isinstance(cells[0], str) else "input", "label"), cells, strict=False))


def _plain(cell: Any) -> Any:
    if _is(cell, "PIL.Image", "Image"):
        cell.load()  # Until then it holds its file open.
    if _is(cell, "torch", "Tensor"):
        cell = cell.detach().cpu()
        cell = (cell.float() if cell.is_floating_point() and cell.element_size() < 4 else cell).numpy()
    if isinstance(cell, list) and all(isinstance(one, int | float) for one in cell):
        cell = np.array(cell)
    return cell.item() if getattr(cell, "ndim", None) == 0 else cell


def _column(cells: list[Any]) -> Any:
    if all(getattr(cell, "ndim", 0) == 1 for cell in cells) and len(set(map(len, cells))) == 1:
        return np.stack(cells)
    return pd.Series(np.fromiter(cells, object), dtype=object).infer_objects()


def _pixels(record: Mapping[str, Any]) -> bytes:
    return b"".join(cell.tobytes() for cell in record.values() if roles.is_picture(cell))
