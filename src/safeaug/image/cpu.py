"""The CPU back end: runs a plan on a uint8 batch with the compiled kernels, on several threads."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from safeaug.image import kernels
from safeaug.image.plan import Plan

_BYTES_PER_THREAD = 1 << 19  # Below this, waking a thread costs more than it saves.


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="safeaug")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A forked child inherits the pool without its threads.


def _default_threads() -> int:
    if multiprocessing.parent_process() is not None:
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run(images: np.ndarray, plan: Plan, threads: int | None = None) -> np.ndarray:
    """Apply `plan` to (n, height, width, channels) uint8 images.

    Images that are stored channels first and merely viewed in this order are neither copied nor returned otherwise.
    """
    count, height, width, channels = images.shape
    planar = channels == 3 and not images.flags.c_contiguous and images.transpose(0, 3, 1, 2).flags.c_contiguous
    stored = images.transpose(0, 3, 1, 2) if planar else images
    # Read-only arrays are another type to Numba; copying them spares a second compilation.
    source = np.require(stored, requirements=("C", "W")).reshape(count, height * width * channels)
    out = np.empty_like(source)

    def work(rows: slice) -> None:
        padded = np.empty((height + 3) * (width + 3) * channels + 24, dtype=np.uint8)
        words = np.ndarray(len(padded) - 8, dtype=np.uint64, buffer=padded, strides=(1,))
        kernels.run(source[rows], out[rows], (height, width), planar, *plan.rows(rows), padded, words)

    parts = min(count, source.size // _BYTES_PER_THREAD)
    parts = min(parts, threads or _default_threads()) if parts > 1 else 1
    first, *others = (slice(count * part // parts, count * (part + 1) // parts) for part in range(parts))
    pending = [_pool().submit(work, rows) for rows in others]
    work(first)
    for future in pending:
        future.result()
    result = out.reshape(stored.shape)
    return result.transpose(0, 2, 3, 1) if planar else result
