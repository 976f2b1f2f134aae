"""The audit alone: verdicts, a suggested policy and a report, but no model."""

from collections.abc import Sequence
from typing import Any

from safeaug.core.budget import Clock, Journal, parse_budget
from safeaug.image.read import locate
from safeaug.image.trials import trials
from safeaug.jobs.options import check_seed, check_size, data_name, policy_for
from safeaug.jobs.outputs import Place, run_folder
from safeaug.jobs.progress import progress_bar
from safeaug.jobs.run import Run, load

_SHARE = 0.97  # The rest is for the report.


def audit(
    data: Any,
    *,
    ops: str | Sequence[str] | None = None,
    target: str | None = None,
    out: Place | None = None,
    seed: int = 0,
    budget: str | float = "5m",
    model: Any = "auto",
    device: str = "auto",
    size: int | None = None,
    progress: bool = False,
) -> Run:
    """Say which of `ops` help or hurt `model` on `data`. An op is "name", or "name:magnitude" for another magnitude.

    The options are those of `fit`. A test split in `data` is never read. The verdicts are in the run's `verdicts`.
    """
    clock, chosen, seed, size = Clock(parse_budget(budget)), trials(ops), check_seed(seed), check_size(size)
    with run_folder(out, data_name(data)) as folder, progress_bar(clock, progress) as announce:
        announce("Reading the data")
        catalogue = locate(data, target=target)

        # These import torch, which the budget has to cover.
        from safeaug.jobs.networks import network_for
        from safeaug.jobs.summaries import audit_summary
        from safeaug.jobs.writing import write_run
        from safeaug.verdicts import audit as arms
        from safeaug.verdicts.choose import choose_policy

        notes = list(catalogue.notes)
        network, labeled = network_for(catalogue, model, size, device, notes)
        examples, before = labeled.data, clock.used
        blank, share = policy_for(examples.inputs, "none"), clock.share(_SHARE)
        found = arms.audit(
            network.auditor(),
            examples,
            chosen,
            blank=blank,
            seed=seed,
            clock=share,
            journal=Journal(),
            announce=announce,
        )
        result = {
            "classes": list(examples.classes),
            **audit_summary(found, before=before, share=_SHARE),
            "data": {"name": data_name(data), "labeled": len(examples)},
        }
        write_run(folder, result, choose_policy(found.verdicts, blank), examples, notes, clock)
    return load(folder)
