"""The cells that `robust.py` measures at each size, headline first."""

from dataclasses import dataclass, replace

from safeaug.train import paper_weight

STANDARD, LONG, CONTROL = "standard", "standard, at full cost", "self-training alone"
ADVERSARIAL, XREG, RST = "adversarial", "X-regularized", "robust self-training"
TAUGHT = (CONTROL, XREG, RST)


@dataclass(frozen=True)
class Cell:
    """Everything that decides one model and its score."""

    method: str
    labels: int
    seed: int
    network: str
    steps: int
    batch: int
    teacher_steps: int
    teacher_batch: int
    attacked: int
    """How many of the scored images are attacked. Clean error is on all of them."""
    unlabeled_weight: float = 1.0
    clean_weight: float = 0.5
    soft: bool = False
    keep: float = 1.0
    onward: float = 0
    """Continue from the standard model at this share of the learning rate; 0 starts afresh."""
    data: str = "cifar10"
    threat: str = "linf"
    strength: float = 2
    """ε in 255ths, or for the threat "rotation" the largest angle in degrees."""
    validation: int = 0
    """Score on this many training images, which nothing trains on, in place of the test images."""
    as_in_paper: bool = False
    """The paper's cosine schedule, attack steps and unsmoothed loss."""

    @property
    def teacher(self):
        """The standard model on the same labels."""
        same = {"method": STANDARD, "steps": self.teacher_steps, "batch": self.teacher_batch, "threat": "linf"}
        return replace(self, **same, strength=2, unlabeled_weight=1.0, clean_weight=0.5, soft=False, keep=1.0, onward=0)


def at_equal_cost(cell, method):
    """`method` with as many passes as the X-regularized `cell`; the control takes as many steps.

    All continue from the same standard model, so its cost is common.
    """
    if method == STANDARD:
        return cell.teacher
    steps = cell.steps if method == CONTROL else round(cell.steps * _passes(cell, XREG) / _passes(cell, method))
    own = cell if method in TAUGHT else replace(cell.teacher, onward=cell.onward, batch=cell.batch)
    return replace(own, method=method, steps=steps, threat=cell.threat, strength=cell.strength)


def _passes(cell, method):
    """Passes through the network in one step, per image of `batch`. An update takes 3, and a step of PGD 2."""
    attacked = 3 + (5 if cell.threat == "rotation" else 10)
    return {LONG: 3, ADVERSARIAL: attacked, RST: attacked, XREG: attacked + 3}[method]


def rounds(base, counts, make=at_equal_cost):
    """The standard models; then the headline rows, the other rows, and the sweeps at the size of `base`."""

    def rows(methods, seeds):
        cases = (
            (replace(base, labels=count, seed=seed), one)
            for seed in range(seeds)
            for count in counts
            for one in methods
        )
        return [make(*case) for case in cases]

    threats = [("linf", 1), ("linf", 3), ("linf", 4), ("rotation", 10), ("rotation", 30)]
    sweeps = [
        replace(make(replace(base, threat=threat, strength=strength), method), threat=threat, strength=strength)
        for threat, strength in threats
        for method in (STANDARD, ADVERSARIAL, XREG)
    ]
    long = [] if base.as_in_paper else rows([LONG], 3)
    return [rows([STANDARD], 3), [*rows([XREG, ADVERSARIAL], 3), *rows([CONTROL, RST], 3), *sweeps, *long]]


_CPU = Cell(
    XREG, 2500, 0, "small-32", 500, 64, teacher_steps=2000, teacher_batch=64, attacked=1000, keep=0.6, onward=0.45
)


def cpu():
    return rounds(_CPU, (1000, 2500, 5000))


def gpu():
    base = replace(_CPU, labels=10_000, network="small-64", steps=600, batch=512, teacher_steps=1500, teacher_batch=512)
    return rounds(base, (2500, 10_000, 25_000))


def pilot():
    """The choices for the other sizes, compared on a part of the training split."""
    base = replace(_CPU, seed=7, validation=5000)
    choices = (
        *({"keep": keep} for keep in (1.0, 0.6, 0.35)),
        {"keep": 1.0, "clean_weight": 0.1},
        {"keep": 1.0, "clean_weight": 0.1, "unlabeled_weight": 2.0, "soft": True},
        {"clean_weight": 0.25, "unlabeled_weight": 2.0, "steps": 1000},
    )
    return [[base.teacher], [at_equal_cost(base, ADVERSARIAL), *(replace(base, **choice) for choice in choices)]]


def paper():
    """200 epochs of 50,000 draws in batches of 256; the standard model makes 200 passes over its labels."""

    def make(cell, method):
        cell = replace(cell, teacher_steps=200 * cell.labels // 128)
        if method == STANDARD:
            return cell.teacher
        batch = 512 if method in (ADVERSARIAL, RST) else 256  # Here an image and its attacked copy count as two.
        weight = 1.0 if method == RST else paper_weight(cell.labels / 50_000)
        return replace(cell, method=method, batch=batch, unlabeled_weight=weight)

    base = Cell(XREG, 10_000, 0, "wrn-40-2", 200 * 50_000 // 256, 256, 0, 128, attacked=10_000, as_in_paper=True)
    return rounds(base, (5000, 10_000, 25_000), make)


def shrunk(cell):
    """`cell` with almost no work, to see that it runs."""
    counts = {"labels": 10, "validation": min(cell.validation, 10), "attacked": 1}
    return replace(cell, **counts, steps=1, batch=4, teacher_steps=1, teacher_batch=4)


SIZES = {"cpu": cpu, "gpu": gpu, "pilot": pilot, "paper": paper}
