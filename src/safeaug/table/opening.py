"""Opening a user's file, which may be gzipped: its kind and its lines."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

from safeaug.core.errors import InputError
from safeaug.table.cells import MAX_ROWS, check_size

MAX_LINE = 100_000_000


def suffix(path: Path) -> str:
    """The suffix that tells a file's kind, in lower case and without .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def opened(path: Path, mode: str = "rt") -> IO[Any]:
    """The file as UTF-8 text, or in the mode "rb" as bytes."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, encoding=None if "b" in mode else "utf-8-sig")


@contextmanager
def reading(path: Path, kind: str = "file") -> Iterator[None]:
    """Turns whatever goes wrong with the file into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not UTF-8 text; save it as UTF-8 (in Excel, "CSV UTF-8")') from error
    except FileNotFoundError as error:
        raise InputError(f"there is no {kind} at {str(path)!r}; check the path") from error
    except Exception as error:  # Each parser has its own family of exceptions for a damaged file.
        raise InputError(f"cannot read {path} as a {suffix(path)} {kind} ({error}); fix it or save it again") from error


def each_line(path: Path) -> Iterator[str]:
    """The file's lines, with their ends."""
    with opened(path) as file:
        while line := file.readline(MAX_LINE + 1):
            if len(line) > MAX_LINE:
                raise InputError(f"{path} has a line of more than {MAX_LINE:,} characters; give one example to a line")
            yield line


def read_lines(path: Path) -> list[str]:
    """The lines of a plain text file that are not blank, without their ends."""
    with reading(path):
        lines = [line.removesuffix("\n") for line in islice(filter(str.strip, each_line(path)), MAX_ROWS + 1)]
    check_size((len(lines), 1), path)
    if not lines:
        raise InputError(f"{path} is empty; give one text to a line")
    return lines
