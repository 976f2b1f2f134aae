"""What a run folder holds, and reading its `result.json` whichever release wrote it."""

import json
from typing import Any

from safeaug.core.errors import InputError, listing
from safeaug.core.paths import Place, expanded

FORMAT_VERSION = 1
RUN_FILES = ("model.safetensors", "policy.json", "report.html", "result.json")
CHECKPOINT, SEARCH_STATE = "checkpoint.safetensors", "search.safetensors"

_MODEL_KEYS = {"architecture", "format", "temperature", "integer_labels"}


def read_result(run: Place) -> dict[str, Any]:
    """A run's `result.json`."""
    folder = expanded(run)
    try:
        result = json.loads((folder / "result.json").read_bytes())
        version = result["format_version"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        if isinstance(error, FileNotFoundError) and any((folder / one).exists() for one in (CHECKPOINT, SEARCH_STATE)):
            raise InputError(f"the run in {folder} is unfinished; if it was stopped, --resume goes on") from error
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
