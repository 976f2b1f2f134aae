"""Applying a policy whose steps spare some classes."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from safeaug.core.errors import InputError
from safeaug.core.plan import examples
from safeaug.core.policy import Policy
from safeaug.image.devices import beside


def by_class(augment: Callable[[Any, Policy, Any], Any], images: Any, labels: Any, policy: Policy, index: Any) -> Any:
    """`augment` each image under the policy for its class. Its draws are those it would have had without sparing."""
    labels = labels.tolist() if hasattr(labels, "tolist") else labels
    if not isinstance(labels, list | tuple):
        return augment(images, policy.for_class(labels), index)
    if not hasattr(images, "__len__") or len(images) != len(labels) or any(isinstance(one, list) for one in labels):
        raise InputError(f"this policy spares some classes, so it needs a label for each image; got {labels!r:.60}")
    variants, places = list(map(policy.for_class, labels)), examples(index, len(labels))
    if isinstance(images, list | tuple):
        return type(images)(map(augment, images, variants, places.tolist()))
    out, members = images.copy() if isinstance(images, np.ndarray) else images.clone(), defaultdict(list)
    for row, variant in enumerate(variants):
        members[id(variant)].append(row)
    for rows in members.values():
        at = beside(images, np.array(rows))
        out[at] = augment(images[at], variants[rows[0]], places[rows])
    return out
