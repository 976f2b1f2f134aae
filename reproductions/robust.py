"""Adversarial training on CIFAR-10 at ε = 2/255, and whether X-regularization removes its cost in clean error."""

import hashlib
import os
from dataclasses import replace
from functools import partial

import image_sets
import robust_report
import study
from networks import Learner, cosine
from robust_sizes import ADVERSARIAL, CONTROL, LONG, RST, SIZES, STANDARD, TAUGHT, XREG, shrunk
from safetensors.torch import load_file, save_file

from safeaug import train
from safeaug.image import crop_flip

POLICY = crop_flip()


def measure(cell, context):
    data = context.data(cell.data)
    labeled, unlabeled, scored = image_sets.split(data, cell.labels, cell.seed, cell.validation)
    learner, pool = standard(cell.teacher, context, labeled), None
    objective = objective_for(cell.teacher, labeled, None)
    if cell.method != STANDARD:
        if cell.method in TAUGHT:
            pool = train.pseudo_label(learner.model, unlabeled, soft=cell.soft, keep=cell.keep)
        if not cell.onward:
            learner = Learner(cell.network, data, cell.seed + 1, context.device)
        objective = objective_for(cell, labeled, pool)
        learner.train(objective, rates(cell), cell.onward or 1)
    images, labels = image_sets.spaced(scored, cell.attacked)
    if cell.threat == "rotation":
        robust = train.spatial_error(learner.model, images, labels, max_degrees=cell.strength)
    else:
        options = {"steps": 1, "restarts": 1} if context.smoke else {"step_size": 0.01 if cell.as_in_paper else None}
        robust = train.robust_error(learner.model, images, labels, cell.strength / 255, seed=cell.seed, **options)
    return {
        "error": learner.error(*scored),
        "robust_error": robust,
        "passes": cell.steps * sum(term.size * (3 + _search_passes(term.stages[-1])) for term in objective.terms),
        "weights": objective.weights,
        "seconds": round(learner.seconds, 1),
    }


def standard(cell, context, labeled):
    """The standard model of `cell`, which is trained once for all the cells that need it."""
    learner = Learner(cell.network, context.data(cell.data), cell.seed, context.device)
    path = context.scratch / hashlib.sha256(repr(cell).encode()).hexdigest()
    if path.exists():
        learner.model.load_state_dict(load_file(path))
        learner.seed += 1000
    else:
        learner.train(objective_for(cell, labeled, None), rates(cell))
        unfinished = path.with_suffix(f".{os.getpid()}")
        save_file({name: value.contiguous() for name, value in learner.model.state_dict().items()}, unfinished)
        unfinished.replace(path)
    return learner


def rates(cell):
    return cosine(cell.steps) if cell.as_in_paper else train.Pace(cell.steps)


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


def _search_passes(stage):
    return 2 * stage.steps if isinstance(stage, train.PGD) else getattr(stage, "k", 0)


def main(argv=None):
    study.main("robust", __doc__, SIZES, measure, robust_report.report, shrunk, argv)


if __name__ == "__main__":
    main()
