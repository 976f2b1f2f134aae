"""Four ways to use unlabeled images, beside supervised training with the same augmentation for the same time."""

from dataclasses import dataclass, replace
from functools import partial

import image_sets
import output
import study
from networks import Learner
from study import grouped, of, spread

from safeaug import image, train
from safeaug.core.budget import Clock

SUPERVISED, SELF, PROPAGATION, UDA, FIXMATCH = "supervised", "self-training", "label propagation", "UDA", "FixMatch"
SETS = {
    "cifar10": {"labels": 2500, "seconds": 150},
    "fashion-mnist": {"labels": 1000, "seconds": 120},
    "mnist": {"labels": 250, "seconds": 80, "first": 0.2, "rounds": 3},
}


@dataclass(frozen=True)
class Cell:
    method: str
    data: str
    labels: int
    seed: int
    seconds: float
    network: str = "small-32"
    batch: int = 64
    pool: int = 20_000
    """How many unlabeled images are labelled in a round. Each round takes the next ones."""
    first: float = 0.35
    """The share of the time for supervised training, before the pool is used."""
    rounds: int = 2
    """How often self-training and label propagation label the pool."""
    keep: float = 0.85
    onward: float = 0.3
    """The share of the learning rate after that first phase."""
    validation: int = 0


def measure(cell, context):
    data = context.data(cell.data)
    labeled, unlabeled, scored = image_sets.split(data, cell.labels, cell.seed, cell.validation)
    fill = 120 if cell.data == "cifar10" else 0
    weak = image.crop_flip(flip=cell.data != "mnist", fill=fill)
    policy = image.trivial_augment(fill=fill) + weak
    policy(unlabeled[:1])  # Loads the kernels before the clock starts.
    learner, clock, steps = Learner(cell.network, data, cell.seed, context.device), Clock(cell.seconds), []

    def phase(objective, share, scale=cell.onward):
        pace = train.Pace(10**9, clock.share(share))
        learner.train(objective, pace, scale)
        steps.append(sum(pace.taken))

    phase(train.plain(labeled, policy, batch_size=cell.batch), 1 if cell.method == SUPERVISED else cell.first, 1)
    if cell.method in (UDA, FIXMATCH):
        fitting, recipe = (
            train.plain(labeled, policy, batch_size=cell.batch // 2),
            {UDA: train.uda, FIXMATCH: partial(train.fixmatch, weak=weak)},
        )
        phase(recipe[cell.method](fitting, policy, unlabeled, batch_size=cell.batch), 1)
    for left in range(cell.rounds, 0, -1) if cell.method in (SELF, PROPAGATION) else ():
        part = unlabeled.take(
            range(left * cell.pool, left * cell.pool + min(cell.pool, len(unlabeled))), 0, mode="wrap"
        )
        if cell.method == SELF:
            pool = train.pseudo_label(learner.model, part, keep=cell.keep, layer=getattr(learner.model, "middle", None))
        else:
            pool = train.propagate(learner.model, labeled, part, keep=cell.keep)
        phase(
            train.self_training(labeled, policy, pool, batch_size=cell.batch),
            1 / left,
        )
    return {"seconds": clock.used, "error": learner.error(*scored), "steps": steps}


def report(done, figure):
    groups, rows = grouped(done, "data", "labels", "method"), []
    for (data, labels, method), runs in sorted(groups.items(), key=lambda item: item[0][1]):
        control = groups.get((data, labels, SUPERVISED), {})
        ratios = [runs[seed]["error"] / max(control[seed]["error"], 1e-9) for seed in runs if seed in control]
        seconds = f"{of(runs, 'seconds', 1).max():.0f}"
        rows.append([data, f"{labels:,}", method, len(runs), seconds, spread(of(runs, "error")), spread(ratios, ".2f")])
    output.print_table("Test error, %", ["data", "labels", "method", "seeds", "seconds", "error", "ratio"], rows)


def _size(sets=SETS):
    """Label propagation did best on validation images, so it gets three seeds."""
    seeds = {SUPERVISED: 3, PROPAGATION: 3, SELF: 1, FIXMATCH: 1, UDA: 1}
    cells = [
        Cell(method, data, seed=seed, **own)
        for method in seeds
        for seed in range(seeds[method])
        for data, own in sets.items()
    ]
    return [[replace(cell, first=0.15, onward=0.45) if cell.method in (UDA, FIXMATCH) else cell for cell in cells]]


def shrunk(cell):
    return replace(cell, labels=20, seconds=0.01, batch=4)


SIZES = {
    "cpu": _size,
    "wrn": lambda: _size({"cifar10": {"labels": 4000, "seconds": 4 * 3600, "network": "wrn-28-2", "batch": 448}}),
}


def main(argv=None):
    study.main("semi_supervised", __doc__, SIZES, measure, report, shrunk, argv)


if __name__ == "__main__":
    main()
