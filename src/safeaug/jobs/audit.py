"""The audit alone: verdicts, a suggested policy and a report, but no model."""

from collections.abc import Sequence
from typing import Any

from safeaug.core.budget import Clock, Journal, parse_budget
from safeaug.jobs.job import Given, Job
from safeaug.jobs.modalities import modality_of
from safeaug.jobs.options import check_ops, check_seed, check_size, data_name, whole_number
from safeaug.jobs.outputs import Place, run_folder
from safeaug.jobs.progress import progress_bar
from safeaug.jobs.run import Run, load
from safeaug.jobs.settings import Settings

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
    with run_folder(out, data_name(data)) as folder, progress_bar(clock, progress) as announce:
        job = Job(settings, modality, Given(data, extra=extra, scoring=False), device, clock, Journal(), announce)

        from safeaug.jobs.learning import choose_learning
        from safeaug.jobs.summaries import audit_summary
        from safeaug.jobs.writing import write_run

        learning, choice = choose_learning(job)
        before = clock.used
        found, policy = learning.audit(clock.share(_SHARE))
        result = {**audit_summary(found, before=before, share=_SHARE), "choice": choice}
        write_run(folder, job, learning.inputs, result, policy)
    return load(folder)
