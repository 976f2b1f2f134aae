"""Uncertainty-based sampling beside a random choice among the same candidates, and beside RandAugment."""

from dataclasses import dataclass, replace
from functools import partial

import image_sets
import output
import study
from networks import Learner, cosine
from study import grouped, of, spread

from safeaug import image, train
from safeaug.core.budget import Clock

DEFAULT, RAND = "crop, flip and cutout", "RandAugment"
RULES = HIGHEST, PROPORTIONAL, RANDOM = "highest", "proportional", "random"
MIXES = {"those and mixup": image.mixup(), "those and CutMix": image.cutmix()}


@dataclass(frozen=True)
class Cell:
    method: str
    seed: int
    length: int = 2
    candidates: int = 4
    kept: int = 1
    equal_time: bool = False
    """Train for as long as sampling by the highest loss took, in place of `steps`."""
    data: str = "cifar10"
    labels: int = 1000
    network: str = "small-32"
    steps: int = 1200
    batch: int = 64
    rand_ops: int = 2
    rand_level: int = 9


def measure(cell, context):
    data = context.data(cell.data)
    labeled, _, scored = image_sets.split(data, cell.labels, cell.seed)
    crop = image.chain("resized_crop", magnitude=1) + image.chain("hflip", probability=0.5)
    usual = crop if cell.data == "imagenet" else image.crop_flip() + image.chain("cutout", magnitude=(0, 0.5))
    first = {
        **dict.fromkeys(RULES, image.random_ops(length=cell.length)),
        RAND: image.rand_augment(cell.rand_ops, cell.rand_level / 30),
    }.get(cell.method, image.chain())
    objective = train.plain(labeled, replace(first + usual, fill=120), batch_size=cell.batch)
    if cell.method in MIXES:
        objective = train.mixed(objective, MIXES[cell.method])
    if cell.method in RULES:
        objective = train.mixed(objective, image.mixup(probability=0.5))
        objective = train.uncertainty_sampling(objective, candidates=cell.candidates, kept=cell.kept, rule=cell.method)
    learner, pace = Learner(cell.network, data, cell.seed, context.device), train.Pace(cell.steps)
    if cell.equal_time:
        seconds = context.saved(Cell)[replace(cell, method=HIGHEST, equal_time=False)]["seconds"]
        pace = train.Pace(100 * cell.steps, Clock(seconds))
    paced = cell.equal_time or cell.network.startswith("small")
    learner.train(objective, pace if paced else cosine(cell.steps))
    return {"error": learner.error(*scored), "seconds": learner.seconds, "steps": sum(pace.taken) or cell.steps}


def report(done, figure):
    rows = [
        [
            "time" if timed else "steps",
            method,
            *([length, count, kept] if method in RULES else "   "),
            len(runs),
            f"{of(runs, 'steps', 1).mean():,.0f}",
            f"{of(runs, 'seconds', 1).mean():.0f}",
            spread(of(runs, "error")),
        ]
        for (timed, method, length, count, kept), runs in grouped(
            done, "equal_time", "method", "length", "candidates", "kept"
        ).items()
    ]
    output.print_table("Test error, %", ["equal", "method", "L", "C", "S", "seeds", "steps", "seconds", "error"], rows)


def _size(**settings):
    cell = partial(Cell, **settings)
    first = [cell(method, seed) for seed in range(3) for method in (HIGHEST, PROPORTIONAL, RANDOM, RAND)]
    timed = [cell(method, seed, equal_time=True) for seed in range(3) for method in (RANDOM, RAND)]
    plain = [cell(method, seed) for seed in range(3) for method in (DEFAULT, *MIXES)]
    more = [cell(method, 0, candidates=8, kept=4) for method in (HIGHEST, RANDOM)]
    return [first, [*timed, *more, *(cell(HIGHEST, 0, length) for length in (1, 3)), *plain]]


def shrunk(cell):
    return replace(cell, labels=10, steps=1, batch=2)


_WRN = {"labels": 0, "network": "wrn-28-10", "steps": 200 * 391, "batch": 128}
SIZES = {
    "cpu": _size,
    "wrn-cifar10": partial(_size, **_WRN, rand_ops=3, rand_level=5),
    "wrn-cifar100": partial(_size, **_WRN, data="cifar100", rand_level=14),
    "pyramid-cifar10": partial(_size, labels=0, network="pyramid-272-200", steps=1800 * 782, batch=64),
    "resnet-imagenet": partial(_size, data="imagenet", labels=0, network="resnet-50", steps=270 * 5005, batch=256),
}


def main(argv=None):
    study.main("sampling", __doc__, SIZES, measure, report, shrunk, argv)


if __name__ == "__main__":
    main()
