"""Applying a policy whose steps spare some classes."""

from collections import defaultdict
from typing import Any

import numpy as np

from safeaug.core.errors import InputError
from safeaug.core.plan import examples
from safeaug.core.policy import Policy


def apply(policy: Policy, images: Any, labels: Any = None, *_: Any, index: Any, **key: Any) -> Any:
    """Each image under the policy for its class. Its draws are those that it would have had without the sparing."""
    if labels is None and isinstance(images, list | tuple) and images and isinstance(images[0], list | tuple):
        pairs = zip(images, examples(index, len(images)).tolist(), strict=True)  # From a DataLoader, to be stacked.
        return Policy()([(apply(policy, *pair[:2], index=place, **key), *pair[1:]) for pair, place in pairs])
    labels = labels.tolist() if hasattr(labels, "tolist") else labels
    if not isinstance(labels, list | tuple):
        return policy.for_class(labels)(images, index=index, **key)
    if not hasattr(images, "__len__") or len(images) != len(labels):
        raise InputError(f"this policy spares some classes, so it needs a label for each image; got {len(labels)}")
    variants, places = list(map(policy.for_class, labels)), examples(index, len(labels))
    if isinstance(images, list | tuple):
        each = zip(variants, images, places.tolist(), strict=True)
        return type(images)(variant(image, index=place, **key) for variant, image, place in each)
    out, members = images.copy() if isinstance(images, np.ndarray) else images.clone(), defaultdict(list)
    for row, variant in enumerate(variants):
        members[id(variant)].append(row)
    for rows in members.values():
        at = _index(images, np.array(rows))
        out[at] = variants[rows[0]](images[at], index=places[rows], **key)
    return out


def _index(images: Any, rows: np.ndarray) -> Any:
    """Indexing a GPU's tensor from the host would wait for it."""
    if isinstance(images, np.ndarray):
        return rows
    from safeaug.image.devices import upload

    return upload(rows, images.device)
