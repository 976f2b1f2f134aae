"""Pretrained text models from transformers, by name or from a folder: to fine-tune, or to keep frozen under a probe.

These networks take a sequence of texts, and hold their tokenizer among their weights.
"""

import copy
import json
import re
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from safeaug import hub
from safeaug.train.hardware import autocast, device_of, upload
from safeaug.train.kernel import Kernel
from safeaug.train.pretrained import fetching
from safeaug.train.published import empty_model, keep_published_names, stored_config

MAX_TOKENS = 256
_POOLING = "1_Pooling/config.json"
_CPU_BATCH_TOKENS = 512
_BERTS = ("bert", "distilbert", "roberta", "xlm-roberta")
_LONGEST_TOKEN = 32  # In characters, generously. What lies past the last token is not worth tokenising.


@dataclass(frozen=True)
class TextModel:
    """An encoder, with what it takes to build it again offline."""

    name: str
    body: "Sentences"
    longest: int = MAX_TOKENS
    batch_size: int = 32

    @classmethod
    def fetch(cls, name: str) -> "TextModel":
        """Load the weights once, from the folder `name` or through the hub's cache."""
        with fetching(
            name,
            "Give 'small'; a name from the Hugging Face hub, such as intfloat/e5-small-v2 (downloaded on first use); "
            "or a folder with a text encoder's config.json, tokenizer.json and model.safetensors.",
        ):
            return cls(name, _load(name))

    @classmethod
    def empty(cls, stored: dict[str, Any]) -> "TextModel":
        """The network of `describe()`, without weights and without the network."""
        return cls(stored["name"], Sentences(empty_model(stored), None, stored["prefix"], stored["pooling"]))

    def build(self, channels: int, classes: int) -> nn.Module:
        body = copy.deepcopy(self.body)
        body.model.get_input_embeddings().requires_grad_(False)  # Few words occur in the labelled texts.
        return nn.Sequential(OrderedDict(body=body, head=nn.Linear(body.width, classes)))

    def optimizers(self, model: Any) -> Sequence[Optimizer]:
        rate = 1e-4 if self.body.width < 512 else 4e-5
        groups = [{"params": model.body.parameters(), "lr": rate}, {"params": model.head.parameters(), "lr": 5e-3}]
        return [AdamW(groups, weight_decay=0.01, fused=True)]

    def describe(self) -> dict[str, Any]:
        body = self.body
        reading = {"prefix": body.prefix, "pooling": body.pooling}
        return {"kind": "text", "name": self.name, "config": stored_config(body.model), **reading}


def probe_network(body: "Sentences", kernel: Kernel, outputs: int) -> nn.Module:
    """A frozen `body`, a `kernel`'s features, and a linear layer whose weights are yet to be set."""
    head = nn.utils.skip_init(nn.Linear, kernel.width, outputs)
    return nn.Sequential(OrderedDict(body=_Fast(body), kernel=kernel, head=head))


class Sentences(nn.Module):
    """From texts to vectors: the mean over the tokens, or the first. Texts of like length go through together."""

    def __init__(self, model: Any, tokenizer: Any, prefix: str, pooling: str) -> None:
        super().__init__()
        self.model, self.tokenizer, self.prefix, self.pooling = model, tokenizer, prefix, pooling
        self.width = model.config.hidden_size
        keep_published_names(self)

    @property
    def cased(self) -> bool:
        return self.tokenizer.encode("The Cat").ids != self.tokenizer.encode("the cat").ids

    def cut_short(self, texts: Sequence[str]) -> np.ndarray:
        """Marks the texts whose ends go unread."""
        return np.array([bool(one.overflowing) for one in self._encoded(texts)])

    def forward(self, texts: Sequence[str]) -> Tensor:
        device, tokens = device_of(self), [one.ids or [0] for one in self._encoded(texts)]
        lengths = np.array([len(one) for one in tokens])
        order, parts, start = np.argsort(-lengths, kind="stable"), [], 0
        while start < len(order):
            longest = lengths[order[start]]
            rows = order[start : start + max(1, _CPU_BATCH_TOKENS * (1 if device.type == "cpu" else 32) // longest)]
            mask = np.arange(longest) < lengths[rows, None]
            ids = np.full(mask.shape, self.model.config.pad_token_id or 0)
            ids[mask] = np.concatenate([tokens[row] for row in rows])
            parts.append(self._pooled(upload(ids, device), upload(mask, device)))
            start += len(rows)
        return torch.cat(parts)[upload(np.argsort(order), device)]

    def get_extra_state(self) -> Tensor:
        return torch.frombuffer(bytearray(self.tokenizer.to_str().encode()), dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        self.tokenizer = Tokenizer.from_buffer(state.numpy().tobytes())

    def _encoded(self, texts: Sequence[str]) -> list[Any]:
        starts = (text[: _LONGEST_TOKEN * MAX_TOKENS].encode(errors="replace").decode() for text in texts)
        return self.tokenizer.encode_batch_fast([self.prefix + text for text in starts])

    def _pooled(self, ids: Tensor, mask: Tensor) -> Tensor:
        # transformers waits for a GPU to look into a flat mask. These models attend to every token, so need none built.
        config = self.model.config
        ready = mask.is_cuda and config.model_type in _BERTS and config._attn_implementation == "sdpa"
        given = mask[:, None, None].repeat(1, 1, mask.shape[1], 1) if ready else mask
        hidden = self.model(input_ids=ids, attention_mask=given).last_hidden_state.float()
        return hidden[:, 0] if self.pooling == "first" else (hidden * mask[..., None]).sum(1) / mask.sum(1, True)


class _Fast(nn.Module):
    """Runs an encoder in the fast number format, as when the head was fitted."""

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, texts: Sequence[str]) -> Tensor:
        with autocast(device_of(self)):
            return self.encoder(texts)


def _load(name: str) -> Sentences:
    from transformers import AutoModel

    folder = hub.model_folder(name, needed=["tokenizer.json"], optional=[_POOLING])
    model = hub.loaded(AutoModel, folder)
    if model.config.is_encoder_decoder or model.main_input_name != "input_ids" or hasattr(model, "vision_model"):
        raise ValueError("it is not a text encoder")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(min(MAX_TOKENS, getattr(model.config, "max_position_embeddings", 512) - 2))
    first = (folder / _POOLING).exists() and json.loads((folder / _POOLING).read_bytes()).get("pooling_mode_cls_token")
    prefix = "query: " * bool(re.search(r"\be5\b", Path(name).name.lower()))  # E5 models were trained with it.
    return Sentences(model, tokenizer, prefix, "first" if first else "mean").eval()
