"""All that training changes, as arrays and back, without pickling.

A part is a module, an optimizer, or anything that names its changing attributes in `remembered`. Those hold other
parts, or JSON with tensors and arrays in it. Anything else has no state.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from safeaug.core.errors import InputError
from safeaug.train.objective import Objective

State = dict[str, np.ndarray]


def stages_of(objective: Objective) -> list[Any]:
    """Every stage, with those inside others, and whatever renews a source."""

    def within(holders: Iterable[Any]) -> Iterator[Any]:
        for stage in (stage for holder in holders for stage in getattr(holder, "stages", ())):
            yield from (stage, *within([stage]))

    return [*within(objective.terms), *(term.renew for term in objective.terms if term.renew)]


def capture(parts: Sequence[Any]) -> State:
    """A copy of the state of `parts`."""
    return {f"{place}/{key}": _array(one) for place, part in _walk(parts) for key, one in _state(part).items()}


def restore(parts: Sequence[Any], state: State, device: torch.device) -> None:
    """Give `parts` what `capture` took from their like, or from the first few. Loose tensors go to `device`."""
    try:
        for place, part in _walk(parts):
            if own := {key.removeprefix(f"{place}/"): one for key, one in state.items() if key.startswith(f"{place}/")}:
                _restore(part, own, device)
    except (RuntimeError, ValueError, LookupError) as error:
        raise InputError("the saved weights are not those of this model, so the work cannot go on") from error


def _is_part(value: Any) -> bool:
    return isinstance(value, nn.Module | Optimizer) or hasattr(value, "remembered")


def _walk(parts: Sequence[Any], within: str = "") -> Iterator[tuple[str, Any]]:
    for at, part in enumerate(parts):
        if _is_part(part):
            yield f"{within}{at}", part
            yield from _walk([getattr(part, name) for name in getattr(part, "remembered", ())], f"{within}{at}.")


def _array(values: Tensor | np.ndarray) -> np.ndarray:
    if isinstance(values, Tensor):
        values = (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)
    return np.array(values, order="C")


def _state(part: Any) -> dict[str, Any]:
    if isinstance(part, nn.Module):
        return part.state_dict()
    if isinstance(part, Optimizer):
        return {f"{at}.{key}": one for at, state in part.state_dict()["state"].items() for key, one in state.items()}
    found: dict[str, Any] = {}

    def set_aside(values: Tensor | np.ndarray) -> dict[str, Any]:
        found[key := str(len(found))] = values
        return {"__array__": key, "tensor": isinstance(values, Tensor)}

    plain = {name: value for name in part.remembered if not _is_part(value := getattr(part, name))}
    text = json.dumps(plain, default=set_aside)
    return {**found, "json": np.frombuffer(text.encode(), np.uint8)}


def _restore(part: Any, own: State, device: torch.device) -> None:
    def put_back(value: dict[str, Any]) -> Any:
        if "__array__" not in value:
            return value
        return (
            torch.tensor(own[value["__array__"]], device=device) if value["tensor"] else own[value["__array__"]].copy()
        )

    if isinstance(part, nn.Module):
        part.load_state_dict({key: torch.tensor(one) for key, one in own.items()})
    elif isinstance(part, Optimizer):
        state: dict[int, dict[str, Tensor]] = {}
        weights = [weight for group in part.param_groups for weight in group["params"]]
        for name, values in own.items():
            at, _, key = name.partition(".")
            # A fused optimizer needs its moments laid out in memory as their weights are.
            like, tensor = weights[int(at)].detach(), torch.tensor(values)
            state.setdefault(int(at), {})[key] = like.clone().copy_(tensor) if tensor.shape == like.shape else tensor
        part.load_state_dict({**part.state_dict(), "state": state})
    else:
        vars(part).update(json.loads(own["json"].tobytes(), object_hook=put_back))
