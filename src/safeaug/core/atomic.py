"""Writing files so that, whenever the program dies or the disk fills, each is either as it was or whole."""

import os
from collections.abc import Mapping
from pathlib import Path


def replace_files(files: Mapping[Path, bytes]) -> None:
    """None is replaced until all are written. The last vouches for the others, so it is absent while they change."""
    *others, last = files
    try:
        for path, content in files.items():
            with _draft(path).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        if others:
            last.unlink(missing_ok=True)
        for path in files:
            _draft(path).replace(path)
    finally:
        for path in files:
            _draft(path).unlink(missing_ok=True)


def remove_file(path: Path) -> None:
    """Remove `path`, and any draft of it that a kill left behind."""
    _draft(path).unlink(missing_ok=True)
    path.unlink(missing_ok=True)


def _draft(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")
