"""Finding a pretrained model's files: in a folder, in the Hugging Face hub's cache, or on the hub."""

from contextlib import suppress
from pathlib import Path

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError

_WEIGHTS = "model.safetensors"  # Without it, a loader would turn to a pickle.
_PATIENCE_SECONDS = 5


def model_folder(name: str) -> Path:
    """A folder with the model's config.json and weights. A cached model needs no connection; any other, one attempt."""
    if Path(name).is_dir() or Path(name).is_absolute() or name.startswith("."):
        Path(name, _WEIGHTS).stat()
        return Path(name)
    repository = name.removeprefix("hf-hub:").removeprefix("hf_hub:")
    cached = [try_to_load_from_cache(repository, file) for file in ("config.json", _WEIGHTS)]
    if all(isinstance(file, str) for file in cached):
        return Path(str(cached[0])).parent
    get_hf_file_metadata(hf_hub_url(repository, _WEIGHTS), timeout=_PATIENCE_SECONDS)
    with suppress(HfHubHTTPError):  # timm keeps its preprocessing in config.json.
        hf_hub_download(repository, "preprocessor_config.json")
    hf_hub_download(repository, "config.json")
    return Path(hf_hub_download(repository, _WEIGHTS)).parent
