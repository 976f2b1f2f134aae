"""Training in several processes. Each takes a part of every batch, and together they take the step that one would."""

import atexit
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.overrides import TorchFunctionMode

from safeaug.core.team import ALONE, Team, team, working


@contextmanager
def together(device: str = "auto") -> Iterator[Team]:
    """Within this, `loop.train` shares each batch with the other processes that `torchrun` or Accelerate started."""
    # Trying the device now would open the first GPU in every process, before each has been given its own.
    with working(crew := _join(cpu=str(device).startswith("cpu") or not torch.cuda.is_available())):
        yield crew


@cache
def _join(*, cpu: bool) -> Team:
    from accelerate import PartialState

    state = PartialState(cpu=cpu)
    if state.num_processes == 1:
        return ALONE
    _host_group()
    atexit.register(_leave)
    return Team(state.process_index, state.num_processes, _gather)


@cache
def _host_group() -> Any:
    """Agreeing goes over the host, so that it never waits for a GPU."""
    return distributed.new_group(backend="gloo")


def _leave() -> None:
    """Stop gloo's threads. One that frees a tensor while Python shuts down aborts the process."""
    _host_group.cache_clear()
    if distributed.is_initialized():
        distributed.destroy_process_group()


def _gather(given: bytes) -> list[bytes]:
    """As torch's `all_gather_object`, which would unpickle what came over the network."""

    def everyone(mine: Tensor) -> list[Tensor]:
        parts = [torch.empty_like(mine) for _ in range(_host_group().size())]
        distributed.all_gather(parts, mine, _host_group())
        return parts

    sizes = [int(size) for size in everyone(torch.tensor([len(given)]))]
    parts = everyone(torch.frombuffer(bytearray(given.ljust(1 + max(sizes))), dtype=torch.uint8))
    return [part[:size].numpy().tobytes() for part, size in zip(parts, sizes, strict=True)]


class _Total(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, values: Tensor) -> Tensor:
        distributed.all_reduce(values := values.clone(memory_format=torch.contiguous_format))
        return values

    @staticmethod
    def backward(_: Any, gradient: Tensor) -> Tensor:
        return _Total.apply(gradient)


def total(values: Tensor) -> Tensor:
    """The sum of every process's `values`."""
    return values if team().size == 1 else _Total.apply(values)


def mean(values: Tensor) -> Tensor:
    return values if team().size == 1 else total(values) / team().size


def average_gradients(model: nn.Module) -> None:
    if team().size > 1:
        gradients = [weight.grad for weight in model.parameters() if weight.grad is not None]
        means = mean(torch.cat([gradient.flatten() for gradient in gradients]))
        for gradient, part in zip(gradients, means.split([one.numel() for one in gradients]), strict=True):
            gradient.copy_(part.view(gradient.shape))


def whole_batch_norm() -> AbstractContextManager:
    """Batch norms use the statistics of every process's part. Unlike `nn.SyncBatchNorm`, this works on a CPU too."""
    return nullcontext() if team().size == 1 else _WholeBatchNorm()


class _WholeBatchNorm(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable, types: Any, args: Sequence = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        shared = func is nn.functional.batch_norm and kwargs and kwargs["training"]
        return (_batch_norm if shared else func)(*args, **kwargs or {})


def _batch_norm(
    inputs: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Tensor:
    values = inputs.float().movedim(1, -1)
    spread, centre = (one.double() for one in torch.var_mean(values.flatten(0, -2), 0, correction=0))
    count, first, second = total(values[..., 0].numel() * torch.stack([centre**0, centre, spread + centre**2]))
    centre = first / count
    spread = second / count - centre**2
    if running_mean is not None and running_var is not None:
        running_mean.lerp_(centre.detach().to(running_mean), momentum)
        running_var.lerp_((spread * count / (count - 1)).detach().to(running_var), momentum)
    scale = (spread + eps).rsqrt() * (1 if weight is None else weight)
    shift = (0 if bias is None else bias) - centre * scale
    return torch.addcmul(shift.float(), values, scale.float()).movedim(-1, 1).to(inputs.dtype)
