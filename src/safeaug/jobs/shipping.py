"""Which of a probe's fits to ship: the baseline, an average with the extra rows' fits, or a student."""

from typing import Any, NamedTuple, cast

from scipy import sparse

from safeaug.jobs import summaries
from safeaug.jobs.settings import Settings
from safeaug.learners.probe import Probe
from safeaug.linear.blending import METHODS, Fit
from safeaug.linear.problem import Extra
from safeaug.verdicts import exact
from safeaug.verdicts.intervals import HINT

_LEAST_SHARE = 0.02  # If the extra rows' fits get less weight than this, they are dropped.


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
    method = settings.method if settings.method in (("auto",) if pool is None else ("auto", "xreg")) else "plain"
    methods = METHODS if method == "auto" else (method,)
    fit = probe.anchor.blend(extra, pool, methods=methods, penalty=cast(float | None, settings.unlabeled_weight))
    name = "xreg" if fit.shares.get("xreg", 0) >= _LEAST_SHARE else "plain"
    check = checked(probe, fit, name)
    if method == "auto" and settings.policy != "auto":
        check["forced"] = _changes(probe, probe.anchor.plain(extra))
    elif method == "auto" and (fit.shares["baseline"] > 1 - _LEAST_SHARE or check["verdict"] == "hurts"):
        return Chosen(probe, probe.anchor.fit, check, "baseline", False)
    return Chosen(probe, fit, check, name, True)


def self_trained(
    probe: Probe, rival: Chosen, extra: Extra | None, pool: Any, settings: Settings, notes: list[str]
) -> Chosen:
    """A student, or `rival` if the evidence is against it. It takes the `extra` rows as far as `rival` does plainly.

    Classes form clusters among an encoder's vectors, so there a student gets the benefit of the doubt. Among sparse
    counts they hardly do.
    """
    share = rival.fit.shares.get("plain", 0)
    extra = extra._replace(weights=share * extra.weights) if extra and share >= _LEAST_SHARE else None
    student, limit = probe.anchor.self_trained(extra, pool), -HINT if sparse.issparse(pool) else HINT
    if settings.method == "auto" and exact.against(probe, student, rival.fit).lean > limit:
        notes.append("Self-training on the unlabeled texts did not do better on held-out labels, so it was dropped.")
        return rival
    return Chosen(probe, student, checked(probe, student, "self_training"), "self_training", bool(extra))


def checked(probe: Probe, fit: Fit, name: str) -> dict[str, Any]:
    return {"candidate": name, **_changes(probe, fit)}


def _changes(probe: Probe, fit: Fit) -> dict[str, Any]:
    return summaries.changes(exact.against_anchor(probe, fit), exact.metric(probe.data))
