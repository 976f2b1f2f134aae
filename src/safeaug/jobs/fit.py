"""The main job."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from safeaug.core.budget import Clock, parse_budget
from safeaug.core.paths import Place
from safeaug.jobs.job import Given, Job
from safeaug.jobs.modalities import IMAGES, TABLE
from safeaug.jobs.options import (
    PolicyOption,
    check_ops,
    check_seed,
    check_size,
    check_unlabeled_weight,
    find_policy,
    number,
)
from safeaug.jobs.recognising import modality_of
from safeaug.jobs.results import read_result
from safeaug.jobs.run import Run, load
from safeaug.jobs.settings import Settings
from safeaug.jobs.sitting import carry_out


def fit(
    data: Any,
    *,
    unlabeled: Any = None,
    extra: Any = None,
    test: Any = None,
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
    policy: PolicyOption = "auto",
    method: str = "auto",
    robust: str | float | None = None,
    ops: str | Sequence[str] | None = None,
    size: int | None = None,
    clean_weight: float | None = None,
    unlabeled_weight: float | str | None = None,
    pseudo_labels: str = "hard",
    repeat: Place | None = None,
    resume: bool = False,
    progress: bool = False,
) -> Run:
    """Audit the ops, choose a policy, train with it, and check the result against a baseline, within `budget`.

    `data`, `unlabeled`, `extra` and `test` are paths, or images, texts or tables in memory; labelled ones may be
    `(inputs, labels)`. `extra` is labelled data from elsewhere, which is audited and used if it helps. The run is
    written to `out`, by default a new folder under `runs/`. `model` is "small", "linear", a pretrained model's name or
    folder, or an `nn.Module` to logits from NCHW floats in [0, 1] or from a list of texts. `method` names methods to
    join, as in "xreg+mixup:alpha=0.4". `robust`, such as "2/255", asks for a model that withstands that attack.
    `repeat` is an earlier run, whose options and step counts are used again. With `resume`, a run in `out` that was
    stopped goes on until it has had `budget` in all. docs/commands.md has every option.
    """
    clock = Clock(parse_budget(budget))
    words = {"protect": protect, "synonyms": synonyms, "vectors": vectors, "masked_model": masked_model}
    reading = dict[str, Any](target=target, group=group, text=text, **words)
    earlier = None if repeat is None else read_result(repeat)
    modality = modality_of(data, **(reading if earlier is None else _reading_of(earlier, reading)))
    settings = Settings(
        seed=check_seed(seed),
        budget=clock.seconds,
        model=model,
        policy="auto" if str(policy).lower() == "auto" else find_policy(modality, policy),
        method=str(method),
        robust=robust,
        ops=check_ops(modality, ops),
        size=check_size(size),
        **reading,
        task=str(task).lower(),
        clean_weight=number("the clean weight", clean_weight),
        unlabeled_weight=check_unlabeled_weight(unlabeled_weight),
        pseudo_labels=pseudo_labels,
    )
    given = Given(data, unlabeled, extra, test)
    if earlier is not None:
        settings = settings.repeating(earlier)
        named = {"unlabeled": unlabeled, "extra": extra, "test": test}
        given = given._replace(**{key: earlier["data"][f"{key}_path"] for key in named if named[key] is None})
        clock = Clock(settings.budget)
    manner = dict[str, Any](out=out, device=device, resume=resume, progress=progress)
    folder = carry_out(_run, settings, modality, given, clock, **manner, repeated=earlier)
    return load(folder, device=device, model=settings.model)


def _reading_of(earlier: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """The options that say how the data is read, as the `earlier` run had them."""
    stored = {name: earlier.get("settings", {}).get(name) for name in given}
    return stored if earlier["data"]["modality"] == "text" else {**stored, "text": "none"}


def _run(job: Job, folder: Path) -> None:
    from safeaug.jobs.learning import choose_learning
    from safeaug.jobs.writing import write_run

    with ExitStack() as stack:
        if job.modality is IMAGES or (job.modality is not TABLE and str(job.settings.model).lower() != "small"):
            import torch

            from safeaug.train.hardware import threads

            stack.enter_context(threads(job.journal.decide("threads", torch.get_num_threads)))
        learning, choice = choose_learning(job)
        result, policy, weights = learning.fit()
    labeled = learning.inputs.labeled
    if "test" in result:
        result["test"]["unknown_classes"] = learning.inputs.unknown_classes
    result["model"] |= {"format": job.modality.store(labeled.format), "integer_labels": labeled.numbered}
    result["data"] = {"unlabeled": job.pool_size, **job.given.paths(), "fingerprint": job.fingerprint}
    result |= {"choice": choice, "settings": job.settings.to_json(), "schedule": job.journal.entries}
    if job.clock.left < -0.1 * job.clock.seconds and not job.journal.repeating:
        job.notes.append(
            f"The budget was too short: with starting, reading and scoring, the least took {job.clock.used:.0f} s."
        )
    write_run(folder, job, learning.inputs, result, policy, weights)
