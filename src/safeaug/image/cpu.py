"""The CPU back end: runs a plan on a batch with the compiled kernels, on several threads."""

import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from safeaug.image.kernels.running import runner
from safeaug.image.plan import Plan
from safeaug.image.primitives import out_of_range

_BYTES_PER_THREAD = 1 << 20  # Below this, waking a thread costs more than it saves.


class _Kept(threading.local):
    """A thread's working memory, of which only the used pages exist. Fresh ones would take longer than most ops."""

    def __init__(self) -> None:
        room = np.empty(64 << 20, np.uint8)
        self.room = room[-room.ctypes.data % 64 :]  # It starts on a cache line.


_kept = _Kept()


def _work(images: np.ndarray, out: np.ndarray, planar: bool, plan: Plan) -> bool:
    return runner(images.dtype)(images, out, planar, *plan, _kept.room)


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
    """Apply `plan` to (n, height, width, channels) images of uint8, float32 or float64.

    Images that are stored channels first and merely viewed in this order are neither copied nor returned otherwise.
    """
    planar = False
    if not images.flags.carray:
        planes = images.transpose(0, 3, 1, 2)
        planar = planes.flags.c_contiguous and not images.flags.c_contiguous
        images = np.require(planes if planar else images, requirements=("C", "A"))
    out = np.empty(images.shape, images.dtype)
    parts = images.nbytes // _BYTES_PER_THREAD
    if parts < 2 or (parts := min(parts, len(images), threads or _default_threads())) < 2:
        fine = _work(images, out, planar, plan)
    else:
        runner(images.dtype)  # Compiled here, and not by every thread.
        first, *others = (slice(len(out) * part // parts, len(out) * (part + 1) // parts) for part in range(parts))
        pending = [_pool().submit(_work, images[rows], out[rows], planar, plan.rows(rows)) for rows in others]
        fine = all([_work(images[first], out[first], planar, plan.rows(first)), *(one.result() for one in pending)])
    if not fine:
        raise out_of_range(images.min(), images.max())
    return out.transpose(0, 2, 3, 1) if planar else out
