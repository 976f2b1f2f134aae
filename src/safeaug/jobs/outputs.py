"""Where results go. A place is checked before the work starts, and nothing that exists is ever overwritten."""

import os
import re
import tempfile
from pathlib import Path

from safeaug.core.errors import InputError

_FORBIDDEN = r"[\x00-\x1f/\\]|^\.+" + (r'|[:*?"<>|]|[. ]+$' if os.name == "nt" else "")


def safe_name(text: str) -> str:
    """`text` as one harmless file name.

    >>> safe_name("../x"), safe_name("golden retriever")
    ('___x', 'golden retriever')
    """
    name = re.sub(_FORBIDDEN, lambda match: "_" * len(match[0]), text)
    return name.encode(errors="replace")[:200].decode(errors="ignore") or "_"


def check_writable(path: Path) -> None:
    """Raise unless something can be created at or inside `path`."""
    try:
        tempfile.TemporaryFile(dir=next(place for place in (path, *path.parents) if place.exists())).close()
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror}; choose another --out") from error


def check_new(path: Path) -> None:
    """Raise unless `path` is free, or an empty folder, and can be written."""
    check_writable(path.parent)
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(f"{path} exists already, and is left as it is; choose another --out")
