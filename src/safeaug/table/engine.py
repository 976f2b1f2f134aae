"""Applies a policy to a table's values, and records which rows each copy was made from."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from safeaug.core.errors import InputError
from safeaug.core.policy import Policy
from safeaug.table.ops import OPS, Context, partner_weight
from safeaug.table.schema import Schema

_CHUNK_CELLS = 1 << 16  # An op's temporary arrays then stay in the cache.


class Copies(NamedTuple):
    """One augmented copy of each of n rows."""

    values: np.ndarray
    mixing: sparse.csr_array
    """(n, n): row i holds the weights of the rows that copy i was made from. Regression targets become `mixing @ y`."""


def augment(
    policy: Policy,
    schema: Schema,
    values: np.ndarray,
    labels: np.ndarray | None,
    *,
    seed: int | None,
    view: int = 0,
    epoch: int = 0,
    index: Any = 0,
) -> Copies:
    """Augment `values`, as `schema.values` gives them.

    With integer `labels` (classes), `mix` pairs rows of one class; with floats (regression) or None, any two rows.
    A row with no possible partner, or whose label is NaN, is not mixed.
    """
    if policy.modality != "table":
        raise InputError(f"the policy {policy} is for {policy.modality} data, and this is a table; use table ops")
    table = np.ascontiguousarray(values, dtype=np.float64)
    count, out = len(table), table.copy()
    mixing = sparse.eye_array(count, format="csr")
    draws = policy.sampler.draw(count, seed=seed, epoch=epoch, index=index, view=view)
    chunk = 1 + _CHUNK_CELLS // max(1, table.shape[1])
    for position in range(policy.sampler.depth):
        sign, cell_seed, partner = draws.spare[:, position, :3].T
        seeds = (cell_seed * 2.0**53).astype(np.uint64)
        for code in np.unique(draws.op[:, position][draws.op[:, position] >= 0]):
            op, partners = OPS[policy.sampler.ops[code]], np.arange(count)
            m = np.where(draws.op[:, position] == code, draws.magnitude[:, position], 0)
            if op.kind == "signed":
                m = np.where(sign < 0.5, -m, m)
            if op.name == "mix":
                partners = _partners(labels, partner)
                m[partners == np.arange(count)] = 0
                weight = partner_weight(m)
                taken = sparse.csr_array((weight, (np.arange(count), partners)), shape=mixing.shape)
                mixing = sparse.csr_array(sparse.diags_array(1 - weight) @ mixing + taken)
            chosen = np.flatnonzero(m)
            for rows in np.split(chosen, range(chunk, len(chosen), chunk)):
                old = out[rows]
                new = op.emit(old, m[rows, None], Context(schema, table, rows, seeds[rows], partners[rows]))
                out[rows] = np.where(np.isnan(old) | np.isnan(new), old, new)
    mixing.eliminate_zeros()
    return Copies(out, mixing)


def mixes(policy: Policy) -> bool:
    """Whether the policy may mix rows, and so needs their labels."""
    return any(step.op == "mix" and step.magnitude[1] * step.probability > 0 for step in policy.steps())


def _partners(labels: np.ndarray | None, uniform: np.ndarray) -> np.ndarray:
    """For each row, another of its class, all equally likely; itself if there is none."""
    labels = np.zeros(len(uniform)) if labels is None else np.asarray(labels)
    classes = np.where(np.isnan(labels), np.arange(len(labels)), -1) if labels.dtype.kind == "f" else labels
    order = np.argsort(classes, kind="stable")
    first, end = (np.searchsorted(classes[order], classes, side) for side in ("left", "right"))
    place = np.argsort(order) - first + 1 + (uniform * (end - first - 1)).astype(np.intp)
    return order[first + place % (end - first)]
