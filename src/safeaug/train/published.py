"""Keeping a transformers model in a run, in a form that later versions of transformers go on reading."""

import json
import tempfile
from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from torch import Tensor, nn

from safeaug.core.errors import InputError
from safeaug.hub import loaded, quiet


def stored_config(model: Any) -> dict[str, Any]:
    return json.loads(model.config.to_json_string(use_diff=False))


def empty_model(stored: dict[str, Any]) -> Any:
    """The model of `stored["config"]`, without its weights."""
    from transformers import AutoConfig, AutoModel

    try:
        with quiet():
            return AutoModel.from_config(AutoConfig.for_model(**_inert(stored["config"])), trust_remote_code=False)
    except ValueError as error:
        raise InputError(f"this version of transformers cannot build {stored['name']!r} as stored") from error


def keep_published_names(network: nn.Module) -> None:
    """transformers renames layers between versions, but goes on reading the names that it saves.

    So the state of `network` has those for its `model`.
    """
    network.register_state_dict_post_hook(_to_published)
    network.register_load_state_dict_pre_hook(_from_published)


def _to_published(network: Any, state: dict[str, Tensor], prefix: str, _: Any) -> None:
    _take(state, f"{prefix}model.")
    with quiet(), tempfile.TemporaryDirectory() as folder:
        network.model.save_pretrained(folder)
        for file in sorted(Path(folder).glob("*.safetensors")):
            state.update({f"{prefix}model.{key}": weight.clone() for key, weight in load_file(file).items()})


def _from_published(network: Any, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    model = loaded(type(network.model), None, config=network.model.config, state_dict=_take(state, f"{prefix}model."))
    state.update(model.state_dict(prefix=f"{prefix}model."))


def _take(state: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): state.pop(key) for key in list(state) if key.startswith(prefix)}


def _inert(config: Any) -> Any:
    """A stored run chooses the architecture, but never code, a file or an address to load from."""
    if not isinstance(config, dict):
        return config
    loading = ("_", "auto_map", "backbone", "use_pretrained", "model_args", "architecture", "quantization")
    kept = (key for key in config if not key.startswith(loading) and "implementation" not in key)
    return {key: _inert(config[key]) for key in kept}
