"""Where results go. A place is checked before the work starts, and nothing that exists is ever overwritten."""

import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

from safeaug.core.errors import InputError, listing
from safeaug.core.team import team

FORMAT_VERSION = 1
RUN_FILES = ("model.safetensors", "policy.json", "report.html", "result.json")
CHECKPOINT, SEARCH_STATE = "checkpoint.safetensors", "search.safetensors"

_FORBIDDEN = r"[\x00-\x1f/\\]|^\.+" + (r'|[:*?"<>|]|[. ]+$' if os.name == "nt" else "")
_MODEL_KEYS = {"architecture", "format", "temperature", "integer_labels"}

Place = str | PathLike[str]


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


@contextmanager
def run_folder(out: Place | None, name: str, resumed: str | None = None) -> Iterator[Path]:
    """The folder for a run: `out`, or the first free `runs/<name>-<number>`. It is removed if it stays empty.

    It must be new, unless the work in the file named `resumed` is to go on. A team's first member finds it for all, and
    none leaves before that one has written it.
    """
    if resumed and out is None:
        raise InputError("--resume needs --out, the folder of the run to go on with")
    check_writable(Path(out or "runs"))
    signs = [] if resumed is None else [resumed, *["result.json"] * (resumed == CHECKPOINT)]
    ready = team().rank > 0 or any(Path(out or "", sign).exists() for sign in signs)
    with nullcontext(Path(out or "")) if ready else _new_folder(out, name) as folder:
        yield Path(team().agree(str(folder)))
        team().agree(None)


@contextmanager
def _new_folder(out: Place | None, name: str) -> Iterator[Path]:
    for file, work in ((SEARCH_STATE, "a search"), (CHECKPOINT, "an unfinished run")):
        if out and Path(out, file).exists():
            raise InputError(
                f"{out} holds {work}, which is left as it is; --resume goes on with it, or choose another --out"
            )
    if out and (held := [file for file in RUN_FILES if Path(out, file).exists()]):
        raise InputError(f"{out} already holds a run ({', '.join(held)}), which is left as it is; choose another --out")
    folder, made = Path(out or ""), False
    for number in count(1):
        folder = folder if out else Path("runs", f"{safe_name(name)}-{number}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            made = True
        if made or out:
            break
    try:
        yield folder
    finally:
        with suppress(OSError):
            for empty in ([folder] if out else [folder, folder.parent]) if made else []:
                empty.rmdir()


def read_result(folder: Place) -> dict[str, Any]:
    """A run's `result.json`."""
    try:
        result = json.loads(Path(folder, "result.json").read_bytes())
        version = result["format_version"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} is not a run folder: its result.json is missing or damaged") from error
    if version != FORMAT_VERSION:
        raise InputError(f"this release cannot read run format {version!r}; upgrade safeaug")
    expected = {"classes", "verdicts", "data"} | ({"model", "settings", "schedule"} if "shipped" in result else set())
    missing = expected - result.keys() or (_MODEL_KEYS - set(result["model"]) if "shipped" in result else ())
    if missing:
        raise InputError(f"the result.json in {folder} is damaged: it lacks {listing(sorted(missing))}")
    return result if "modality" in result["data"] else _with_later_keys(result)


def _with_later_keys(result: dict[str, Any]) -> dict[str, Any]:
    """Runs of release 0.1 were all of images and networks, and a pretrained model's name alone meant fine-tuning."""
    result["data"] |= {"modality": "image", "extra": 0, "extra_path": None}
    if "shipped" in result and result["model"]["architecture"]["kind"] == "timm":
        result["settings"]["model"] = f"finetune:{result['settings']['model']}"
    return {**result, "choice": None}
