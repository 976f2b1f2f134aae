"""Training and scoring one cell of `robust.py`."""

import math
import os
import platform
import time
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from robust_sizes import ADVERSARIAL, CONTROL, LONG, RST, STANDARD, XREG

from safeaug import train
from safeaug.image import crop_flip
from safeaug.train import hardware, loop

POLICY = crop_flip()
SCORING = {"steps": 40, "restarts": 5}


def measure(cell, data, device, teacher_weights=None, scoring=SCORING):
    """The cell's result, and its model's weights as arrays. `data` maps "train" and "test" to (images, labels)."""
    device, started = hardware.find_device(device), time.monotonic()
    labeled, unlabeled, (images, labels) = split(cell, data)
    kind, *numbers = cell.network.split("-")
    architecture = {"small": train.Small, "wrn": train.WideResNet}[kind](*map(int, numbers))

    def new():
        with hardware.seeded(cell.seed + 1000 * (teacher_weights is not None), device):
            return architecture.build(images.shape[3], int(labels.max()) + 1).to(device)

    pool = None
    if teacher_weights is not None:
        teacher = new()
        teacher.load_state_dict({name: torch.tensor(value) for name, value in teacher_weights.items()})
        pool = train.pseudo_label(teacher, unlabeled, soft=cell.soft, keep=cell.keep)
    model, objective = new(), objective_for(cell, labeled, pool)
    cosine = (math.cos(math.pi / 2 * step / cell.steps) ** 2 for step in range(cell.steps))
    rates = cosine if cell.as_in_paper else train.Pace(cell.steps)
    loop.train(model, objective, architecture.optimizers(model), rates, cell.seed)
    trained = time.monotonic()

    rows = np.linspace(0, len(labels), min(cell.attacked, len(labels)), endpoint=False, dtype=int)
    if cell.threat == "rotation":
        robust = train.spatial_error(model, images[rows], labels[rows], max_degrees=cell.strength)
    else:
        step_size = 0.01 if cell.as_in_paper else None
        robust = train.robust_error(
            model, images[rows], labels[rows], cell.strength / 255, step_size=step_size, seed=cell.seed, **scoring
        )
    result = {
        "error": train.robust_error(model, images, labels, 0),
        "robust_error": robust,
        "passes": cell.steps * sum(term.size * (3 + _search_passes(term.stages[-1])) for term in objective.terms),
        "weights": objective.weights,
        "training_seconds": round(trained - started, 1),
        "scoring_seconds": round(time.monotonic() - trained, 1),
        "machine": _machine(device),
    }
    return result, {name: value.cpu().numpy() for name, value in model.state_dict().items()}


def split(cell, data):
    """The labeled examples, equally many of each class; the rest of the training images; and what is scored."""
    images, labels = data["train"]
    rows = _balanced(np.arange(len(labels)), labels, np.random.default_rng(12345))
    held, rows = np.sort(rows[: cell.validation]), rows[cell.validation :]
    own, rest = np.split(_balanced(rows, labels, np.random.default_rng(cell.seed)), [cell.labels])
    scored = (images[held], labels[held]) if cell.validation else data["test"]
    return train.Examples(images[own], labels[own]), images[rest], scored


def objective_for(cell, labeled, pool):
    if cell.threat == "rotation":
        attack = train.WorstOf(10, max_degrees=cell.strength)
    else:
        steps = {"step_size": 0.007, "start": 0.45 / cell.strength} if cell.as_in_paper else {}
        attack = train.PGD(cell.strength / 255, replay=True, **steps)
    batch, weight = {"batch_size": cell.batch}, {"unlabeled_weight": cell.unlabeled_weight}
    robust = {"attack": attack, "clean_weight": cell.clean_weight, **batch}
    objective = {
        STANDARD: lambda: train.plain(labeled, POLICY, **batch),
        LONG: lambda: train.plain(labeled, POLICY, **batch),
        CONTROL: lambda: train.anchored(train.plain(labeled, POLICY, **batch), POLICY, pool, **weight, **batch),
        ADVERSARIAL: lambda: train.adversarial(labeled, POLICY, **robust),
        XREG: lambda: train.x_regularized_adversarial(labeled, POLICY, pool, **robust, **weight),
        RST: lambda: train.robust_self_training(labeled, POLICY, pool, **robust, **weight),
    }[cell.method]()
    if not cell.as_in_paper:
        return objective
    size, loss = min(term.size for term in objective.terms), partial(train.cross_entropy, smoothing=0)
    size = size // 2 if cell.method == CONTROL else size
    return train.Objective(tuple(replace(term, size=size, loss=loss) for term in objective.terms))


def _balanced(rows, labels, rng):
    """`rows` shuffled so that the classes take turns."""
    rows, turns = rng.permutation(rows), np.empty(len(rows), int)
    for members in (labels[rows] == label for label in np.unique(labels)):
        turns[members] = np.arange(members.sum())
    return rows[np.argsort(turns, kind="stable")]


def _search_passes(stage):
    return 2 * stage.steps if isinstance(stage, train.PGD) else getattr(stage, "k", 0)


def _machine(device):
    card = torch.cuda.get_device_name(device) if device.type == "cuda" else platform.machine()
    return f"{card}, {os.cpu_count()} cores, torch {torch.__version__}"
