"""CUDA graphs. An attack on a small network is hundreds of short kernels, and launching them takes longer than they."""

import gc
from collections.abc import Callable, Hashable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    output: Tensor
    addresses: list[int]


_RECORDINGS: WeakKeyDictionary[nn.Module, dict[Hashable, _Recording]] = WeakKeyDictionary()


def replayed(name: Hashable, function: Callable[..., Tensor], model: nn.Module, *inputs: Tensor) -> Tensor:
    """`function(model, *inputs)`, recorded once for each `name`, model, precision and shape, and then replayed.

    A replay sees weights that were updated in place. It runs no Python, so the model must not branch on its input.
    """
    precision = torch.is_autocast_enabled("cuda") and torch.get_autocast_dtype("cuda")
    key = (name, precision, *((tensor.shape, tensor.dtype) for tensor in inputs))
    addresses = [tensor.data_ptr() for tensor in (*model.parameters(), *model.buffers())]
    recordings = _RECORDINGS.setdefault(model, {})
    with torch.cuda.device(inputs[0].device):
        if key not in recordings or recordings[key].addresses != addresses:
            slots, graph, stream = [tensor.clone() for tensor in inputs], torch.cuda.CUDAGraph(), torch.cuda.Stream()
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                function(model, *slots)  # cuDNN and cuBLAS set themselves up on first use, which cannot be recorded.
            gc.collect()  # Freeing a dead model's graph in the middle of a recording would break it.
            with torch.cuda.graph(graph, stream=stream):
                output = function(model, *slots)
            recordings[key] = _Recording(graph, slots, output, addresses)
        recording = recordings[key]
        for slot, tensor in zip(recording.inputs, inputs, strict=True):
            slot.copy_(tensor)
        recording.graph.replay()
        return recording.output.clone()
