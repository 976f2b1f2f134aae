"""How functions are compiled, and kept for the next process."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import extending, njit

_PACKAGE = Path(__file__).parents[2]


def _inner(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    options |= {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return njit(**options)


# Without Numba's runtime no array is allocated, and no time goes on counting references to slices.
kernel = _inner(_nrt=False)
inlined = _inner(_nrt=False, forceinline=True)
allocating = _inner(_nrt=True)
intrinsic: Callable[..., Any] = extending.intrinsic(prefer_literal=True)


def entry(function: Callable[..., Any], signature: tuple[Any, ...], *sources: str) -> Callable[..., Any]:
    """`function` compiled for Python to call. `sources` are patterns for the package's files that it is built from."""
    files = sorted(file for pattern in sources for file in _PACKAGE.glob(pattern))
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files) + repr(signature).encode()).hexdigest()
    # Numba's cache notices changes to the function's own file alone, but it files each function under this name.
    function.__qualname__ = f"{function.__name__}_{digest[:12]}"
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        compiled = njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the installation nor the user's cache folder can be written to.
        compiled = njit(**options)(function)
    try:
        compiled.compile(signature)
    except OSError:  # A full disk loses only the cache.
        if not compiled.signatures:
            raise
    compiled.disable_compile()
    return compiled
