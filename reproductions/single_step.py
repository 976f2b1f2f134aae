"""Single-step adversarial training beside ten steps of PGD, and the attack that scores them beside torchattacks'.

The peer pins old libraries that it does not need here: `pip install --no-deps torchattacks`.
"""

import time
from dataclasses import dataclass, replace

import image_sets
import output
import study
import torch
from networks import Learner
from study import grouped, of, spread

from safeaug import train
from safeaug.image import crop_flip
from safeaug.train import hardware

PGD, SINGLE, TRADES, PEER = "PGD-10", "N-FGSM", "TRADES", "N-FGSM, and the peer's attack"
STANDARD = "standard, and the peer's attack"


@dataclass(frozen=True)
class Cell:
    method: str
    seed: int
    levels: float = 2
    """ε in 255ths."""
    data: str = "cifar10"
    labels: int = 10_000
    network: str = "small-32"
    steps: int = 800
    batch: int = 64
    attacked: int = 1000
    attack_steps: int = 40


def measure(cell, context):
    data, epsilon = context.data(cell.data), cell.levels / 255
    labeled, _, scored = image_sets.split(data, cell.labels, cell.seed)
    learner, rates = Learner(cell.network, data, cell.seed, context.device), train.Pace(cell.steps)
    guard = train.CollapseGuard(learner.model, labeled.inputs[:128], labeled.targets[:128], epsilon)
    if cell.method == STANDARD:
        objective = train.plain(labeled, crop_flip(), batch_size=cell.batch)
    elif cell.method == TRADES:
        objective = train.trades(labeled, crop_flip(), train.PGD(epsilon, replay=True), batch_size=2 * cell.batch)
    else:
        attack = train.PGD(epsilon, replay=True) if cell.method == PGD else train.NFGSM(epsilon)
        objective = train.adversarial(labeled, crop_flip(), attack, clean_weight=0, batch_size=cell.batch)
    learner.train(objective, guard.watch(rates) if cell.method in (SINGLE, PEER) else rates)
    result = {"error": learner.error(*scored), "seconds": learner.seconds, "stopped_at": guard.stopped_at}
    attacks = {"robust": train.robust_error, **({"peer": peer_error} if cell.method in (PEER, STANDARD) else {})}
    for name, attack in attacks.items():
        started = time.monotonic()
        error = attack(learner.model, *image_sets.spaced(scored, cell.attacked), epsilon, steps=cell.attack_steps)
        result |= {f"{name}_error": error, f"{name}_seconds": time.monotonic() - started}
    return result


def peer_error(model, images, labels, epsilon, steps):
    """Five restarts by MultiAttack, which drops broken images between them, on images that start out right."""
    import torchattacks

    device, right = hardware.device_of(model), 0
    attack = torchattacks.MultiAttack([torchattacks.PGD(model, epsilon, epsilon / 4, steps) for _ in range(5)])
    images, truth = hardware.as_input(images, device), torch.tensor(labels, device=device)
    with hardware.frozen(model), hardware.seeded(0, device):
        alive = model(images).argmax(1) == truth
        size = 64 if device.type == "cpu" else 1024
        for batch, targets in zip(images[alive].split(size), truth[alive].split(size), strict=True):
            right += int((model(attack(batch, targets)).argmax(1) == targets).sum()) if len(targets) else 0
    return 1 - right / len(labels)


def report(done, figure):
    rows = [
        [
            f"{levels:g}/255",
            method.partition(",")[0],
            len(runs),
            *(spread(of(runs, key)) for key in ("error", "robust_error")),
            spread(of(runs, "seconds", 1), ".0f"),
            sum(run["stopped_at"] is not None for run in runs.values()),
        ]
        for (levels, method), runs in grouped(done, "levels", "method").items()
    ]
    output.print_table("Test error, %", ["ε", "training", "seeds", "clean", "robust", "seconds", "collapses"], rows)
    rows = []
    for (method,), runs in grouped({cell: one for cell, one in done.items() if "peer_error" in one}, "method").items():
        ours, theirs = (of(runs, f"{name}_seconds", 1) for name in ("robust", "peer"))
        errors = (spread(of(runs, f"{name}_error")) for name in ("robust", "peer"))
        rows.append(
            [
                method.partition(",")[0],
                *errors,
                f"{ours.mean():.1f}",
                f"{theirs.mean():.1f}",
                spread(ours / theirs, ".2f"),
            ]
        )
    header = ["model", "safeaug, %", "torchattacks, %", "safeaug, s", "torchattacks, s", "ratio"]
    output.print_table("The error that PGD finds, and its time", header, rows)


def _size(**settings):
    cells = [Cell(method, seed, **settings) for seed in range(3) for method in (PGD, PEER, STANDARD)]
    return [[*cells, Cell(TRADES, 0, **settings), *(Cell(method, 0, 8, **settings) for method in (PGD, SINGLE))]]


def shrunk(cell):
    return replace(cell, labels=10, steps=1, batch=4, attacked=4, attack_steps=1)


SIZES = {"cpu": _size, "wrn": lambda: _size(labels=0, network="wrn-28-10", steps=30 * 391, batch=128, attacked=10_000)}


def main(argv=None):
    study.main("single_step", __doc__, SIZES, measure, report, shrunk, argv)


if __name__ == "__main__":
    main()
