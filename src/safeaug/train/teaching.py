"""A teacher's labels for unlabeled inputs."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn

from safeaug.core.errors import InputError
from safeaug.core.stream import select
from safeaug.train.loop import logits
from safeaug.train.models import SmallCNN
from safeaug.train.neighbours import propagate_labels, smooth_over_neighbours
from safeaug.train.objective import Examples

_BLOCK = 20_000  # Neighbours are sought within blocks, so that the cost is linear in the pool.
_MOST_LEAN = 1.6


def pseudo_label(
    teacher: nn.Module,
    inputs: Any,
    *,
    soft: bool = False,
    keep: float = 1.0,
    layer: nn.Module | None = None,
    proportions: np.ndarray | None = None,
) -> Examples:
    """`inputs` with the teacher's most likely class, or with its probabilities if `soft`.

    Only the surest share `keep` of each predicted class stays; one threshold for all would starve the hard classes.
    `layer`, a convolutional part of the teacher, says which inputs are neighbours; see `smooth_over_neighbours`.
    `proportions` are those that the classes are thought to have; see `balanced`.
    """
    if layer is None:
        probabilities = softmax(logits(teacher, inputs), axis=1)
    else:
        probabilities = _in_blocks(lambda block: smooth_over_neighbours(*observe(teacher, block, layer)), inputs)
    return _surest(inputs, probabilities if proportions is None else balanced(probabilities, proportions), soft, keep)


def balanced(probabilities: np.ndarray, proportions: np.ndarray) -> np.ndarray:
    """Rescale each class's probabilities until the guesses have about those `proportions` (Sinkhorn's iteration).

    A teacher's lean towards some classes grows with each round of self-training. But if any class is far from its
    proportion, it is likelier that the pool itself differs, and nothing changes.
    """
    ratios = np.bincount(probabilities.argmax(1), minlength=len(proportions)) / len(probabilities) / proportions
    if np.abs(np.log(ratios + 1e-9)).max() > np.log(_MOST_LEAN):
        return probabilities
    sharp, scales = np.square(probabilities, dtype=np.float64), np.ones(len(proportions))
    for _ in range(20):
        scales = proportions / (sharp.T @ (1 / (sharp @ scales)))
    scaled = probabilities * np.sqrt(scales / scales.max()).astype(np.float32)
    return scaled / scaled.sum(1, keepdims=True)


def propagate(
    teacher: nn.Module,
    labeled: Examples,
    inputs: Any,
    *,
    soft: bool = False,
    keep: float = 1.0,
    layer: nn.Module | None = None,
    **options: Any,
) -> Examples:
    """As `pseudo_label`, but the labels spread from `labeled` through the teacher's features (Iscen et al. 2019).

    The features are the outputs of `layer`, or the inputs of the last linear layer to run, or else the logits.
    `options` are those of `propagate_labels`. Inputs that no label reaches are left out.
    """
    known = slice(None, None, -(-len(labeled.targets) // _BLOCK))
    features = observe(teacher, labeled.inputs[known], layer)[1]

    def spread(block: Any) -> np.ndarray:
        return propagate_labels(features, labeled.targets[known], observe(teacher, block, layer)[1], **options)

    return _surest(inputs, _in_blocks(spread, inputs), soft, keep)


def _in_blocks(label: Callable[[Any], np.ndarray], inputs: Any) -> np.ndarray:
    blocks = -(-len(inputs) // _BLOCK)
    parts = [label(select(inputs, np.arange(at, len(inputs), blocks))) for at in range(blocks)]
    probabilities = np.empty((len(inputs), parts[0].shape[1]), dtype=np.float32)
    for at, part in enumerate(parts):
        probabilities[at::blocks] = part
    return probabilities


def _surest(inputs: Any, probabilities: np.ndarray, soft: bool, keep: float) -> Examples:
    if not 0 < keep <= 1:
        raise InputError(f"keep is a share above 0 and at most 1, got {keep!r}")
    guesses, confidence = probabilities.argmax(1), probabilities.max(1)
    targets, surest = probabilities if soft else guesses, confidence != 0
    if not surest.any():
        raise InputError("no label reaches any unlabeled input, since they are unlike all the labelled ones")
    for members in (surest & (guesses == guess) for guess in np.unique(guesses[surest]) if keep < 1):
        surest[members] = confidence[members] >= np.quantile(confidence[members], 1 - keep)
    return Examples(inputs, targets) if surest.all() else Examples(select(inputs, surest), targets[surest])


def middle_of(model: nn.Module) -> nn.Module | None:
    """The layer that best tells which inputs are alike, if one is known."""
    return model.middle if isinstance(model, SmallCNN) else None


def observe(teacher: nn.Module, inputs: Any, layer: nn.Module | None = None) -> tuple[np.ndarray, Tensor]:
    """The teacher's probabilities and features. Maps are pooled to 3 × 3, which keeps their rough layout."""
    batches: list[Tensor] = []
    latest: list[Tensor] = []

    def note(_: nn.Module, given: tuple[Tensor, ...], out: Tensor) -> None:
        latest[:] = [given[0] if layer is None else out]

    def record(_: nn.Module, given: Any, out: Tensor) -> None:
        maps = latest.pop() if latest else out
        maps = maps if maps.ndim in (2, 4) and len(maps) == len(out) else out  # Those of tokens vary in number.
        batches.append(nn.functional.adaptive_avg_pool2d(maps, 3) if maps.ndim == 4 else maps)

    watched = [one for one in teacher.modules() if isinstance(one, nn.Linear)] if layer is None else [layer]
    with ExitStack() as hooks:
        for module, hook in (*((one, note) for one in watched), (teacher, record)):
            hooks.enter_context(module.register_forward_hook(hook))
        probabilities = softmax(logits(teacher, inputs), axis=1)
    return probabilities, torch.cat(batches).flatten(1).float()
