"""Which of a probe's fits to ship: the baseline, an average with the extra rows' fits, or a student."""

from typing import Any, NamedTuple, cast

from scipy import sparse

from safeaug.jobs import summaries
from safeaug.jobs.job import Job
from safeaug.jobs.settings import Settings
from safeaug.learners.probe import Probe
from safeaug.linear.blending import METHODS, Fit
from safeaug.linear.problem import Extra
from safeaug.linear.students import POOL_WEIGHT
from safeaug.verdicts import exact
from safeaug.verdicts.intervals import HINT

_LEAST_SHARE = 0.02  # If the extra rows' fits get less weight than this, they are dropped.
_TABLE_WEIGHTS = POOL_WEIGHT, POOL_WEIGHT / 4


class Chosen(NamedTuple):
    """A probe's fit to ship, its check against the baseline, its name, and whether the extra rows had a part in it."""

    probe: Probe
    fit: Fit
    check: dict[str, Any] | None
    name: str
    augmented: bool


def blended(probe: Probe, extra: Extra | None, pool: Any, settings: Settings) -> Chosen:
    if extra is None:
        return Chosen(probe, probe.anchor.fit, None, "baseline", False)
    possible = ("auto",) if pool is None else ("auto", "xreg")
    method = settings.method if settings.method in possible else "plain"
    methods = METHODS if method == "auto" else (method,)
    fit = probe.anchor.blend(extra, pool, methods=methods, penalty=cast(float | None, settings.unlabeled_weight))
    name = "xreg" if fit.shares.get("xreg", 0) >= _LEAST_SHARE else "plain"
    check = checked(probe, fit, name)
    if method == "auto" and settings.policy != "auto":
        check["forced"] = _changes(probe, probe.anchor.plain(extra))
    elif method == "auto" and (fit.shares["baseline"] > 1 - _LEAST_SHARE or check["verdict"] == "hurts"):
        return Chosen(probe, probe.anchor.fit, check, "baseline", False)
    return Chosen(probe, fit, check, name, True)


def self_trained(probe: Probe, rival: Chosen, extra: Extra | None, pool: Any, job: Job) -> Chosen:
    """The mean of `rival` and a student, or `rival` if the evidence is against that.

    The student takes the `extra` rows as far as `rival` does plainly. Alone it gains no more than the mean does, and
    loses three times as much to a skewed pool. Classes form clusters among an encoder's features, so there the mean
    gets the benefit of the doubt. Among sparse counts or a table's columns they often do not, and a heavy pool
    draws a table's student astray, so a lighter one competes.
    """
    examples = f"unlabeled {job.modality.noun}"
    job.announce(f"Self-training on the {examples}")
    share = rival.fit.shares.get("plain", 0)
    extra = extra._replace(weights=share * extra.weights) if extra and share >= _LEAST_SHARE else None
    table = job.modality.name == "table"
    students = (probe.anchor.self_trained(extra, pool, one) for one in (_TABLE_WEIGHTS if table else [POOL_WEIGHT]))
    means = (_mean(rival.fit, student) for student in students)
    mean = min(means, key=lambda one: exact.against(probe, one, rival.fit).change.value)
    limit = -HINT if table or sparse.issparse(pool) else HINT
    if job.settings.method == "auto" and exact.against(probe, mean, rival.fit).lean > limit:
        job.notes.append(f"Self-training on the {examples} did not do better on held-out labels, so it was dropped.")
        return rival
    name = f"{rival.name}+self_training" if rival.augmented else "self_training"
    return Chosen(probe, mean, checked(probe, mean, name), name, rival.augmented)


def checked(probe: Probe, fit: Fit, name: str) -> dict[str, Any]:
    return {"candidate": name, **_changes(probe, fit)}


def _mean(first: Fit, second: Fit) -> Fit:
    shares = {name: share / 2 for name, share in (first.shares | second.shares).items()}
    return Fit((first.theta + second.theta) / 2, (first.held_out + second.held_out) / 2, shares)


def _changes(probe: Probe, fit: Fit) -> dict[str, Any]:
    return summaries.changes(exact.against(probe, fit, probe.anchor.fit), exact.metric(probe.data))
