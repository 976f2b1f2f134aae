"""The cells that `robust.py` measures at each size, headline first."""

from dataclasses import dataclass, replace

from safeaug.train import paper_weight

STANDARD, LONG, CONTROL = "standard", "standard, at full cost", "self-training alone"
ADVERSARIAL, XREG, RST = "adversarial", "X-regularized", "robust self-training"
TAUGHT = (CONTROL, XREG, RST)

# Passes through the network in one step, per image of `batch`. An update takes 3, and a step of PGD 2.
_PASSES = {STANDARD: 3, LONG: 3, CONTROL: 6, ADVERSARIAL: 13, XREG: 16, RST: 13}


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
        return replace(self, **same, strength=2, unlabeled_weight=1.0, clean_weight=0.5, soft=False, keep=1.0)


def at_equal_cost(cell, method, **options):
    """`method` with as many passes as the X-regularized `cell` and its teacher; the control takes as many steps."""
    if method == STANDARD:
        return replace(cell.teacher, **options)
    teacher = cell.teacher_steps * cell.teacher_batch * _PASSES[STANDARD]
    passes = cell.steps * cell.batch * _PASSES[XREG] + teacher * (method not in TAUGHT)
    steps = cell.steps if method == CONTROL else passes // (cell.batch * _PASSES[method])
    options = options if method == XREG else {"clean_weight": 0.5, **options}
    return replace(cell if method in TAUGHT else cell.teacher, method=method, steps=steps, batch=cell.batch, **options)


def table(base, counts, make=at_equal_cost):
    stages = [((STANDARD, ADVERSARIAL, XREG), 3), ((CONTROL, RST), 3), ((LONG,), 1)]
    return [
        make(replace(base, labels=count, seed=seed), method)
        for methods, seeds in stages
        for seed in range(seeds)
        for method in methods
        for count in counts
    ]


def sweeps(base, make=at_equal_cost):
    threats = [("linf", 1), ("linf", 3), ("linf", 4), ("rotation", 10), ("rotation", 20), ("rotation", 30)]
    return [
        replace(make(base, method), threat=threat, strength=strength)
        for threat, strength in threats
        for method in (STANDARD, ADVERSARIAL, XREG)
    ]


def cpu():
    base = Cell(XREG, 2500, 0, "small-32", 1200, 128, teacher_steps=2400, teacher_batch=64, attacked=1000)
    return table(base, (1000, 2500, 10_000)), sweeps(base)


def gpu():
    base = Cell(XREG, 10_000, 0, "small-64", 1200, 512, teacher_steps=2000, teacher_batch=512, attacked=5000)
    return table(base, (2500, 10_000, 25_000)), sweeps(base)


def pilot():
    """The choices for `gpu`, compared on a part of the training split."""
    base = Cell(XREG, 2500, 0, "small-64", 400, 512, teacher_steps=700, teacher_batch=512, attacked=2000)
    ends = [replace(base, labels=count, validation=5000) for count in (2500, 25_000)]
    choices = ({}, {"clean_weight": 0.1}, {"clean_weight": 0.1, "keep": 0.7}, {"unlabeled_weight": 3.0})
    others = [at_equal_cost(cell, method) for method in (STANDARD, ADVERSARIAL) for cell in ends]
    return others + [replace(cell, **choice) for choice in choices for cell in ends], []


def paper():
    """200 epochs of 50,000 draws in batches of 256; the standard model makes 200 passes over its labels."""

    def make(cell, method):
        cell = replace(cell, teacher_steps=200 * cell.labels // 128)
        if method == STANDARD:
            return cell.teacher
        batch = 512 if method in (ADVERSARIAL, RST) else 256  # Here an image and its attacked copy count as two.
        return replace(cell, method=method, batch=batch, unlabeled_weight=paper_weight(cell.labels / 50_000))

    base = Cell(XREG, 10_000, 0, "wrn-40-2", 200 * 50_000 // 256, 256, 0, 128, attacked=10_000, as_in_paper=True)
    return [cell for cell in table(base, (5000, 10_000, 25_000), make) if cell.method != LONG], sweeps(base, make)


def shrunk(cell):
    """`cell` with almost no work, to see that it runs."""
    counts = {"labels": max(10, cell.labels // 500), "validation": min(cell.validation, 10), "attacked": 2}
    return replace(cell, **counts, steps=1, batch=4, teacher_steps=1, teacher_batch=4)


SIZES = {"cpu": cpu, "gpu": gpu, "pilot": pilot, "paper": paper}
