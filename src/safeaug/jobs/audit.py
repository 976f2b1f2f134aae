"""The audit alone: verdicts, a suggested policy and a report, but no model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from safeaug.core.budget import Clock, parse_budget
from safeaug.core.paths import Place
from safeaug.jobs.job import Given, Job
from safeaug.jobs.options import check_ops, check_seed, check_size, whole_number
from safeaug.jobs.recognising import modality_of
from safeaug.jobs.run import Run, load
from safeaug.jobs.settings import Settings
from safeaug.jobs.sitting import carry_out

_SHARE = 0.97  # The rest is for the report.


def audit(
    data: Any,
    *,
    ops: str | Sequence[str] | None = None,
    extra: Any = None,
    target: str | None = None,
    group: str | None = None,
    task: str = "auto",
    text: str | None = None,
    protect: str | Sequence[str] | None = None,
    synonyms: Place | None = None,
    vectors: Place | None = None,
    masked_model: Place | None = None,
    out: Place | None = None,
    seed: int = 0,
    budget: str | float = "5m",
    model: Any = "auto",
    device: str = "auto",
    size: int | None = None,
    ensemble: int | None = None,
    resume: bool = False,
    progress: bool = False,
) -> Run:
    """Say which of `ops` help or hurt `model` on `data`. An op is "name", or "name:magnitude" for another magnitude.

    The options are those of `fit`. A test split in `data` is never read. The verdicts are in the run's `verdicts`.
    With an `ensemble` of so many seeds, each also has an error score and an instability.
    """
    clock = Clock(parse_budget(budget))
    words = {"protect": protect, "synonyms": synonyms, "vectors": vectors, "masked_model": masked_model}
    reading = dict[str, Any](target=target, group=group, text=text, **words)
    modality = modality_of(data, **reading)
    settings = Settings(
        seed=check_seed(seed),
        model=model,
        ops=check_ops(modality, ops),
        size=check_size(size),
        **reading,
        task=str(task).lower(),
        ensemble=None if ensemble is None else whole_number("the ensemble's size", ensemble, 2, 100),
    )
    manner = dict[str, Any](out=out, device=device, resume=resume, progress=progress)
    return load(carry_out(_run, settings, modality, Given(data, extra=extra, scoring=False), clock, **manner))


def _run(job: Job, folder: Path) -> None:
    from safeaug.jobs.learning import choose_learning
    from safeaug.jobs.summaries import audit_summary
    from safeaug.jobs.writing import write_run

    learning, choice = choose_learning(job)
    job.check_fingerprint(learning.inputs, None)
    before = job.clock.used
    found, policy = learning.audit(job.clock.share(_SHARE))
    result = {**audit_summary(found, before=before, share=_SHARE), "choice": choice}
    write_run(folder, job, learning.inputs, result, policy)
