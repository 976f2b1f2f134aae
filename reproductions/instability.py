"""Accuracy, error score and instability on MNIST under cutout, crops, rotations, translations and mixup."""

from dataclasses import dataclass, replace

import image_sets
import numpy as np
import output
import study
from networks import Learner

from safeaug import ensemble_scores, image, train

MAGNITUDES = {"cutout": 0.3, "crop": 0.3, "rotate": 15 / 180, "translate": 0.15}
ROWS = ("none", "cutout", "crop", "rotate", "rotate crop cutout", "rotate translate crop cutout")


@dataclass(frozen=True)
class Cell:
    method: str
    same_class: float | None = None
    seed: int = 0
    models: int = 9
    data: str = "mnist"
    network: str = "mlp-256"
    steps: int = 1500
    batch: int = 256


def measure(cell, context):
    data = context.data(cell.data)
    labeled, _, (images, labels) = image_sets.split(data, 0, cell.seed)
    ops = (image.chain(op, magnitude=MAGNITUDES[op]) for op in cell.method.split() if op in MAGNITUDES)
    objective = train.plain(labeled, sum(ops, image.chain()), batch_size=cell.batch)
    if cell.method == "mixup":
        objective = train.mixed(objective, image.mixup(same_class=cell.same_class))
    votes = []
    for number in range(cell.models):
        learner = Learner(cell.network, data, cell.models * cell.seed + number, context.device)
        learner.train(objective, train.Pace(cell.steps))
        votes.append(learner.predict(images))
    without_each = [ensemble_scores(np.delete(votes, model, 0), labels) for model in range(cell.models)]
    errors = np.sqrt(cell.models - 1) * np.std(without_each, axis=0)
    return {**ensemble_scores(votes, labels)._asdict(), "standard_errors": errors.tolist()}


def report(done, figure):
    def scores(result):
        values = 1 - result["error"], result["error_score"], result["instability"]
        return [
            f"{100 * value:.2f} ± {100 * error:.2f}"
            for value, error in zip(values, result["standard_errors"], strict=True)
        ]

    rows = [
        [cell.method.replace(" ", ", ") + f", same class {cell.same_class}" * (cell.method == "mixup"), *scores(result)]
        for cell, result in done.items()
    ]
    title = "On the test set, %, with the jackknife's standard error over the models"
    output.print_table(title, ["augmentation", "accuracy", "error score", "instability"], rows)


def _size(**settings):
    return [
        [
            *(Cell(row, **settings) for row in ROWS),
            *(Cell("mixup", share, **settings) for share in (0, 0.25, 0.5, 0.75, 1)),
        ]
    ]


def shrunk(cell):
    return replace(cell, models=3, steps=1, batch=4)


SIZES = {"cpu": _size, "cnn": lambda: _size(network="small-32", steps=5000)}


def main(argv=None):
    study.main("instability", __doc__, SIZES, measure, report, shrunk, argv)


if __name__ == "__main__":
    main()
