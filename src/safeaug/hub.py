"""Finding a pretrained model's files, in a folder, in the Hugging Face hub's cache or on the hub; and loading them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safeaug.core.errors import listing
from safeaug.core.paths import expanded

TOKENIZER = ("tokenizer.json", "tokenizer_config.json")
_WEIGHTS = "model.safetensors"  # Without it, a loader would turn to a pickle.
_PATIENCE_SECONDS = 5


def model_folder(name: str, *, needed: Sequence[str] = (), optional: Sequence[str] = ()) -> Path:
    """A folder with the model's config.json, its weights, the files `needed`, and those `optional` ones that it has.

    A cached model needs no connection; any other, one attempt.
    """
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
    from huggingface_hub.errors import HfHubHTTPError

    if (folder := expanded(name)).is_dir() or folder.is_absolute() or name.startswith("."):
        (folder / _WEIGHTS).stat()
        return folder
    repository, files = name.removeprefix("hf-hub:").removeprefix("hf_hub:"), ("config.json", *needed, _WEIGHTS)
    cached = [try_to_load_from_cache(repository, file) for file in files]
    if all(isinstance(file, str) for file in cached):
        return Path(str(cached[0])).parent
    get_hf_file_metadata(hf_hub_url(repository, _WEIGHTS), timeout=_PATIENCE_SECONDS)
    for file in (*needed, *optional):
        try:
            get_hf_file_metadata(hf_hub_url(repository, file), timeout=_PATIENCE_SECONDS)
        except HfHubHTTPError as error:
            if file in needed:
                raise ValueError(f"it has no {file}") from error
        else:
            hf_hub_download(repository, file)
    hf_hub_download(repository, "config.json")
    return Path(hf_hub_download(repository, _WEIGHTS)).parent


def loaded(kind: Any, folder: Path | None, **options: Any) -> Any:
    """A transformers model of that `kind`, in float32.

    transformers fills in missing weights at random, which is harmless only for the unused pooler.
    """
    if folder is not None:
        options |= {"use_safetensors": True, "trust_remote_code": False}
    with quiet():
        model, report = kind.from_pretrained(
            folder, dtype="float32", attn_implementation=None, output_loading_info=True, **options
        )
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise RuntimeError(f"it lacks the weights {listing(missing, 3)}")
    return model


@contextmanager
def quiet() -> Iterator[None]:
    """Loading an encoder from a classifier's weights reports the unused head, which is no news."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
